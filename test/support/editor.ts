/** The language server's session in this process, driven as an editor would. */
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { TextDocument } from "vscode-languageserver-textdocument";
import { complete, hover } from "../../src/lsp/assist.ts";
import { Session } from "../../src/lsp/session.ts";

/** Where the cursor is, in a test's text. */
export const AT = "‸";

export function editorIn(root: string, { environment = {}, folders = [] as string[] } = {}) {
  const messages: any[] = [];
  const session = new Session({
    folders,
    environment,
    publish: (message) => messages.push(message),
    log(error) {
      throw error;
    },
  });
  const uriOf = (file: string) => pathToFileURL(join(root, file)).href;
  let version = 0;

  function edit(file: string, text: string) {
    const document = TextDocument.create(uriOf(file), "markdown", ++version, text);
    session.update(document);
    return document;
  }

  function ask(find: typeof complete | typeof hover, file: string, marked: string): any {
    const document = edit(file, marked.replace(AT, ""));
    const check = session.checkerOf(document.uri);
    return check && find(document, document.positionAt(marked.indexOf(AT)), check);
  }

  /** The last that were published for the file, or undefined. */
  async function diagnostics(file: string) {
    await session.settled();
    return messages.findLast(({ uri }) => uri === uriOf(file))?.diagnostics;
  }

  return {
    session,
    messages,
    edit,
    diagnostics,
    close: (file: string) => session.close(uriOf(file)),
    problems: async (file: string) => (await diagnostics(file))?.map(({ message }) => message),
    complete: (file: string, marked: string) => ask(complete, file, marked),
    hover: (file: string, marked: string) => ask(hover, file, marked),
  };
}

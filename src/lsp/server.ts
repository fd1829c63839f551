/** The language server's side of the protocol. */
import {
  type Connection,
  type TextDocumentPositionParams,
  TextDocumentSyncKind,
  TextDocuments,
} from "vscode-languageserver";
import { TextDocument } from "vscode-languageserver-textdocument";
import manifest from "../../package.json" with { type: "json" };
import { complete, hover } from "./assist.ts";
import { pathOf, Session } from "./session.ts";

/** Not every editor reports changes on the disk, and none does for a folder outside its workspace. So we look ourselves. */
const SCAN_EVERY_MS = 1000;
/** In a large project the pause grows, so that scans take at most this share of the time. */
const SCAN_SHARE = 0.02;
const LONGEST_PAUSE_MS = 10_000;

export function serve(connection: Connection, environment: NodeJS.ProcessEnv): void {
  const folders = [process.cwd()];
  const log = (error: unknown): void => connection.console.error(String(Object(error).stack ?? error));
  const session = new Session({
    folders,
    environment,
    log,
    // Sending fails only when the editor has gone, which ends the process.
    publish: (diagnostics) => void connection.sendDiagnostics(diagnostics).catch(() => {}),
  });
  const documents = new TextDocuments(TextDocument);
  let timer: NodeJS.Timeout | undefined;

  function scan(): void {
    const start = performance.now();
    try {
      session.scan();
    } catch (error) {
      log(error);
    }
    clearTimeout(timer);
    const pause = Math.min((performance.now() - start) / SCAN_SHARE, LONGEST_PAUSE_MS);
    timer = setTimeout(scan, Math.max(SCAN_EVERY_MS, pause)).unref();
  }

  function answer<Result>(find: (...args: Parameters<typeof hover>) => Result) {
    return ({ textDocument: { uri }, position }: TextDocumentPositionParams): Result | null => {
      const [document, check] = [documents.get(uri), session.checkerOf(uri)];
      return document && check ? find(document, position, check) : null;
    };
  }

  connection.onInitialize(({ workspaceFolders, rootUri }) => {
    const uris = workspaceFolders?.map(({ uri }) => uri) ?? [rootUri ?? ""];
    folders.unshift(...uris.flatMap((uri) => pathOf(uri) ?? []));
    scan();
    return {
      serverInfo: { name: manifest.name, version: manifest.version },
      capabilities: {
        textDocumentSync: { openClose: true, change: TextDocumentSyncKind.Incremental, save: true },
        completionProvider: { triggerCharacters: [".", "{"] },
        hoverProvider: true,
      },
    };
  });
  connection.onShutdown(() => clearTimeout(timer));
  connection.onCompletion(answer(complete));
  connection.onHover(answer(hover));
  connection.onDidChangeWatchedFiles(scan);
  documents.onDidChangeContent(({ document }) => session.update(document));
  documents.onDidSave(scan);
  documents.onDidClose(({ document }) => session.close(document.uri));
  documents.listen(connection);
  connection.listen();
}

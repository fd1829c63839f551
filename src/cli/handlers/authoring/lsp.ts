import { Console } from "node:console";
import { createConnection } from "vscode-languageserver/node";
import { serve } from "../../../lsp/server.ts";

export function lsp(): void {
  // Standard output carries the protocol, and one stray line from a library would end the editor's session.
  globalThis.console = new Console(process.stderr);
  serve(createConnection(process.stdin, process.stdout), process.env);
}

// The built language server, driven over its standard input and output as an editor would.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, on, once } from "node:events";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { createProtocolConnection } from "vscode-languageserver/node";
import { environment } from "../lib/lab.js";
import { median, PATIENCE_MS, timed } from "../lib/measure.js";
import { BIN, inProject } from "../lib/product.js";
import { runNode } from "../sides/ours.js";
import { copiesOfExamples } from "./check.js";

const TARGET_MS = 50;
const EDITS = 100;

const CONDITION_LINE = 7;
/** Another file has its id too, which shows only once all have been read. */
const definition = (attribute) => `---
id: twice
trigger: { type: event, event_type: edited.happened }
---

\`\`\`rule
id: review
condition: event.${attribute} != ""
task: { repo: acme/app, title: "Review {{ event.name }}", labels: [review] }
\`\`\`
`;
const eventType = (attribute) => `---
type: edited.happened
publisher: acme/edited
attributes: { name: string, ${attribute}: string }
---
`;
const FILES = {
  "activity-definitions/edited.md": definition("name"),
  "activity-definitions/twice.md": definition("name"),
  "event-types/edited.md": eventType("other"),
};

async function startServer(lab, folder) {
  const options = { cwd: folder, env: environment(folder), stdio: ["pipe", "pipe", "inherit"] };
  const child = spawn(process.execPath, [BIN, "lsp", "--stdio"], options);
  const ended = once(child, "close");
  const stop = () => child.kill() && ended;
  lab.defer(stop);
  const connection = createProtocolConnection(child.stdout, child.stdin);
  const events = new EventEmitter();
  connection.onNotification("textDocument/publishDiagnostics", (params) => events.emit(params.uri, params));
  connection.onClose(() => connection.dispose());
  connection.listen();
  await connection.sendRequest("initialize", { processId: process.pid, rootUri: null, capabilities: {} });
  const uriOf = (file) => pathToFileURL(join(folder, file)).href;
  let version = 0;

  return {
    stop,
    open: (file) =>
      connection.sendNotification("textDocument/didOpen", {
        textDocument: { uri: uriOf(file), languageId: "markdown", version: ++version, text: FILES[file] },
      }),
    change: (file, text) =>
      connection.sendNotification("textDocument/didChange", {
        textDocument: { uri: uriOf(file), version: ++version },
        contentChanges: [{ text }],
      }),
    ask: (method, file, position) => connection.sendRequest(method, { textDocument: { uri: uriOf(file) }, position }),
    /** Resolves with the next problems of the file that `accepts` takes. */
    async problems(file, accepts) {
      for await (const [{ diagnostics }] of on(events, uriOf(file), { signal: AbortSignal.timeout(PATIENCE_MS) })) {
        if (accepts(diagnostics.map(({ message }) => message).join("\n"))) return;
      }
    },
  };
}

async function measure(lab, folder, edits) {
  const [file, , typeFile] = Object.keys(FILES);
  const start = performance.now();
  const server = await startServer(lab, folder);
  const waits = [() => true, (text) => text.includes("duplicate id")].map(async (accepts) => {
    await server.problems(file, accepts);
    return performance.now() - start;
  });
  await server.open(file);
  const [first, whole] = await Promise.all(waits);

  const times = { edit: [], completion: [], type: [] };
  const position = { line: CONDITION_LINE, character: "condition: event.".length };
  for (let index = 0; index < edits; index++) {
    // A mistake of its own for each edit, so that an earlier answer cannot pass for this one's.
    const name = `wrong_${index}`;
    const answered = server.problems(file, (text) => text.includes(`"${name}"`) && text.includes("duplicate id"));
    times.edit.push(await timed(() => Promise.all([answered, server.change(file, definition(name))])));
    const complete = async () => {
      const items = await server.ask("textDocument/completion", file, position);
      assert(items.some(({ label }) => label === "name"));
    };
    times.completion.push(await timed(complete));
  }
  await server.open(typeFile);
  for (let index = 0; index < edits / 5; index++) {
    const name = `attribute_${index}`;
    const answered = server.problems(file, (text) => text.includes(name));
    times.type.push(await timed(() => Promise.all([answered, server.change(typeFile, eventType(name))])));
  }
  await server.stop();
  return { first, whole, edit: median(times.edit), completion: median(times.completion), type: median(times.type) };
}

export const lsp = {
  title: "the language server's answers, with many definitions in the folder",
  size: 1000,
  smoke: 30,
  async run(lab, report, { rounds, size, smoke }) {
    const copies = Object.entries(copiesOfExamples(size)).map(([name, text]) => [`activity-definitions/${name}`, text]);
    const folder = lab.folder({ ...Object.fromEntries(copies), ...FILES });
    cpSync(inProject("actions"), join(folder, "actions"), { recursive: true });
    cpSync(inProject("examples/event-types"), join(folder, "event-types"), { recursive: true });

    const results = [];
    for (let round = 0; round < rounds; round++) {
      // The duplicate id makes `check` fail, and nothing else may.
      const check = await timed(() => assert.rejects(runNode([BIN, "check"], folder), /files: 2 errors/));
      results.push({ check, ...(await measure(lab, folder, smoke ? 5 : EDITS)) });
    }
    const series = (key, name = "lsp") => ({ name, values: results.map((result) => result[key]) });
    const target = { name: "target", values: [TARGET_MS] };
    report.compare(`An edit's problems, among ${size} definitions`, "ms", [series("edit"), target], { atMost: 1 });
    report.compare("Completion", "ms", [series("completion"), series("edit", "an edit")]);
    report.compare("A definition's problems after an edit of its event type", "ms", [
      series("type"),
      series("edit", "an edit"),
    ]);
    report.compare("From the start to the first problems", "ms", [series("first"), series("check", "check")]);
    report.compare("From the start to those across files", "ms", [series("whole"), series("check", "check")]);
  },
};

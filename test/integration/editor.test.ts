import { chmodSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";
import { fence, folderWith, markdown } from "../support/definitions.ts";
import { provideNeovim } from "../support/neovim.ts";

const BIN = packagePath("bin/activity-core.js");

test("Neovim, set up as the manual says, shows problems, completes and hovers", async () => {
  const page = readFileSync(packagePath("docs/reference/editors.md"), "utf8");
  const [current, older] = Array.from(page.matchAll(/```lua\n(.*?)```/gs), ([, code]) => code);
  const definition = markdown(
    "id: deploys\ntrigger: { type: event, event_type: deploy.done }",
    fence("rule", 'id: verify\ntask: { repo: acme/app, title: "🚀 Über {{ event.evn }}" }'),
  );
  const root = folderWith({
    "init.lua": `if vim.lsp.enable then\n${current}else\n${older}end`,
    "bin/activity-core": `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"`,
    "README.md": "# Our rules\n",
    "activity-definitions/deploys.md": `\ufeff${definition.replaceAll("\n", "\r\n")}`,
    "event-types/deploy.md": markdown(
      "type: deploy.done\npublisher: acme/ci\nattributes:\n  env: { type: string, description: Where it went. }",
    ),
  });
  chmodSync(join(root, "bin/activity-core"), 0o755);
  const { command, env } = await provideNeovim();
  const script = packagePath("test/support/neovim-session.lua");
  await execa(command[0], ["--headless", "-n", "-i", "NONE", "-u", "init.lua", "-S", script], {
    cwd: root,
    env: { ...env, HOME: root, PATH: join(root, "bin") + delimiter + process.env.PATH },
    extendEnv: false,
    stdin: "ignore",
    timeout: 200_000,
  });

  expect(JSON.parse(readFileSync(join(root, "seen.json"), "utf8"))).toEqual({
    opened: [{ message: 'event has no attribute "evn": did you mean env?', text: "evn" }],
    mended: [],
    line: 'task: { repo: acme/app, title: "🚀 Über {{ event.env }}" }',
    hover: "```\nenv: string\n```\n\nWhere it went.",
    unsaved: [{ message: expect.stringContaining('event has no attribute "env"'), text: "env" }],
    discarded: [],
    copied: [{ message: expect.stringContaining('duplicate id "deploys"'), text: "id: deploys" }],
    readme: [],
  });
});

test("it writes only the protocol, goes on after bad messages, and ends when told to", async () => {
  const server = execa(process.execPath, [BIN, "lsp", "--stdio"], { cwd: folderWith({}), reject: false });
  let output = "";
  server.stdout.on("data", (chunk) => {
    output += chunk;
  });
  function send(message: object | string) {
    const body = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
    server.stdin.write(`Content-Length: ${body.length}\r\n\r\n${body}`);
  }
  const position = { line: 99, character: 99 };
  send({ id: 1, method: "initialize", params: { processId: null, rootUri: null, capabilities: {} } });
  send("{ not JSON");
  send({ method: "textDocument/didOpen", params: {} });
  send({ id: 2, method: "textDocument/hover", params: { textDocument: { uri: "file:///not/open.md" }, position } });
  send({ id: 3, method: "no/such" });
  send({ id: 4, method: "shutdown" });
  await expect.poll(() => output).toContain('"id":4');
  send({ method: "exit" });

  expect((await server).exitCode).toBe(0);
  const [before, ...bodies] = output.split(/Content-Length: \d+\r\n\r\n/);
  expect(before).toBe("");
  const replies = bodies.map((body) => JSON.parse(body)).filter(({ id }) => id);
  expect(replies.sort((a, b) => a.id - b.id)).toMatchObject([
    { result: { capabilities: { hoverProvider: true } } },
    { result: null },
    { error: { code: -32601 } },
    { result: null },
  ]);
});

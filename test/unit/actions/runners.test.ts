import { createHmac } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeEach, describe, expect, it } from "vitest";
import { readJson, writeJson } from "../../../src/common/json.ts";
import { readActions } from "../../../src/language/actions/folders.ts";
import { scaffoldAction } from "../../../src/language/actions/scaffold.ts";
import { finishStep } from "../../../src/language/planning/finish-step.ts";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { redactorOf } from "../../../src/telemetry/redact.ts";
import { invoke } from "../../../src/worker/actions/operator/invoke.ts";
import { actionFile, having, isRunning, manualDefinition, startReceiver } from "../../support/actions.ts";
import { folderWith, settingsAt } from "../../support/definitions.ts";

const TOKEN = 'tok/en"+0123456789';
const receiver = await startReceiver();
afterAll(receiver.close);
beforeEach(receiver.reset);

function prepare(files: Record<string, string>) {
  const root = folderWith(Object.fromEntries(Object.entries(files).map(([name, text]) => [`actions/${name}`, text])));
  const { actions, problems } = readActions({ root, ACTION_DIRS: [] });
  expect(problems).toEqual([]);
  const variables = { TOKEN, SERVICE_URL: `${receiver.url}/`, UNLISTED: "not for actions" };
  const host = { settings: { root, variables }, generatedSigningSecret: () => "generated-key" };
  const ids = { idempotencyKey: "key-1", attempt: 1, runId: "run-1", workerId: "worker-1" };
  const call = (input = {}, signal = new AbortController().signal) =>
    invoke(host, { ...ids, action: actions[0], input, signal });
  return Object.assign(call, { folder: join(root, "actions") });
}

function action(keys: object, files = {}) {
  return prepare({ "sample.md": actionFile({ input: having({ text: "string" }), ...keys }), ...files });
}

/** A command that runs this JavaScript. */
function script(code: string, args: unknown[] = [], keys = {}, command = {}) {
  return action(
    { command: { argv: [process.execPath, "main.cjs", ...args], ...command }, ...keys },
    { "main.cjs": code },
  );
}

function fn(code: string, keys = {}) {
  return action({ function: "./main.mjs", ...keys }, { "main.mjs": code });
}

const PRINT_ARGS = "console.log(JSON.stringify({ args: process.argv.slice(2) }))";

describe("a JSON array", () => {
  const HOSTS = { type: "array", items: having({ name: "string" }) };
  const answering = (body, keys = {}) => {
    receiver.answer = () => ({ body });
    return action({ http: { url: receiver.url }, ...keys })();
  };

  it("is a list, with no secret in it", async () => {
    expect((await answering([{ name: "a" }, 2])).output).toEqual([{ name: "a" }, 2]);
    expect((await answering([{ name: TOKEN }], { output: HOSTS, secrets: ["TOKEN"] })).output).toEqual([
      { name: "[TOKEN]" },
    ]);
    expect((await answering("", { output: HOSTS })).output).toEqual([]);
    expect((await fn("export default () => [1, 2]")()).output).toEqual([1, 2]);
  });

  it("is held to the schema, and stays text where that asks for an object", async () => {
    await expect(answering([{ name: 1 }], { output: HOSTS })).rejects.toThrow("0.name must be string");
    await expect(answering({}, { output: HOSTS })).rejects.toThrow("it must be array");
    expect((await answering("[1]", { output: having({ text: "string" }) })).output).toEqual({ text: "[1]" });
  });

  it("is typed for later steps, and empty after a failure", () => {
    const read = (title) => {
      const steps = [
        { id: "hosts", action: "hosts" },
        { id: "report", action: "issue.create", with: { repo: "a/b", title } },
      ];
      const files = { "actions/hosts.md": actionFile({ http: { url: receiver.url }, output: HOSTS }) };
      return readWorkspace(
        settingsAt(folderWith({ ...files, "activity-definitions/d.md": manualDefinition({ steps }) })),
      );
    };
    expect(read("{{ steps.hosts.output[0].nmae }}").problems).toMatchObject([
      { message: expect.stringContaining("name") },
    ]);
    const { problems, catalogue } = read(
      "On {{ steps.hosts.output.map(h, h.name) }}{{ steps.hosts.output == [] ? 'none' : '' }}",
    );
    expect(problems).toEqual([]);
    const planned = { rule: "main", step: "report", deferred: { item: null, context: {}, lists: [] } };
    const cause = { kind: "manual", now: "2027-01-04T09:00:00Z", params: {} };
    const titleAfter = (hosts) =>
      finishStep(catalogue.definitions.get("d"), cause, catalogue, planned, { hosts }).title;
    expect(titleAfter({ status: "done", output: [{ name: "a" }, { name: "b" }] })).toBe("On a, b");
    expect(titleAfter({ status: "failed", output: {} })).toBe("On none");
  });
});

describe("a whole number of 2^53 or more keeps its digits", () => {
  const schema = having({ id: { type: "integer", minimum: 1 } });
  const keys = { input: schema, output: schema };
  const text = '{"id":1234567890123456789}';

  it("to and from a service", async () => {
    receiver.answer = ({ body }) => ({ body });
    const { output } = await action({ http: { url: receiver.url }, ...keys })(readJson(text));
    expect([receiver.requests[0].body, writeJson(output)]).toEqual([text, text]);
  });

  it("to and from a command", async () => {
    const code =
      'console.log(require("fs").readFileSync(0, "utf8").replace("789}", "789,\\"arg\\":" + process.argv[2] + "}"))';
    const { output } = await script(code, ["{{ input.id }}"], keys)(readJson(text));
    expect(writeJson(output)).toBe('{"id":1234567890123456789,"arg":1234567890123456789}');
  });

  it("to and from a function, as a BigInt", async () => {
    const { output } = await fn("export default ({ id }) => ({ id: id + 1n, rest: id % 10n })", keys)(readJson(text));
    expect(writeJson(output)).toBe('{"id":1234567890123456790,"rest":9}');
  });
});

it.each(["function", "command", "http"] as const)("runs the %s that is scaffolded", async (runner) => {
  receiver.answer = () => ({ body: { text: "Hello, you" } });
  const call = prepare(Object.fromEntries(scaffoldAction("greet", runner)));
  expect((await call({ name: "you" })).output).toEqual({ text: "Hello, you" });
});

describe("a command", () => {
  it.each(["; rm -rf x", "$(id)", "--help", "`id` 'a' \"b\" * ~\n{{ input.text }}", ""])(
    "gets %j as one argument",
    async (text) => {
      const call = script(PRINT_ARGS, [
        { "--name": "{{ input.text }}", "-n": "{{ input.text }}" },
        "--",
        "{{ input.text }}",
      ]);
      expect(await call({ text })).toEqual({ code: 0, output: { args: [`--name=${text}`, "-n", text, "--", text] } });
    },
  );

  it("gets options for what is present, and an argument for each item of a list", async () => {
    const input = having({
      on: "boolean",
      off: "boolean",
      n: "integer",
      list: { type: "array", items: { type: "string" } },
    });
    const options = {
      "--on": "{{ input.on }}",
      "--off": "{{ input.off }}",
      "--n": "{{ input.n }}",
      "--l": "{{ input.list }}",
    };
    const call = script(PRINT_ARGS, [options, "--", "{{ input.list }}"], { input });
    const { output } = await call({ on: true, off: false, list: ["a b", "-c"] });
    expect(output.args).toEqual(["--on", "--l=a b", "--l=-c", "--", "a b", "-c"]);
  });

  it("is not started with a value that it would take for an option", async () => {
    const call = script(PRINT_ARGS, ["{{ input.text }}"], {
      input: having({ text: { type: "string", pattern: "." } }),
    });
    await expect(call({ text: "--help" })).rejects.toThrow("would be taken for an option");
    const plain = script(PRINT_ARGS, ["{{ input.text }}"], {}, { reads_options: false });
    expect((await plain({ text: "--help" })).output.args).toEqual(["--help"]);
  });

  it("has a clean environment, its input on stdin, and its own folder", async () => {
    const code = `console.log(JSON.stringify({ env: process.env, cwd: process.cwd(), stdin: require("fs").readFileSync(0, "utf8") }))`;
    const call = script(
      code,
      [],
      { secrets: ["TOKEN"], variables: ["SERVICE_URL"] },
      { env: { TEXT: "{{ input.text }}" } },
    );
    const { output } = await call({ text: "hi" });
    expect(output).toMatchObject({ cwd: call.folder, stdin: '{"text":"hi"}', env: { TOKEN: "[TOKEN]", TEXT: "hi" } });
    const names = Object.keys(output.env as object).filter((name) => !/^(ACTIVITY_|__CF)/.test(name));
    expect(names.sort()).toEqual(["PATH", "SERVICE_URL", "TEXT", "TOKEN"]);
  });

  it("fails with its exit code and the end of what it said, without secrets", async () => {
    const code = `console.error("x\\n".repeat(99999) + "bad token " + process.env.TOKEN); process.exitCode = 3`;
    const error = await script(code, [], { secrets: ["TOKEN"] })().catch((thrown) => thrown);
    expect(error.message).toMatch(/exited with 3: [\s\S]*bad token \[TOKEN\]$/);
    expect(error.message.length).toBeLessThan(2200);
    expect(error.details).toEqual({ code: 3 });
    expect(await script("process.exit(3)", [], {}, { accept: [3] })()).toEqual({ code: 3, output: {} });
  });

  it.each([
    ["output without end", "for (;;) require('fs').writeSync(1, 'x'.repeat(4096))", {}, "over 1 MiB"],
    ["deep output", `console.log('{"a":' + '['.repeat(9999) + ']'.repeat(9999) + '}')`, {}, "nested more than 64"],
    ["the wrong output", `console.log('{"n":"1"}')`, { output: having({ n: "integer" }) }, "n must be integer"],
    ["a missing secret", "", { secrets: ["ABSENT"] }, "ABSENT is not set"],
  ])("fails for good on %s", async (_name, code, keys, message) => {
    await expect(script(code, [], keys)()).rejects.toMatchObject({
      message: expect.stringContaining(message),
      details: { final: true },
    });
  });

  it("says why it cannot start", async () => {
    await expect(action({ command: { argv: ["./absent"] } })()).rejects.toThrow("this worker lacks it");
    await expect(action({ command: { argv: ["./sample.md"] } })()).rejects.toThrow("chmod +x");
    await expect(script("", ["--", "{{ input.text }}"])({ text: "x".repeat(3e6) })).rejects.toThrow("too long");
  });

  const FAMILY = `trap '' TERM; sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids`;
  const family = (end: string, keys = {}) =>
    action({ command: { argv: ["sh", "main.sh"] }, ...keys }, { "main.sh": `${FAMILY}; ${end}` });
  const expectAllGone = (folder: string) =>
    expect.poll(() => readFileSync(join(folder, "pids"), "utf8").split(" ").map(Number).filter(isRunning)).toEqual([]);

  it("is killed with its children on a time-out, although they ignore SIGTERM", async () => {
    const call = family("wait", { timeout: "2s" });
    await expect(call()).rejects.toMatchObject({ message: "it did not end within 2s", details: { code: 124 } });
    await expectAllGone(call.folder);
  });

  it("is killed with its children when it is cancelled", async () => {
    const call = family("wait");
    const controller = new AbortController();
    const ended = call({}, controller.signal).catch((error) => error);
    await expect.poll(() => existsSync(join(call.folder, "pids")), { timeout: 20_000 }).toBe(true);
    controller.abort(new Error("cancelled"));
    expect(await ended).toBe(controller.signal.reason);
    await expectAllGone(call.folder);
  });

  it("leaves nothing behind when it ends by itself", async () => {
    const call = family("echo done");
    expect((await call()).output).toEqual({ text: "done" });
    await expectAllGone(call.folder);
  });
});

describe("a function", () => {
  it("gets its input and secrets, may print, and need not close what it opened", async () => {
    const code = `export default (input, { secrets, idempotencyKey }) => {
      console.log("noise"); setInterval(() => {}, 1000);
      return { ...input, idempotencyKey, length: secrets.TOKEN.length, echo: secrets.TOKEN, other: process.env.UNLISTED };
    }`;
    const { output } = await fn(code, { secrets: ["TOKEN"] })({ text: "hi" });
    expect(output).toEqual({ text: "hi", idempotencyKey: "key-1", length: TOKEN.length, echo: "[TOKEN]" });
  });

  it("fails with what it throws", async () => {
    const code = `export default () => { throw Object.assign(new Error("no"), { code: 7, retryable: false }); }`;
    await expect(fn(code)()).rejects.toMatchObject({
      message: "./main.mjs failed: no",
      details: { code: 7, final: true },
    });
  });

  it.each([
    ["export default () => { for (;;); }", "did not end within"],
    ["export default () => process.exit(0)", "ended without a result"],
    ["export default () => new Promise(() => setTimeout(() => { throw new Error('stray'); }))", "stray"],
    ["export const other = 1", '"default" is not a function'],
    ["export default (", "failed: Unexpected end"],
  ])("harms only itself: %s", async (code, message) => {
    await expect(fn(code, code.includes(";;") ? { timeout: "1s" } : {})()).rejects.toThrow(message);
  });
});

describe("an HTTP action", () => {
  const http = (keys: object = {}, more = {}) =>
    action({
      variables: ["SERVICE_URL"],
      secrets: ["TOKEN"],
      http: { url: "{{ variables.SERVICE_URL }}/items/{{ input.text }}/x?q={{ input.text }}", ...keys },
      ...more,
    });

  it("sends its input, signed, with the idempotency key", async () => {
    receiver.answer = () => ({ status: 201, body: { id: 5 } });
    expect(await http()({ text: "a" })).toEqual({ code: 201, output: { id: 5 } });
    const [{ headers, body }] = receiver.requests;
    const signed = `${headers["x-activity-timestamp"]}\nkey-1\nPOST\n/items/a/x?q=a\n{"text":"a"}`;
    expect(body).toBe('{"text":"a"}');
    expect(headers["idempotency-key"]).toBe("key-1");
    expect(headers["x-activity-signature"]).toBe(
      `sha256=${createHmac("sha256", "generated-key").update(signed).digest("hex")}`,
    );
  });

  it("keeps any value inside its own component, or sends nothing", async () => {
    const call = http();
    const parts = fc.constantFrom("..", ".", "/", "\\", "?", "#", "%2e", "&", "=", "@", "a", " ", "\t", "é", "'");
    const examples: [string][] = [["../"], ["?"], [".."], ["."], [""]];
    const property = fc.asyncProperty(fc.string({ unit: parts, maxLength: 4 }), async (text) => {
      receiver.reset();
      if (/^\.{0,2}$/.test(text)) {
        await expect(call({ text })).rejects.toThrow("would change");
        expect(receiver.requests).toEqual([]);
        return;
      }
      await call({ text });
      const [path, query, ...more] = receiver.requests[0].url.split("?");
      expect([...path.split("/").map(decodeURIComponent), ...more]).toEqual(["", "items", text, "x"]);
      expect([...new URLSearchParams(query)]).toEqual([["q", text]]);
    });
    await fc.assert(property, { seed: 7, numRuns: 60, examples });
  });

  it("fills headers and a body, and lets no value add a header", async () => {
    const headers = { Authorization: "Bearer {{ secrets.TOKEN }}", "X-Note": "{{ input.text }}" };
    const call = http({ method: "put", headers, body: { note: "{{ input.text }}", size: "{{ size(input.text) }}" } });
    await call({ text: "日本" });
    expect(receiver.requests).toMatchObject([
      { method: "PUT", headers: { authorization: `Bearer ${TOKEN}` }, body: '{"note":"日本","size":2}' },
    ]);
    await expect(call({ text: "a\r\nX-Admin: 1" })).rejects.toThrow("cannot hold a line break");
    expect(receiver.requests).toHaveLength(1);
  });

  it.each([
    [{ status: 307, headers: { location: "/elsewhere" } }, "never followed", { code: 307, final: true }],
    [{ status: 401, body: { bad: TOKEN } }, '401: {"bad":"[TOKEN]"}', { code: 401, final: true }],
    [{ status: 503, headers: { "retry-after": "7" } }, "503", { final: false, retryAfterMs: 7000 }],
    [{ body: "x".repeat(2 ** 20 + 1) }, "over 1 MiB", { final: true }],
  ])("fails on reply %#", async (answer, message, details) => {
    receiver.answer = () => answer;
    await expect(http()({ text: "a" })).rejects.toMatchObject({ message: expect.stringContaining(message), details });
    expect(receiver.requests).toHaveLength(1);
  });

  it("gives up on a server that does not answer", async () => {
    receiver.answer = () => new Promise(() => {});
    await expect(http({}, { timeout: "200ms" })({ text: "a" })).rejects.toThrow("did not end within 200ms");
  });
});

it("redacts a secret in its usual spellings, in texts, keys and numbers", () => {
  const { json } = redactorOf({ TOKEN, PIN: "314159", KEY: "-----\nfirst-line-of-a-private-key\n-----" });
  const spelled = [TOKEN, encodeURIComponent(TOKEN), JSON.stringify(TOKEN).slice(1, -1), btoa(TOKEN)];
  expect(json({ spelled, [TOKEN]: 314159, line: "saw first-line-of-a-private-key", n: 3 })).toEqual({
    spelled: Array(4).fill("[TOKEN]"),
    "[TOKEN]": "[PIN]",
    line: "saw [KEY]",
    n: 3,
  });
});

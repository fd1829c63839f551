import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { packagePath } from "../../../src/common/package-root.ts";
import { readActionFile } from "../../../src/language/actions/action-file.ts";
import { readActions } from "../../../src/language/actions/folders.ts";
import * as schemas from "../../../src/language/actions/schema.ts";
import { undoInput } from "../../../src/language/actions/undo.ts";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { actionFile, having, manualDefinition } from "../../support/actions.ts";
import { folderWith, markdown, settingsAt } from "../../support/definitions.ts";

const RUNS = { command: { argv: ["true"] } };

function read(text: string, file = "deploy.release.md") {
  return readActionFile({ source: "actions", file, path: file }, Buffer.from(text));
}

function registry(files: Record<string, string>, lastGood = []) {
  return readActions({ root: folderWith(files), ACTION_DIRS: [] }, lastGood);
}

describe("an action's file", () => {
  it("has safe defaults, and takes its name and version from the file's name", () => {
    expect(read(`${actionFile(RUNS)}Ships it.\n`, "deploy.release@3.md").action).toMatchObject({
      name: "deploy.release",
      version: 3,
      status: "published",
      description: "Ships it.",
      capability: "deploy",
      timeout: 60_000,
      retry: { attempts: 1 },
      input: { type: "object", additionalProperties: false },
    });
  });

  it("keeps arguments as they were typed", () => {
    const { action } = read(markdown("command:\n  argv: [true, 1.10, 007, '', ' a', {--level: 1.50}]"));
    expect(action?.runner).toMatchObject({ argv: ["true", "1.10", "007", "", " a", { "--level": "1.50" }] });
  });

  it("means the same as a Windows editor saves it", () => {
    const text = readFileSync("actions/docs.publish.md", "utf8");
    expect(read(`\ufeff${text.replaceAll("\n", "\r\n")}`).action).toEqual(read(text).action ?? "an action");
  });

  const TEXT = "input: {properties: {text: string}}\nsecrets: [KEY]\n";
  it.each([
    ["timeout: 1s", 2, 'needs one of "http", "command" and "function"'],
    ["function: a.js\nhttp: https://example.com", 2, 'either "http" or "function"'],
    ["function: a.js\ntimout: 1s", 3, 'did you mean "timeout"'],
    ["function: a.js\ntimeout: 30", 3, "a number and a unit"],
    ["function: a.js\nstatus:", 3, "nothing follows"],
    ["function: a.js\nname: issue.create", 3, "built-in"],
    ["function: a.js\nname: Notify", 3, "built-in"],
    ["function: a.js\nname: instruction", 3, "built-in"],
    ["function: a.js\nsecrets: [KEY=abc]", 3, "not its value"],
    ["function: a.js\ninput:\n  properties:\n    a: {typ: string}", 5, 'did you mean "type"'],
    ["function: a.js\ninput:\n  properties: {tag: string}\n  required: [tags]", 5, 'did you mean "tag"'],
    ["function: a.js\ninput: {type: string}", 3, "is an object"],
    ["function: a.js\noutput: {$ref: '#/nowhere'}", 3, "not a JSON Schema that can be used"],
    ["command: ./deploy.sh now", 2, 'under "argv"'],
    ["command: {argv: echo hello}", 2, "there is no shell"],
    [`${TEXT}command: {argv: ['{{ input.text }}']}`, 4, "with no {{ }}"],
    [`${TEXT}command:\n  argv:\n    - git\n    - '{{ input.text }}'`, 7, "--help would be taken for an option"],
    [`${TEXT}command: {argv: [bash, -ec, 'echo {{ input.text }}']}`, 4, "as code"],
    [`${TEXT}command: {argv: [git, '--key={{ secrets.KEY }}']}`, 4, "a secret cannot be used here"],
    [`${TEXT}command: {argv: [git, --, '{{ input.txt }}']}`, 4, "text"],
    [`${TEXT}http: 'https://{{ input.text }}/a'`, 4, "no {{ }} in the host"],
    [`${TEXT}http: 'https://example.com{{ input.text }}'`, 4, "no {{ }} in the host"],
    [`${TEXT}http: '{{ secrets.KEY }}{{ input.text }}'`, 4, "no {{ }} in the host"],
    [`${TEXT}http: '{{ secrets.OTHER }}/a'`, 4, "OTHER"],
    ["http:\n  url: https://example.com\n  headers: {Host: a}", 4, "is set for you"],
    [`${TEXT}function: a.js\nundo: {action: b, with: {key: '{{ secrets.KEY }}'}}`, 5, "a secret cannot be used here"],
  ])("refuses %j", (frontmatter, line, message) => {
    const { action, problems } = read(markdown(frontmatter));
    expect(problems).toMatchObject([{ line, message: expect.stringContaining(message) }]);
    expect(action).toBeNull();
  });

  it("gives an action or an error for any value of any key", () => {
    const keys = Object.values(schemas).flatMap((schema) => ("shape" in schema ? Object.keys(schema.shape) : []));
    const key = fc.constantFrom(...keys, "properties", "items", "type", "required");
    const leaf = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom("{{", "{{ input.a }}", "object"));
    const value = fc.oneof(
      leaf,
      fc.dictionary(key, fc.oneof(leaf, fc.array(leaf), fc.dictionary(key, leaf)), { maxKeys: 2 }),
    );
    const property = fc.property(fc.constantFrom(...Object.keys(schemas.actionSchema.shape)), value, (name, given) => {
      const { action, problems } = read(markdown(JSON.stringify({ ...RUNS, [name]: given })));
      expect(action === null).toBe(problems.some(({ severity }) => severity === "error"));
    });
    fc.assert(property, { seed: 11, numRuns: 500 });
  });
});

describe("the registry", () => {
  it("uses neither of two files for one version", () => {
    const { actions, problems } = registry({
      "actions/a.md": actionFile(RUNS),
      "actions/copy.md": actionFile({ name: "a", ...RUNS }),
    });
    expect(actions).toEqual([]);
    expect(problems.map(({ message }) => message)).toEqual(
      Array(2).fill(expect.stringContaining("a@1 is also defined")),
    );
  });

  it("keeps the last good version of a broken file, and of no other", () => {
    const before = registry({ "actions/a.md": actionFile(RUNS), "actions/b.md": actionFile(RUNS) }).actions;
    expect(registry({ "actions/a.md": "oops" }, before)).toMatchObject({ actions: [before[0]], kept: ["a@1"] });
  });

  it("reports a listed folder that is missing", () => {
    const { problems } = readActions({ root: folderWith({}), ACTION_DIRS: ["nowhere"] });
    expect(problems).toMatchObject([{ message: expect.stringContaining("ACTION_DIRS") }]);
  });

  const revert = actionFile({ ...RUNS, input: { ...having({ id: "integer", env: "string" }), required: ["id"] } });
  it.each([
    ["revrt", 'did you mean "revert"'],
    ["revert@2", "revert@1"],
    ["revert", "needs id"],
    [{ action: "revert", with: { id: "one" } }, "must be a whole number"],
  ])("checks the undo %j", (undo, message) => {
    const { actions, problems } = registry({
      "actions/ship.md": actionFile({ ...RUNS, undo }),
      "actions/revert.md": revert,
    });
    expect(problems).toMatchObject([{ message: expect.stringContaining(message) }]);
    expect(actions).toMatchObject([{ name: "revert" }]);
  });

  it.each([
    ["revert", { id: 4, env: "live" }],
    [{ action: "revert", with: { id: "{{ output.id + code }}", env: "{{ input.note }}" } }, { id: 6 }],
  ])("fills in the undo %j", (undo, expected) => {
    const shape = { input: having({ env: "string", note: "string" }), output: having({ id: "integer" }) };
    const files = { "actions/ship.md": actionFile({ ...RUNS, ...shape, undo }), "actions/revert.md": revert };
    const [target, ship] = registry(files).actions;
    expect(undoInput(ship, target, { input: { env: "live" }, output: { id: 4 }, code: 2 })).toEqual(expected);
  });

  it("types the steps of definitions, by the newest published version or the pinned one", () => {
    const steps = [
      { id: "a", action: "ship", with: { two: 1 } },
      { action: "ship@1", with: { two: 1 } },
      { action: "ship@3" },
      { action: "ship", condition: "steps.a.output.urll == ''" },
    ];
    const root = folderWith({
      "actions/ship.md": actionFile({ ...RUNS, input: having({ one: "integer" }) }),
      "actions/ship@2.md": actionFile({
        ...RUNS,
        input: having({ two: "integer" }),
        output: having({ url: "string" }),
      }),
      "actions/ship@3.md": actionFile({ ...RUNS, status: "draft" }),
      "activity-definitions/d.md": manualDefinition({ steps }),
    });
    expect(readWorkspace(settingsAt(root)).problems.map(({ message }) => message)).toEqual(
      ['unknown key "two"', "ship@3 is a draft", "urll"].map((part) => expect.stringContaining(part)),
    );
  });
});

it("scaffolds an action that `check` accepts, and overwrites nothing", () => {
  const cwd = folderWith({ "activity-definitions/d.md": manualDefinition({ steps: [{ action: "team.greet" }] }) });
  const command = (...args: string[]) => [packagePath("bin/activity-core.js"), ...args];
  execFileSync(process.execPath, command("new", "action", "team.greet"), { cwd });
  expect(
    execFileSync(process.execPath, command("check", "actions", "activity-definitions"), { cwd }).toString(),
  ).toContain("no problems");
  expect(spawnSync(process.execPath, command("new", "action", "team.greet"), { cwd }).status).toBe(1);
  expect(spawnSync(process.execPath, command("new", "action", "../up"), { cwd }).status).toBe(2);
});

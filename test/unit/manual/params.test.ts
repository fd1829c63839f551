import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { MAX_BATCH_BYTES, readBatch } from "../../../src/language/manual/batch-file.ts";
import { manualCause, requireActive } from "../../../src/language/manual/by-hand.ts";
import { checkParams } from "../../../src/language/manual/params.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";

const NOW = "2027-01-04T09:00:00Z";
const TASK = "id: open\ntask: { repo: acme/app, title: Look }";

function define(head: string, ...rules: string[]) {
  const { definition, problems } = parse(markdown(head, ...rules.map((rule) => fence("rule", rule))));
  expect(problems.filter(({ severity }) => severity === "error")).toEqual([]);
  return definition as NonNullable<typeof definition>;
}

const deploy = define(
  `trigger: { type: manual }
params:
  version: { type: string, description: What to deploy, pattern: '^\\d+\\.\\d+$' }
  stage: { enum: [staging, production], default: staging }
  note: { type: string, maxLength: 5, default: "" }
  replicas: { type: integer, minimum: 1, maximum: 9, default: 2 }
  share: { type: number, default: 1 }
  force: { type: boolean, default: false }
  ports: { type: array, items: { type: integer }, default: [] }
  extra: { type: object, default: {} }
param_checks:
  - { condition: params.stage != "production" || params.replicas > 1, message: "{{ params.replicas }} is too few" }
  - { condition: "!params.force", message: Forced, severity: warning }
  - { condition: 100 / (9 - params.replicas) > 0, message: unreachable }`,
  TASK,
);
const check = (given) => checkParams(deploy, { version: "1.10", ...given }, NOW);

describe("params", () => {
  test("text is read by the declared type, and defaults are filled in", () => {
    expect(check({ replicas: " 3 ", share: ".5", force: "No", ports: "80, 443,", extra: '{"a":1}' })).toEqual({
      params: {
        ...{ version: "1.10", stage: "staging", note: "", replicas: 3, share: 0.5 },
        ...{ force: false, ports: [80, 443], extra: { a: 1 } },
      },
      errors: [],
      warnings: [],
    });
    expect(check({ ports: "[80]", note: "true" }).params).toMatchObject({ ports: [80], note: "true" });
    expect(check({ note: "a\0\ud800" }).params.note).toBe("a\ufffd\ufffd");
  });

  test("a value means the same typed and as text", () => {
    const values = fc.record({
      replicas: fc.integer({ min: 1, max: 8 }),
      share: fc.double({ min: 1e-9, max: 1e9, noNaN: true }),
      force: fc.boolean(),
      ports: fc.array(fc.integer()),
    });
    fc.assert(
      fc.property(values, (typed) => {
        const texts = Object.fromEntries(Object.entries(typed).map(([name, value]) => [name, String(value)]));
        expect(check(texts)).toMatchObject({ params: typed, errors: [] });
      }),
      { seed: 7, numRuns: 100 },
    );
  });

  test.each(["", "1,000", "0x10", "1e400", "9007199254740993", "Infinity"])("%j is not taken for a number", (share) => {
    expect(check({ share }).errors).toEqual([`share must be number (it is ${JSON.stringify(share)})`]);
  });

  test("every problem is given at once", () => {
    const given = {
      replcas: "1",
      stage: "Production",
      note: "too long",
      replicas: "10",
      ports: "80,x",
      force: "maybe",
    };
    expect(checkParams(deploy, given, NOW).errors).toEqual([
      'unknown param "replcas"; did you mean "replicas"?',
      expect.stringMatching(
        /^stage must be one of staging, production \(it is "Production"\); did you mean "production"\?$/,
      ),
      expect.stringMatching(/^note .* 5 characters/),
      "replicas must be <= 9 (it is 10)",
      'force must be boolean (it is "maybe")',
      "ports.1 must be integer",
      "version is required: What to deploy",
    ]);
    expect(check({ version: 1.1 }).errors).toEqual(["version must be string (it is 1.1)"]);
    expect(check({ version: "v1" }).errors).toEqual([expect.stringContaining("version must match pattern")]);
    expect(check(JSON.parse('{"__proto__": 1, "constructor": 2}')).errors).toHaveLength(2);
  });

  test("checks across params refuse or warn, and one that cannot be made does not pass", () => {
    const given = { stage: "production", replicas: 1, force: true };
    expect(check(given)).toMatchObject({ errors: ["1 is too few"], warnings: ["Forced"] });
    expect(check({ replicas: 9 }).errors).toEqual([expect.stringContaining("could not be made")]);
  });

  test("size and nesting are limited", () => {
    const deep = `${'{"a":'.repeat(100_000)}1${"}".repeat(100_000)}`;
    expect(check({ extra: deep }).errors).toEqual(["the params are nested more than 32 levels deep"]);
    expect(check({ note: "x".repeat(2 ** 20) }).errors).toEqual(["the params are larger than 1 MiB"]);
  });
});

describe("what can be run by hand", () => {
  const PUSH = "trigger: { type: event, event_type: gitea.push }";
  const byHand = (definition) => manualCause(definition, {}, NOW, builtIn);

  test("a schedule, and a rule that makes no use of its event", async () => {
    for (const head of ["trigger: { type: cron, cron: 0 9 * * 1 }", PUSH]) {
      expect((await byHand(define(head, TASK))).cause).toEqual({ kind: "manual", now: NOW, params: {} });
    }
  });

  test("not a definition whose rules all need an event", async () => {
    const rules = [
      "id: a\ntask: { title: In its repository }",
      'id: b\ncondition: event.branch == "main"\ntask: { repo: acme/app, title: B }',
      `${TASK}\non: gitea.push`,
    ];
    await expect(byHand(define(PUSH, ...rules))).rejects.toThrow("Every rule of sample needs an event");
  });

  test.each(["draft", "paused", "deprecated", "archived", "inactive"] as const)("not one that is %s", (status) => {
    expect(() => requireActive({ ...deploy, status })).toThrow(`The status of sample is ${status}`);
  });

  test.each(["gitea.push", "task.closed"])("check refuses a step that publishes %s", (type) => {
    const rule = `id: a\nsteps: [{ action: event.publish, with: { type: ${type} } }]`;
    expect(parse(markdown("trigger: { type: manual }", fence("rule", rule))).problems).toMatchObject([
      { severity: "error", message: expect.stringContaining("Publish a type of your own") },
    ]);
  });
});

describe("a batch file", () => {
  const read = (content: string | Buffer) => readBatch("runs.jsonl", Buffer.from(content));

  test("reads the same however it was saved", () => {
    const rows = fc.array(fc.dictionary(fc.constantFrom("a", "b"), fc.string({ unit: "grapheme-composite" })), {
      minLength: 1,
    });
    const style = fc.record({
      end: fc.constantFrom("\n", "\r\n", "\r", ",\n", "\n\n  ", "\n# note\n"),
      encoding: fc.constantFrom("utf8" as const, "utf16le" as const),
    });
    fc.assert(
      fc.property(rows, style, (params, { end, encoding }) => {
        const text = `\ufeff${params.map((row) => JSON.stringify(row) + end).join("")}`;
        expect(read(Buffer.from(text, encoding)).map((line) => "params" in line && line.params)).toEqual(params);
      }),
      { seed: 7, numRuns: 100 },
    );
  });

  test("names each bad line by its number in the file", () => {
    expect(read(Buffer.from('{}\n\n{a: 1}\n7\n{"a": "\xfc"}', "latin1"))).toEqual([
      { line: 1, params: {} },
      { line: 3, problem: expect.stringContaining("this is not JSON") },
      { line: 4, problem: "a line must be an object of params, not 7" },
      { line: 5, problem: expect.stringContaining("save the file as UTF-8") },
    ]);
  });

  test.each([
    ['[{"a": 1}]', "is JSON, and not JSON Lines"],
    ['{\n  "a": 1\n}', "is JSON, and not JSON Lines"],
    ["\n", "has no lines"],
    ["{}\n".repeat(10_001), "takes 1 to 10000"],
    [" ".repeat(MAX_BATCH_BYTES + 1), "larger than 16 MiB"],
  ])("is refused as a whole (%#)", (text, message) => expect(() => read(text)).toThrow(message));
});

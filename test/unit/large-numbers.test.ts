import { createHash } from "node:crypto";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { digest, readJson, writeJson } from "../../src/common/json.ts";
import { parseData } from "../../src/context/parse.ts";
import { compileExpression } from "../../src/language/expressions/expression.ts";
import { Scope } from "../../src/language/expressions/scope.ts";
import { readBatch } from "../../src/language/manual/batch-file.ts";
import { checkParams } from "../../src/language/manual/params.ts";
import { differences } from "../../src/language/testing/compare.ts";
import { runTest } from "../../src/language/testing/run-test.ts";
import { writeYaml } from "../../src/language/write-yaml.ts";
import { builtIn, fence, folderWith, markdown, parse } from "../support/definitions.ts";
import { readEventTypeFile } from "../support/deliveries.ts";

const ID = "1234567890123456789";

describe("JSON", () => {
  it("reads and writes every whole number with its digits, and leaves texts alone", () => {
    const whole = fc.bigInt({ min: -(10n ** 30n), max: 10n ** 30n });
    const tricky = fc.constantFrom('"', "\\", ID, ":", ",", " ", "[", `{"$int":"${ID}"}`);
    fc.assert(
      fc.property(whole, whole, fc.array(tricky), (a, b, parts) => {
        const text = `{"text":${JSON.stringify(parts.join(""))},"a":${a},"list":[${b},0.1234567890123456]}`;
        const stored = JSON.parse(JSON.stringify(readJson(text)));
        expect(stored.text).toBe(parts.join(""));
        expect(writeJson(stored)).toBe(text);
      }),
      { seed: 1 },
    );
  });

  it("takes a number with a point or an exponent for a double, however long", () => {
    expect(readJson(`[${ID}.5, ${ID}e-3, 1e-${ID}]`)).toEqual([Number(ID), Number(`${ID}e-3`), 0]);
  });

  it.each(["7", "9007199254740991", "9007199254740992", "-1234567890123456800", `25${"0".repeat(22)}`, `"${ID}"`])(
    "keeps the digest of %s, which lost no digit as a JavaScript value",
    (text) => {
      const plain = JSON.stringify(JSON.parse(`[${text}]`));
      expect(digest(readJson(`[${text}]`))).toBe(createHash("sha256").update(plain).digest("hex").slice(0, 32));
    },
  );

  it("gives neighbours, and a number and its text, digests of their own", () => {
    const texts = [ID, "1234567890123456790", "1234567890123456800", "1234567890123456801", `"${ID}"`];
    expect(new Set(texts.map((text) => digest(readJson(text)))).size).toBe(texts.length);
  });
});

it.each([
  [`x.id == ${ID} && x.id != 1234567890123456790 && x.id < 1234567890123456790`, "true"],
  ["x.id == 1234567890123456789.0", "false"],
  ["[x.id + 1, x.id % 1000, string(x.id), type(x.id) == int]", `[1234567890123456790,789,"${ID}",true]`],
  ["[x.id + 1, x.id, x.id + 1].distinct().sort()", `[${ID},1234567890123456790]`],
  ["[x, has(x.id.part), int(x.text)]", `[{"id":${ID},"text":"${ID}"},false,${ID}]`],
])("the expression %s gives %s, for JSON and YAML from a context source", (source, result) => {
  for (const format of ["json", "yaml"] as const) {
    const x = parseData(`{"id": ${ID}, "text": "${ID}"}`, format, "it");
    expect(writeJson(compileExpression(source).json(new Scope({ x })))).toBe(result);
  }
});

describe.each([
  ["int", ID],
  ["dyn", ID],
  ["string", `"${ID}"`],
])("an attribute of the type %s", (type, literal) => {
  const file = markdown(
    `type: shop.order\npublisher: shop\nattributes: { id: ${type} }`,
    fence("mapping", "source: shop\nidentity: payload.id\nattributes: { id: payload.id }"),
  );
  const { eventType } = readEventTypeFile("shop.order.md", Buffer.from(file));
  const vocabulary = { ...builtIn, eventTypes: new Map([["shop.order", eventType]]) };

  it.each([`event: { id: ${ID} }`, "delivery: as-text.json", "delivery: as-json.json"])(
    "is exact in a test with %s",
    async (given) => {
      const folder = folderWith({
        "as-text.json": JSON.stringify({ body: `{"id": ${ID}}` }),
        "as-json.json": `{"body": {"id": ${ID}}}`,
      });
      const text = markdown(
        `trigger: { type: event, event_type: shop.order }\ncontext_sources: [{ name: ids, type: static, value: [${literal}] }]`,
        fence(
          "rule",
          `id: r\nfor_each: [${literal}]\ncondition: event.id == ${literal} && event.id in context.ids && event.id == item\n` +
            'task: { repo: acme/app, title: "Order {{ event.id }}", key: event.id }',
        ),
        fence("test", `${given}\nexpect: { tasks: [{ title: Order ${ID}, key: ${ID} }] }`),
      );
      const { definition, tests, problems } = parse(text, vocabulary);
      expect(problems).toEqual([]);
      const result = await runTest(tests[0], definition, join(folder, "sample.md"), vocabulary);
      expect(result).toMatchObject({ errors: [], differences: [] });
    },
  );
});

it("a test compares large numbers by their digits, and shows them", () => {
  const [one, same, other] = [ID, ID, "1234567890123456790"].map((id) => readJson(`{"id": ${id}}`));
  expect(differences(one, same)).toEqual([]);
  expect(differences(one, other).map(({ actual }) => writeYaml(actual))).toEqual(["1234567890123456790"]);
});

it("an integer param is exact as text, in a batch and as a default, and is held to its bounds", () => {
  const front = `trigger: { type: manual }\nparams: { id: { type: integer, minimum: 1, default: ${ID} } }`;
  const { definition } = parse(markdown(front, fence("rule", "id: r\ntask: { repo: acme/app, title: T }")));
  const [line] = readBatch("runs.jsonl", Buffer.from(`{"id": ${ID}}`));
  for (const given of [{}, { id: ID }, line.params]) {
    const { params, errors } = checkParams(definition, given, "2027-01-04T09:00:00Z");
    expect([writeJson(params), errors]).toEqual([`{"id":${ID}}`, []]);
  }
  expect(checkParams(definition, { id: `-${ID}` }, "2027-01-04T09:00:00Z").errors).toEqual([
    `id must be >= 1 (it is -${ID})`,
  ]);
});

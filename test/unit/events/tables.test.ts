import fc from "fast-check";
import { expect, test } from "vitest";
import { writeJson } from "../../../src/common/json.ts";
import { formatTableName, parseTableName } from "../../../src/event-sources/table/kind.ts";
import { layoutOf } from "../../../src/event-sources/table/layout.ts";
import { readRow } from "../../../src/event-sources/table/payload.ts";
import { normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { readEnvelope } from "../../../src/language/events/envelope.ts";
import { readEventTypeFile } from "../../support/deliveries.ts";

const read = (keys, type = "changed") =>
  readEventTypeFile("a.md", Buffer.from(`---\ntype: ${type}\npublisher: acme\n---\n\`\`\`mapping\n${keys}\n\`\`\`\n`));
const SEED = { seed: 1 };

test.each([
  ["source: crm\ntable: a.b.c", 7, "write schema.table"],
  [`source: crm\ntable: ${"é".repeat(32)}`, 7, "at most 63 bytes"],
  ["source: crm\ntable: a\ncolumns: []", 8, "at least one column"],
  ["source: crm\ncolumns: [id]", 7, 'add "table"'],
  ["source: crm\ntable: a\nproof: { header: x-token, kind: token }", 8, '"proof" is for a webhook'],
  ["source: gitea\ntable: a", 6, "a forge's name"],
])("check finds the mistake in %j", (keys, line, message) => {
  expect(read(keys).problems).toMatchObject([{ line, message: expect.stringContaining(message) }]);
});

test("every name has one spelling, which is read back", () => {
  const part = fc.string({ unit: fc.constantFrom("a", "B", ".", '"', " ", "é"), minLength: 1 });
  fc.assert(
    fc.property(part, part, (schema, name) => {
      expect(parseTableName(formatTableName({ schema, name }))).toEqual({ schema, name });
    }),
    SEED,
  );
  expect(read('source: crm\ntable: "\\"Users\\""').eventType.mappings).toMatchObject([{ table: "public.Users" }]);
});

test("installed names stay as they are, fit in Postgres, and tell sources apart", () => {
  const namesOf = (source) => {
    const { outbox, tables } = layoutOf(source, [{ table: "public.watched" } as any]);
    return [outbox, tables[0].trigger];
  };
  expect(namesOf("crm")).toEqual(["activity_core_crm_outbox", "_activity_core_crm_capture_ffbecd44"]);
  const names = ["a-b", "a_b", "a".repeat(24), "a".repeat(63), "a".repeat(64)].flatMap(namesOf);
  expect(new Set(names.map((name) => name.slice(0, 63))).size).toBe(names.length);
  expect(Math.max(...names.map((name) => name.length))).toBeLessThan(64);
});

test("a number keeps its digits, and text stays as it is", () => {
  const text = fc.string({ unit: fc.constantFrom('"', "\\", "1", ".", "{", "]", ":", "e") });
  fc.assert(
    fc.property(text, fc.bigInt(), fc.bigInt({ min: 0n }), (note, whole, fraction) => {
      const decimal = `${whole}.${fraction}1`;
      const json = `{"note":${JSON.stringify(note)},"id":${whole},"price":${decimal},"data":{"price": ${decimal}}}`;
      const row: any = readRow(json, new Set(["price"]));
      expect([row.note, writeJson(row.id), row.price, `${row.data.price}`]).toEqual([
        note,
        `${whole}`,
        decimal,
        decimal,
      ]);
    }),
    SEED,
  );
});

test("a saved change goes to its table's mappings, and the API takes none", () => {
  const types = new Map(["a", "b"].map((name) => [name, read(`source: crm\ntable: ${name}`, name).eventType]));
  expect(normaliseDelivery({ source: "crm", headers: { table: "b" }, body: "{}" }, types)).toMatchObject({
    envelopes: [{ type: "b" }],
  });
  expect(readEnvelope({ type: "a" }, types, { via: "api" })).toMatchObject({ status: 403 });
});

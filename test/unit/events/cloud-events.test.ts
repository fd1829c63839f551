/** By CloudEvents 1.0's HTTP binding. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { readEventRequest } from "../../../src/ingest/event-request.ts";
import { typesWith } from "../../support/deliveries.ts";

const types = typesWith(
  "---\ntype: blob.made\npublisher: store\nattributes: { size: int, subject: string, shard: int, hot: bool }\n---",
);
const context = { specversion: "1.0", id: "1", source: "store", type: "blob.made", time: "2027-01-04T09:00:00Z" };
const described = { subject: "a.png", shard: 7, hot: true };
const attributes = { size: 3, ...described };
const STRUCTURED = { "content-type": "Application/CloudEvents+JSON; charset=utf-8" };

const asHeaders = (values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [`ce-${key}`, `${value}`]));
const read = (headers, body) => readEventRequest(headers, Buffer.from(JSON.stringify(body)), types);
const binary = (more, data = { size: 3 }) => read(asHeaders({ ...context, ...described, ...more }), data);

test("a structured event may carry the headers of a binary one too", () => {
  const { envelope } = read({ ...STRUCTURED, ...asHeaders(context) }, { ...context, data: attributes });
  expect(envelope).toMatchObject({ id: "1", attributes });
});

test("the subject and extensions give attributes in both modes, and what the type does not declare is left out", () => {
  const data = { size: 3, addedLater: [1] };
  const { envelope } = read(STRUCTURED, { ...context, ...described, traceparent: "00", data });
  expect(envelope.attributes).toEqual(attributes);
  expect(binary({ traceparent: "00" }, data)).toEqual({ envelope });
  expect(binary({}, { size: 3, subject: "own" }).envelope.attributes.subject).toBe("own");
});

test("an attribute that is missing or of the wrong kind is still refused, as is an unknown one in an envelope", () => {
  expect(binary({}, { sise: 3 })).toMatchObject({ status: 422, reason: expect.stringContaining("size is missing") });
  expect(binary({ shard: "seven" })).toMatchObject({ status: 422, reason: expect.stringContaining("shard must be") });
  expect(read({}, { type: "blob.made", attributes: { ...attributes, more: 1 } })).toMatchObject({ status: 422 });
});

test("a header is unquoted, and then decoded once", () => {
  const quoted = Object.fromEntries(Object.entries(context).map(([key, value]) => [key, `"${value}"`]));
  expect(binary(quoted)).toEqual(binary({}));
  const subjects = ['"a \\"b\\" \\\\ %e2%82%ac"', "%22a%22", "%2541", "100%"];
  expect(subjects.map((subject) => binary({ subject }).envelope.attributes.subject)).toEqual([
    ...['a "b" \\ €', '"a"', "%41", "100%"],
  ]);
  expect(binary({ id: "%C0%A0" })).toEqual({ status: 400, reason: expect.stringContaining("ce-id") });
});

test("any text comes through a header", () => {
  const property = fc.property(fc.string({ unit: "grapheme", minLength: 1 }), fc.boolean(), (text, quoted) => {
    const subject = quoted ? `"${encodeURIComponent(text)}"` : encodeURIComponent(text);
    expect(binary({ subject }).envelope.attributes.subject).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

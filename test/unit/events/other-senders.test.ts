import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { MAX_DELIVERY_BYTES, normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { readEnvelope } from "../../../src/language/events/envelope.ts";
import { builtInTypes, eventsOf, recorded, typesWith } from "../../support/deliveries.ts";

describe("Alertmanager", () => {
  const alert = (fields = {}) => ({
    status: "firing",
    labels: { alertname: "DiskFull", instance: "db-1" },
    annotations: { summary: "The disk is full" },
    startsAt: "2027-01-04T09:00:00.123456789Z",
    endsAt: "0001-01-01T00:00:00Z",
    fingerprint: "f1",
    ...fields,
  });
  const notify = (...alerts) => ({ source: "alertmanager", headers: {}, body: JSON.stringify({ alerts }) });

  test("each alert of a notification is an event", () => {
    const resolved = alert({ status: "resolved", fingerprint: "f2", endsAt: "2027-01-04T10:00:00Z" });
    expect(eventsOf(notify(alert(), resolved), builtInTypes, new Date("2027-01-04T11:00:00Z"))).toMatchObject([
      {
        type: "alertmanager.alert.firing",
        timestamp: "2027-01-04T11:00:00Z",
        attributes: { alertname: "DiskFull", severity: "", summary: "The disk is full", labels: { instance: "db-1" } },
      },
      { type: "alertmanager.alert.resolved", attributes: { ends_at: "2027-01-04T10:00:00Z" } },
    ]);
  });

  test("an alert sent again reports the same state, and firing again another", () => {
    const [first] = eventsOf(notify(alert()));
    const [, again] = eventsOf(notify(alert({ fingerprint: "f0" }), alert({ annotations: { summary: "97%" } })));
    const [later] = eventsOf(notify(alert({ startsAt: "2027-01-05T09:00:00Z" })));
    expect(again.report).toEqual(first.report);
    expect(later.report.subject).toBe(first.report.subject);
    expect(later.report.state).not.toBe(first.report.state);
  });

  test("labels may have any name", () => {
    const labels = JSON.parse('{"__proto__": "a", "constructor": "b"}');
    expect(JSON.stringify(eventsOf(notify(alert({ labels })))[0].attributes.labels)).toBe(JSON.stringify(labels));
  });

  test("a saved delivery needs no source", () => {
    expect(eventsOf({ ...notify(alert()), source: undefined })[0].type).toBe("alertmanager.alert.firing");
    expect(normaliseDelivery({ headers: {}, body: "{}" }, builtInTypes)).toMatchObject({ status: 404 });
  });

  test("a notification may have as many alerts as a body can hold", () => {
    const usual = alert({ generatorURL: `https://prometheus.example/graph?g0.expr=${"x".repeat(700)}` });
    const count = Math.floor(MAX_DELIVERY_BYTES / (JSON.stringify(usual).length + 2));
    const body = JSON.stringify({ alerts: Array(count).fill(usual) });
    expect(eventsOf({ source: "alertmanager", headers: {}, body }).length).toBe(count);
  });
});

function typeFile(type, attribute, mapping, source = "script") {
  return `---\ntype: ${type}\npublisher: acme\nattributes:\n  value: ${attribute}\n---\n\`\`\`mapping\nsource: ${source}\n${mapping}\n\`\`\`\n`;
}
const post = (payload, headers = {}) => ({ source: "script", headers, body: JSON.stringify(payload) });

describe("a source of the operator's", () => {
  const plain = typesWith(typeFile("a", "dyn", "attributes: { value: payload.value }"));

  test("makes a new event of each delivery", () => {
    expect(eventsOf(post({ value: 1 }), plain)[0].id).not.toBe(eventsOf(post({ value: 1 }), plain)[0].id);
  });

  test("gives each item its own id", () => {
    const types = typesWith(typeFile("a", "int", "for_each: payload\nattributes: { value: item }"));
    expect(new Set(eventsOf(post([1, 1, 1]), types).map(({ id }) => id)).size).toBe(3);
  });

  test("refuses an empty identity, which would make all deliveries one event", () => {
    const types = typesWith(typeFile("a", "int", "identity: payload.id\nattributes: { value: 1 }"));
    for (const payload of [{}, { id: null }, { id: "" }]) {
      expect(normaliseDelivery(post(payload), types)).toMatchObject({ reason: expect.stringContaining("identity") });
    }
  });

  test("sees headers, but not the secret", () => {
    const types = typesWith(typeFile("a", "map<string>", "attributes: { value: headers }"));
    const [event] = eventsOf(post({}, { "x-kind": "deploy", authorization: "Bearer secret" }), types);
    expect(event.attributes.value).toEqual({ "x-kind": "deploy" });
  });

  test("says which expression failed", () => {
    const types = typesWith(typeFile("a", "int", "attributes: { value: payload.count }"));
    expect(normaliseDelivery(post({ count: "3" }), types)).toMatchObject({
      status: 422,
      reason: 'The mapping of a failed: value must be a whole number, not "3"',
    });
    expect(normaliseDelivery(post({}), types).reason).toMatch(/^The mapping of a failed: value: .*count/);
  });

  test.each([40, 100_000])("refuses a value that is %i levels deep", (depth) => {
    const body = `{"value": ${"[".repeat(depth)}${"]".repeat(depth)}}`;
    expect(normaliseDelivery({ source: "script", headers: {}, body }, plain)).toMatchObject({ status: 422 });
  });

  test("cannot multiply a delivery past the limit of size", () => {
    const types = typesWith(typeFile("a", "string", "for_each: payload.items\nattributes: { value: payload.text }"));
    const result = normaliseDelivery(post({ items: Array(100).fill(0), text: "x".repeat(1024 * 1024) }), types);
    expect(result).toMatchObject({ status: 422, reason: expect.stringContaining("64 MiB") });
  });
});

describe("two mappings on one delivery", () => {
  const second = (expression) => typesWith(typeFile("a", "string", `attributes: { value: ${expression} }`, "gitea"));

  test("give two events", () => {
    const [builtIn, own] = eventsOf(recorded("push-one-commit"), second("payload.ref"));
    expect([builtIn.type, own.type]).toEqual(["gitea.push", "a"]);
    expect(own.id).not.toBe(builtIn.id);
  });

  test("do not fail together", () => {
    expect(normaliseDelivery(recorded("push-one-commit"), second("payload.nothing"))).toMatchObject({
      envelopes: [{ type: "gitea.push" }],
      failures: [expect.stringContaining("The mapping of a failed")],
    });
  });
});

test("a payload with any one value replaced is refused, or gives envelopes that the router takes unchanged", () => {
  const names = ["push-twelve-commits", "issue-comment", "pull-merged.1", "repo-created", "release-published"];
  const text = fc.string({ unit: fc.constantFrom("a", "\0", "\ud800", "🚀") });
  const route = fc.array(fc.nat(), { minLength: 1, maxLength: 3 });
  const property = fc.property(
    fc.constantFrom(...names),
    route,
    fc.oneof(fc.jsonValue(), text),
    (name, steps, value) => {
      const delivery = recorded(name, (payload) => {
        let [parent, key] = [{ payload }, "payload"];
        for (const step of steps) {
          const keys = typeof parent[key] === "object" ? Object.keys(parent[key] ?? {}) : [];
          if (keys.length > 0) [parent, key] = [parent[key], keys[step % keys.length]];
        }
        parent[key] = value;
      });
      const result = normaliseDelivery(delivery, builtInTypes);
      if ("reason" in result) expect(result.status).toBe(422);
      for (const envelope of result.envelopes ?? []) {
        expect(readEnvelope(JSON.parse(JSON.stringify(envelope)), builtInTypes, { via: "bus" })).toEqual({ envelope });
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 400 });
});

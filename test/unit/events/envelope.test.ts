import fc from "fast-check";
import { expect, test } from "vitest";
import { readEnvelope } from "../../../src/language/events/envelope.ts";
import { cleanJson } from "../../../src/language/events/values.ts";
import { eventsOf, recorded, typesWith } from "../../support/deliveries.ts";

const types = typesWith(
  `---
type: deploy.finished
version: 2
publisher: acme/deployer
attributes:
  service: string
  hosts: { type: list<string>, optional: true }
  extra: { type: dyn, optional: true }
---`,
  "---\ntype: own.event\npublisher: activity-core\n---",
);
const read = (fields, via = "bus") =>
  readEnvelope({ type: "deploy.finished", attributes: { service: "api" }, ...fields }, types, { via });

test("what is left out is filled in", () => {
  const origin = { via: "bus", id: "bus-1", timestamp: "2027-01-04T09:00:00.000Z" };
  expect(readEnvelope({ type: "deploy.finished", attributes: { service: null, hosts: null } }, types, origin)).toEqual({
    envelope: {
      id: "bus-1",
      type: "deploy.finished",
      version: 2,
      publisher: "acme/deployer",
      timestamp: "2027-01-04T09:00:00Z",
      attributes: { service: "" },
    },
  });
});

test.each([
  [{ type: "deploy.finishd" }, 422, 'Did you mean "deploy.finished"?'],
  [{ type: 1 }, 400, "JSON object"],
  [{ publisher: "gitea/webhook" }, 403, 'belongs to the publisher "acme/deployer"'],
  [{ type: "own.event", attributes: {} }, 403, "Only activity-core itself"],
  [{ attributes: {} }, 422, "service is missing"],
  [{ attributes: { servce: "api" } }, 422, 'did you mean "service"?'],
  [{ attributes: { service: "api", hosts: [1] } }, 422, "an item of hosts must be text, not 1"],
  [{ attributes: [] }, 422, "attributes must be an object"],
  [{ version: 3 }, 422, "version must be 1 to 2"],
  [{ id: "" }, 422, "id must be"],
  [{ id: "a\0" }, 422, "id must be"],
  [{ id: "a".repeat(201) }, 422, "id must be"],
  [{ time: "2027-01-04T09:00:00Z" }, 422, '"time" is not one of the keys'],
  [{ timestamp: "2027-01-04T09:00:00" }, 422, "with its zone"],
  [{ timestamp: "2027-02-30T09:00:00Z" }, 422, "timestamp must be"],
  [{ timestamp: "0000-01-01T00:00:00Z" }, 422, "timestamp must be"],
  [{ incomplete: ["service"] }, 422, "list attributes"],
])("%j is refused", (fields, status, reason) => {
  expect(read(fields)).toEqual({ status, reason: expect.stringContaining(reason) });
});

test.each(["2027-01-04T10:00:00+01:00", "2027-01-04 09:00:00Z", "2027-01-04t09:00:00.000000z"])(
  "%s is read",
  (time) => {
    expect(read({ timestamp: time }).envelope.timestamp).toBe("2027-01-04T09:00:00Z");
  },
);

test("a forge's event may come by the bus, but not through the API", () => {
  const [envelope] = eventsOf(recorded("push-twelve-commits"));
  expect(readEnvelope(envelope, types, { via: "bus" })).toEqual({ envelope });
  expect(readEnvelope(envelope, types, { via: "api" })).toMatchObject({ status: 403 });
});

test("a local envelope may be of any type, with few attributes", () => {
  expect(read({ type: "gitea.push", attributes: { branch: "main" } }, "local").envelope.attributes).toEqual({
    branch: "main",
  });
  expect(read({ type: "own.event", attributes: {} }, "local")).toHaveProperty("envelope");
});

test("text that Postgres would refuse is replaced, in keys too", () => {
  const attributes = { service: "a\0b\ud83d 🚀", extra: { "\0": ["\udc00"] } };
  const clean = { service: "a\ufffdb\ufffd 🚀", extra: { "\ufffd": ["\ufffd"] } };
  expect(read({ attributes }).envelope.attributes).toEqual(clean);
  expect(cleanJson(attributes)).toEqual(clean);
});

test("no value makes it throw, and what it takes it takes again", () => {
  const key = fc.constantFrom("id", "version", "publisher", "timestamp", "attributes", "delivery_id", "incomplete");
  const property = fc.property(key, fc.jsonValue(), fc.jsonValue(), (name, value, extra) => {
    const result = read({ attributes: { service: "api", extra }, [name]: value });
    if ("reason" in result) expect([403, 422]).toContain(result.status);
    else expect(readEnvelope(result.envelope, types, { via: "bus" })).toEqual(result);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

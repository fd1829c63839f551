import { createHmac } from "node:crypto";
import Fastify from "fastify";
import { afterEach, describe, expect, test, vi } from "vitest";
import { signDelivery } from "../../../src/ingest/signatures.ts";
import { webhookRoutes } from "../../../src/ingest/webhooks.ts";
import { readEventTypes } from "../../../src/language/events/registry.ts";
import { folderWith } from "../../support/definitions.ts";
import { sentryIssue } from "../../support/monitors.ts";

const file = (proof, { type = "shop.sold", source = "shop" } = {}) => `---
type: ${type}
publisher: ${source}/webhook
attributes: { seen: list<string> }
---
\`\`\`mapping
source: ${source}
attributes: { seen: headers.keys() }
${proof && `proof: ${proof}`}
\`\`\`
`;
const BODY = '{"name": "Grüße"}';
const KEY = Buffer.from("a key of twenty-four....");
const hmac = (key, text, encoding) => createHmac("sha256", key).update(text).digest(encoding);
const read = (files) => readEventTypes([folderWith(files)]);

function receiver(files, variables) {
  const { eventTypes, problems } = read(files);
  expect(problems).toEqual([]);
  const types = new Map(eventTypes.map((eventType) => [eventType.type, eventType]));
  const published = [];
  const app = Fastify().register(
    webhookRoutes({ eventTypes: () => types, publish: async (envelope) => published.push(envelope), variables }),
  );
  const post = async (headers, body = BODY, source = "shop") =>
    (await app.inject({ method: "POST", url: `/webhooks/${source}`, headers, body })).statusCode;
  const send = (headers = {}) => post(signDelivery({ source: "shop", headers, body: BODY }, variables, types).headers);
  return { post, send, published };
}
const ROTATING = { WEBHOOK_SECRET_SHOP: "new", WEBHOOK_SECRET_SHOP_PREVIOUS: "old" };
afterEach(() => vi.useRealTimers());

test("hmac-sha256 is taken in its header alone, under either secret", async () => {
  const { post, send } = receiver({ "a.md": file("{ header: X-Shop-Mac, kind: hmac-sha256 }") }, ROTATING);
  const hex = hmac("new", BODY, "hex");
  for (const value of [hex, `sha256=${hex.toUpperCase()}`, hmac("old", BODY, "base64")]) {
    expect(await post({ "x-shop-mac": value }), value).toBe(202);
  }
  expect(await send({ "x-shop-mac": "of another secret" })).toBe(202);
  expect(await post({ "x-shop-mac": hex }, `${BODY} `)).toBe(401);
  for (const headers of [{ "x-shop-mac": "new" }, { "x-hub-signature-256": hex }, { authorization: "Bearer new" }]) {
    expect(await post(headers)).toBe(401);
  }
});

test("a token is taken under either secret, and no mapping sees it", async () => {
  const { post, send, published } = receiver({ "a.md": file("{ header: X-Key, kind: token }") }, ROTATING);
  const statuses = [await send(), ...(await Promise.all(["old", "ne", "newer"].map((key) => post({ "x-key": key }))))];
  expect(statuses).toEqual([202, 202, 401, 401]);
  expect(published[0].attributes.seen).toContain("content-type");
  expect(published[0].attributes.seen).not.toContain("x-key");
});

describe.each([
  ["webhook", "{ kind: standard-webhooks }"],
  ["svix", "{ kind: standard-webhooks, header: Svix-Signature }"],
])("standard-webhooks with %s- headers", (prefix, proof) => {
  const variables = { WEBHOOK_SECRET_SHOP: `whsec_${KEY.toString("base64")}`, WEBHOOK_SECRET_SHOP_PREVIOUS: "plain" };
  const signed = ({ id = "msg_1", age = 0, key = KEY, others = "" } = {}) => {
    const time = Math.floor(Date.now() / 1000) - age;
    return {
      [`${prefix}-id`]: id,
      [`${prefix}-timestamp`]: String(time),
      [`${prefix}-signature`]: `${others}v1,${hmac(key, `${id}.${time}.${BODY}`, "base64")}`,
    };
  };

  test("takes any right signature within five minutes", async () => {
    vi.useFakeTimers({ toFake: ["Date"], now: new Date("2027-01-04T09:00:00Z") });
    const { post, send } = receiver({ "a.md": file(proof) }, variables);
    for (const right of [{}, { age: 300 }, { age: -300 }, { key: "plain" }, { others: "v1a,AAAA v1,BBBB " }]) {
      expect(await post(signed(right)), JSON.stringify(right)).toBe(202);
    }
    expect(await send(signed({ age: 9999, key: "other" }))).toBe(202);
    const wrong = [signed({ age: 301 }), signed({ age: -301 }), signed({ key: "other" }), signed({ id: "" })];
    for (const headers of [...wrong, { ...signed(), [`${prefix}-id`]: "msg_2" }]) expect(await post(headers)).toBe(401);
  });

  test("knows a retry by its id", async () => {
    const { post, published } = receiver({ "a.md": file(proof) }, variables);
    for (const one of [{ age: 60 }, {}, { id: "msg_2" }]) await post(signed(one));
    expect(published.map(({ id }) => id === published[0].id)).toEqual([true, true, false]);
  });
});

test("one file's proof holds for the source's other mappings", async () => {
  const files = { "a.md": file("", { type: "shop.other" }), "b.md": file("{ header: X-Key, kind: token }") };
  const { post } = receiver(files, ROTATING);
  expect([await post({ "x-key": "new" }), await post({ authorization: "Bearer new" })]).toEqual([202, 401]);
});

test("Sentry's signature is taken, and a user's own type for that source keeps the proof that it had", async () => {
  const { body } = sentryIssue("created");
  const statuses = async (files) => {
    const { post } = receiver(files, { WEBHOOK_SECRET_SENTRY: "new" });
    const proofs = [{ "sentry-hook-signature": hmac("new", body, "hex") }, { authorization: "Bearer new" }];
    return Promise.all(proofs.map((headers) => post(headers, body, "sentry")));
  };
  expect(await statuses({})).toEqual([202, 401]);
  expect(await statuses({ "a.md": file("", { source: "sentry" }) })).toEqual([202, 202]);
  expect(await statuses({ "a.md": file("{ header: Authorization, kind: token }", { source: "sentry" }) })).toEqual([
    401, 202,
  ]);
});

test.each([
  [file("{ header: X-Other, kind: token }"), "proves shop by token in x-key; a source has one proof"],
  [file("{ header: X-Key, kind: hmac }"), "hmac-sha256"],
  [file("{ kind: token }"), 'add the "header"'],
  [file("{ header: 'X-Key: 1', kind: token }"), "name alone"],
  [file("{ header: webhook-id, kind: standard-webhooks }"), "header with the signature"],
  [file("{ header: X-Key, kind: token }", { source: "github" }), "is a forge"],
])("a wrong proof is an error in its line (%#)", (text, message) => {
  const { problems, broken } = read({
    "a.md": file("{ header: X-Key, kind: token }", { type: "shop.a" }),
    "b.md": text,
  });
  expect(problems).toMatchObject([
    { file: expect.stringMatching(/b\.md$/), line: 9, message: expect.stringContaining(message) },
  ]);
  expect(broken).toContain("shop.sold");
});

import { createHmac } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { request } from "node:http";
import { Readable } from "node:stream";
import fc from "fast-check";
import Fastify from "fastify";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { UserError } from "../../../src/common/errors.ts";
import { eventRoute } from "../../../src/ingest/event-route.ts";
import { signDelivery } from "../../../src/ingest/signatures.ts";
import { webhookRoutes } from "../../../src/ingest/webhooks.ts";
import { jsonBytes } from "../../../src/language/events/sources.ts";
import {
  fromGithub,
  githubIssue,
  RECORDED_FOLDER,
  RECORDED_SECRET,
  recorded,
  typesWith,
} from "../../support/deliveries.ts";

const mapped = (source) =>
  `---\ntype: ${source}.item\npublisher: ${source}\nattributes: { n: int }\n---\n` +
  `\`\`\`mapping\nsource: ${source}\nfor_each: payload\nattributes: { n: item }\n\`\`\``;
const types = typesWith(
  mapped("my-script"),
  mapped("no-secret"),
  "---\ntype: deploy.finished\npublisher: deployer\nattributes: { service: string }\n---",
);
const variables = {
  WEBHOOK_SECRET_GITEA: RECORDED_SECRET,
  WEBHOOK_SECRET_GITHUB: "new, with a comma",
  WEBHOOK_SECRET_GITHUB_PREVIOUS: "old",
  WEBHOOK_SECRET_MY_SCRIPT: "token",
};

let published = [];
let refused = [];
let store: (envelope) => Promise<unknown>;
let url: string;
const app = Fastify();

beforeAll(async () => {
  const options = { eventTypes: () => types, publish: (envelope) => store(envelope) };
  app.register(webhookRoutes({ ...options, variables, onRefused: (refusal) => refused.push(refusal) }));
  const authorise = async ({ headers }, reply) => (headers.authorization ? undefined : reply.code(401).send({}));
  app.register(eventRoute(options, { onRequest: authorise }));
  url = await app.listen({ host: "127.0.0.1", port: 0 });
});
afterAll(() => app.close());
beforeEach(() => {
  [published, refused] = [[], []];
  store = async (envelope) => published.push(envelope);
});

async function post({ path, headers, body }) {
  const response = await fetch(url + path, { method: "POST", headers, body, duplex: "half" });
  return { status: response.status, ...(await response.json()) };
}
const signed = (delivery, secrets = variables) => signDelivery(delivery, secrets);
const hmac = (secret, text) => createHmac("sha256", secret).update(text).digest("hex");
const opened = (title) => fromGithub("issues", { action: "opened", issue: githubIssue({ title }) });

describe("a forge's delivery", () => {
  test("passes with the signature that Gitea gave it", async () => {
    for (const file of readdirSync(RECORDED_FOLDER)) {
      const { status } = await post({ path: "/webhooks/gitea", ...recorded(file.replace(".json", "")) });
      expect(status, file).toBe({ "tag.1.json": 422, "test-button.json": 200 }[file] ?? 202);
    }
    expect(refused).toMatchObject([
      { source: "gitea", status: 422, event: "push", delivery_id: expect.any(String) },
      { source: "gitea", status: 200 },
    ]);
  });

  test("is answered with its event, and so is a repeat", async () => {
    const answers = [await post(signed(recorded("repo-created"))), await post(signed(recorded("repo-created")))];
    expect(answers).toEqual(Array(2).fill({ status: 202, event_id: published[0].id, type: "gitea.repo.created" }));
  });

  test.each(["/webhooks/forgejo", "/webhooks/gitea"])("from Forgejo is a Gitea event on %s", async (path) => {
    const delivery = signed({ headers: { "x-forgejo-event": "issues" }, body: recorded("issue-opened").body });
    expect(await post({ ...delivery, path })).toMatchObject({ status: 202, type: "gitea.issue.opened" });
  });

  test("keeps text that is split inside a character, and not a changed byte", async () => {
    const { headers, body } = opened("Grüße 日本語 🚀 <b>");
    const delivery = signed({ headers, body: body.replace("<b>", "\\u003cb\\u003e") });
    expect(await post(delivery)).toMatchObject({ status: 202 });

    const bytes = Buffer.from(delivery.body);
    const middle = bytes.indexOf("🚀") + 2;
    const split = request(url + delivery.path, { method: "POST", headers: delivery.headers, agent: false });
    split.write(bytes.subarray(0, middle), () => split.end(bytes.subarray(middle)));
    expect((await once(split, "response"))[0].resume().statusCode).toBe(202);
    expect(published.map((event) => event.attributes.issue_title)).toEqual(Array(2).fill("Grüße 日本語 🚀 <b>"));

    bytes[middle] += 1;
    expect(await post({ ...delivery, body: bytes })).toMatchObject({ status: 401 });
  });

  test("as a form is signed whole by GitHub, and decoded by Gitea", async () => {
    const title = "a+b 5% & c";
    const send = (forge, json, signatureOf) => {
      const body = new URLSearchParams({ payload: json }).toString();
      const headers = { "content-type": "application/x-www-form-urlencoded", [`x-${forge}-event`]: "issues" };
      return post({ path: `/webhooks/${forge}`, headers: { ...headers, ...signatureOf(body) }, body });
    };
    const github = opened(title).body;
    const gitea = recorded("issue-opened", ({ issue }) => Object.assign(issue, { title })).body;
    const answers = [
      await send("github", github, (form) => ({ "x-hub-signature-256": `sha256=${hmac("old", form)}` })),
      await send("gitea", gitea, () => ({ "x-gitea-signature": hmac(RECORDED_SECRET, gitea) })),
      await send("github", github, () => ({ "x-hub-signature-256": `sha256=${hmac("old", github)}` })),
      await send("gitea", gitea, (form) => ({ "x-gitea-signature": hmac(RECORDED_SECRET, form) })),
    ];
    expect(answers.map(({ status }) => status)).toEqual([202, 202, 401, 401]);
    expect(published.map((event) => event.attributes.issue_title)).toEqual([title, title]);
  });

  test.each([
    ["new, with a comma", 202],
    ["old", 202],
    ["new", 401],
    [RECORDED_SECRET, 401],
  ])("signed with %j gets %i while the secret is rotated", async (secret, status) => {
    expect(await post(signed(opened("a"), { WEBHOOK_SECRET_GITHUB: secret }))).toMatchObject({ status });
  });

  test.each([
    ["no signature", {}],
    ["an empty one, as from a hook without a secret", { "x-gitea-signature": "" }],
    ["a short one", { "x-gitea-signature": "abc" }],
    ["a wrong one", { "x-gitea-signature": "0".repeat(64) }],
    ["a bearer token", { authorization: `Bearer ${RECORDED_SECRET}` }],
  ])("with %s gets 401 and is not stored", async (_name, headers) => {
    const { body } = recorded("repo-created");
    const answer = await post({
      path: "/webhooks/gitea",
      headers: { "x-gitea-event": "repository", ...headers },
      body,
    });
    expect([answer.status, published, refused]).toMatchObject([401, [], [{ source: "gitea", status: 401 }]]);
  });

  test.each([
    ["a ping", fromGithub("ping", { zen: "Hello" }), 200],
    ["an unknown event", fromGithub("sponsorship", {}), 422],
    ["a payload of another shape", fromGithub("issues", { action: "opened", issue: { number: "7" } }), 422],
    ["a payload that is no object", { ...opened("a"), body: "null" }, 422],
    ["broken JSON", { ...opened("a"), body: "{" }, 400],
    ["an empty body", { ...opened("a"), body: "" }, 400],
    ["no event header", { source: "github", headers: {}, body: "{}" }, 400],
    ["a broken content type", { headers: { "x-github-event": "push", "content-type": ";" }, body: "{" }, 400],
  ])("that is %s is answered, and not stored", async (_name, delivery, status) => {
    expect([await post(signed(delivery)), published, refused]).toMatchObject([{ status }, [], [{ status }]]);
  });

  test("may have 25 MiB, and no more", async () => {
    const { headers, body } = opened("a");
    const full = signed({ headers, body: body.padEnd(25 * 1024 * 1024) });
    expect(await post(full)).toMatchObject({ status: 202 });
    expect(await post({ ...full, body: `${full.body} ` })).toMatchObject({ status: 413 });
    const chunked = await app.inject({
      method: "POST",
      ...full,
      body: Readable.from([full.body, " "]),
    });
    expect(chunked.statusCode).toBe(413);
  });

  test("is not answered before it is stored, and gets 503 when it is not", async () => {
    const storing = new Promise((resolve) => {
      store = () => new Promise((_resolve, reject) => resolve(reject));
    });
    const answer = post(signed(opened("a")));
    (await storing)(new Error("NATS is not connected"));
    expect(await answer).toEqual({ status: 503, error: "Not stored, so send it again: NATS is not connected" });
  });
});

test("a form gives back any text that was put into it", () => {
  const property = fc.property(fc.string({ unit: "binary" }), fc.string(), (unicode, ascii) => {
    const form = new URLSearchParams({ payload: unicode + ascii, other: "field" });
    expect(jsonBytes(Buffer.from(form.toString())).toString()).toBe(unicode + ascii);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

describe("another source", () => {
  const send = (source, headers, body = "[1]") => post({ path: `/webhooks/${source}`, headers, body });

  test.each([
    [{ authorization: "Bearer token" }, 202],
    [{ "x-hub-signature-256": `sha256=${hmac("token", "[1]")}` }, 202],
    [{ "x-grafana-alerting-signature": hmac("token", "[1]") }, 202],
    [{ authorization: "Bearer tokens" }, 401],
    [{ authorization: "Bearer " }, 401],
    [{}, 401],
  ])("with %j gets %i", async (headers, status) => {
    expect(await send("my-script", headers)).toMatchObject({ status });
  });

  test("is told of all its events", async () => {
    const answer = await send("my-script", { authorization: "Bearer token" }, "[1, 2]");
    expect(answer.events).toEqual(published.map(({ id, type }) => ({ event_id: id, type })));
    expect(published).toHaveLength(2);
  });

  test("without a secret accepts nothing", async () => {
    for (const headers of [{ authorization: "Bearer undefined" }, { "x-hub-signature-256": hmac("", "[1]") }]) {
      expect(await send("no-secret", headers)).toEqual({
        status: 401,
        error: "WEBHOOK_SECRET_NO_SECRET is not set, so nothing is accepted.",
      });
    }
  });

  test("that is unknown gets 404, and is counted under one name", async () => {
    expect([await send("bitbucket", {}), refused]).toMatchObject([{ status: 404 }, [{ source: "unknown" }]]);
  });

  test("must be named to be signed for", () => {
    expect(() => signed({ headers: {}, body: "[1]" })).toThrow(UserError);
  });
});

describe("POST /api/events", () => {
  const send = (body, headers = {}) =>
    post({ path: "/api/events", headers: { authorization: "Bearer t", ...headers }, body: JSON.stringify(body) });
  const type = "deploy.finished";
  const attributes = { service: "api" };
  const cloudEvent = { specversion: "1.0", id: "1", source: "/ci/a b", type, time: "2027-01-04T10:00:00+01:00" };

  test("asks the hook first", async () => {
    expect([await send({ type, attributes }, { authorization: "" }), published]).toEqual([{ status: 401 }, []]);
  });

  test("keeps the caller's id, and otherwise makes each request a new event", async () => {
    expect(await send({ id: "d-1", type, attributes })).toEqual({ status: 202, event_id: "d-1", type });
    expect((await send({ type, attributes })).event_id).not.toBe((await send({ type, attributes })).event_id);
  });

  test("takes a CloudEvent as the same event in each mode", async () => {
    const structured = { "content-type": "application/cloudevents+json; charset=utf-8" };
    const binary = Object.fromEntries(Object.entries(cloudEvent).map(([key, text]) => [`ce-${key}`, encodeURI(text)]));
    await send({ ...cloudEvent, data: attributes, traceparent: "ignored" }, structured);
    await send({ ...cloudEvent, data_base64: btoa(JSON.stringify(attributes)) }, structured);
    await send(attributes, binary);
    expect(published[0]).toMatchObject({ publisher: "deployer", timestamp: "2027-01-04T09:00:00Z", attributes });
    expect(published).toEqual(Array(3).fill(published[0]));
  });

  test("tells apart the ids of two CloudEvent sources", async () => {
    for (const source of ["/a", "/b", "deployer"]) await send({ ...cloudEvent, source, data: attributes });
    expect(new Set(published.map(({ id }) => id)).size).toBe(3);
    expect(published[2].id).toBe("1");
  });

  test.each([
    [{ type: "gitea.push", publisher: "gitea/webhook", attributes: {} }, 403],
    [{ ...cloudEvent, type: "github.push", source: "github/webhook" }, 403],
    [{ type, publisher: "activity-core", attributes }, 403],
    [{ type: "nothing" }, 422],
    [{ ...cloudEvent, data: "text" }, 422],
    [{ ...cloudEvent, id: undefined, data: attributes }, 400],
    [{ ...cloudEvent, specversion: "0.3" }, 400],
    [[{ type, attributes }], 400],
  ])("answers %j with %i", async (body, status) => {
    expect([await send(body), published]).toMatchObject([{ status, error: expect.any(String) }, []]);
  });
});

import Fastify from "fastify";
import { expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { diagnose } from "../../../src/event-sources/poll/reader.ts";
import { readSourcesOf } from "../../../src/event-sources/registry.ts";
import { webhookRoutes } from "../../../src/ingest/webhooks.ts";
import { normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { rehearseEvent } from "../../../src/language/testing/rehearse.ts";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { startReceiver } from "../../support/actions.ts";
import { folderWith, settingsAt } from "../../support/definitions.ts";
import { polledTypes } from "../../support/polls.ts";

const poll = { url: "https://upstream.invalid/releases" };

test.each([
  [{ poll, identity: undefined }, 'add an "identity"'],
  [{ poll, subject: "item.name" }, "gives each identity once"],
  [{ poll: { ...poll, every: "500ms" } }, "from 1s"],
  [{ poll: { ...poll, parse: "rss" } }, "feed"],
  [{ poll: { every: "1m" } }, '"url" is required'],
  [{ poll: null }, "nothing follows"],
  [{ poll: { url: "{{ secrets.URL }}" } }, "no values for {{ }}"],
  [{ poll: { url: "https://me:word@upstream.invalid" } }, "connection"],
  [{ poll: { url: "https://up stream" } }, "no valid address"],
  [{ poll: { connection: "crm", path: "../admin" } }, "could leave"],
  [{ poll, source: "github" }, "a forge's name"],
])("check refuses %j", (keys, message) => {
  expect(polledTypes(keys).problems).toEqual([expect.stringContaining(message)]);
});

test("each address of a source has a reader of its own, whose name does not show it", () => {
  const { eventTypes } = polledTypes(
    { poll },
    { poll: { ...poll, every: "1s" } },
    { poll: { url: `${poll.url}?key=1` } },
  );
  const id = expect.stringMatching(/^poll upstream \w{8}$/);
  expect(readSourcesOf(eventTypes)).toMatchObject([
    { id, mappings: [{}, {}] },
    { id, mappings: [{}] },
  ]);
});

test("no webhook can pass for a poll's reply, even where its source has a secret", async () => {
  const { eventTypes } = polledTypes({ poll }, { poll, source: "both" }, { source: "both" });
  const published = [];
  const variables = { WEBHOOK_SECRET_UPSTREAM: "word", WEBHOOK_SECRET_BOTH: "word" };
  const publish = async ({ type }) => published.push(type);
  const app = Fastify().register(webhookRoutes({ eventTypes: () => eventTypes, variables, publish }));
  const post = (source) =>
    app.inject({
      method: "POST",
      url: `/webhooks/${source}`,
      headers: { authorization: "Bearer word" },
      body: [{ id: 1, name: "a" }],
    });
  const refused = await post("upstream");
  expect([refused.statusCode, refused.json().error]).toEqual([404, expect.stringContaining("takes no webhook")]);
  expect([(await post("both")).statusCode, published]).toEqual([202, ["polled.2"]]);
});

test("doctor maps every item of the reply, and follows no redirect to a host that is not allowed", async () => {
  const server = await startReceiver();
  onTestFinished(server.close);
  const [source] = readSourcesOf(polledTypes({ poll: { url: server.url } }).eventTypes);
  const after = (answer) => {
    server.answer = () => answer;
    return diagnose(source, loadSettings({}, folderWith({})));
  };
  expect(await after({ body: [{ id: 1, name: "a" }] })).toMatchObject([{ status: "ok" }]);
  expect(await after({ body: [{ id: 1 }] })).toMatchObject([
    { status: "warning", message: expect.stringContaining("item 1: name") },
  ]);
  const location = server.url.replace("127.0.0.1", "localhost");
  await expect(after({ status: 302, headers: { location } })).rejects.toThrow("HTTP_ALLOWED_HOSTS");
});

test("a saved reply is mapped as a live one: item by item, and each identity once", () => {
  const body = JSON.stringify([{ id: 1, name: "a" }, { id: 2 }, { id: 1, name: "a" }, { id: 3, name: "c" }]);
  expect(normaliseDelivery({ source: "upstream", headers: {}, body }, polledTypes({ poll }).eventTypes)).toMatchObject({
    envelopes: [{ attributes: { name: "a" } }, { attributes: { name: "c" } }],
    failures: [expect.stringContaining("item 2: name")],
  });
});

test("the example opens an issue from a saved reply", async () => {
  const { catalogue, problems } = readWorkspace(settingsAt(process.cwd()), ["examples/upstream-release.md"]);
  const body = `<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>tag:github.com,2008:Repository/1/v2.12.0</id>
    <updated>2027-01-04T09:00:00Z</updated><title>Release v2.12.0</title>
    <link rel="alternate" type="text/html" href="https://github.com/nats-io/nats-server/releases/tag/v2.12.0"/>
    <content type="html">&lt;h2&gt;Fixed&lt;/h2&gt;&lt;ul&gt;&lt;li&gt;A crash&lt;/li&gt;&lt;/ul&gt;</content></entry></feed>`;
  const { envelopes } = normaliseDelivery({ source: "upstream", headers: {}, body }, catalogue.eventTypes);
  expect([problems, envelopes]).toMatchObject([[], [{ timestamp: "2027-01-04T09:00:00Z" }]]);
  const { tasks } = await rehearseEvent(catalogue, envelopes[0], {});
  expect(tasks).toMatchObject([
    {
      title: "Upgrade nats-server: Release v2.12.0",
      body: expect.stringMatching(/tag\/v2.12.0\n\nFixed\n\n- A crash/),
    },
  ]);
});

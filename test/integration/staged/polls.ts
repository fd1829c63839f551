/** Polls, turn by turn. What they find is read from the outbox. */
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { openReader } from "../../../src/event-sources/poll/reader.ts";
import { readSourcesOf } from "../../../src/event-sources/registry.ts";
import { resendParked } from "../../../src/routing/parked.ts";
import { takeFromOutbox } from "../../../src/routing/router.ts";
import { startReceiver, unique } from "../../support/actions.ts";
import { polledTypes } from "../../support/polls.ts";
import { createStage } from "../../support/stage.ts";

const [stage, server] = await Promise.all([createStage({ "activity-definitions/README.md": "" }), startReceiver()]);
afterAll(() => Promise.all([stage.remove(), server.close()]));
const { db } = stage;

let source: string;
beforeEach(() => {
  server.reset();
  source = `s${unique()}`;
});

const release = (id, more = {}) => ({ id, name: `v${id}`, ...more });
const releases = (...ids) => ids.map((id) => release(id));

const typesOf = (mappings: object[]) =>
  polledTypes(...mappings.map((keys) => ({ source, poll: { url: server.url, every: "1m" }, ...keys })));

/** A reader as it is after a start. Each argument gives the keys of one event type's mapping. */
function start(mappings: object[] = [{}], variables = {}, queries = db) {
  const { eventTypes, problems } = typesOf(mappings);
  expect(problems).toEqual([]);
  const [only, ...others] = readSourcesOf(eventTypes);
  expect(others).toEqual([]);
  const reader = openReader(only, { db: queries, settings: loadSettings(variables, stage.root), onOutbox() {} });
  const turn = (stopping = new AbortController().signal) => reader.turn(stopping);
  /** Gives the names in the events. */
  async function poll(body: unknown) {
    server.answer = () => ({ body });
    poll.trouble = (await turn()).trouble;
    return taken();
  }
  return Object.assign(poll, { turn, trouble: undefined });
}

const taken = async () => (await takeFromOutbox(db)).map(({ envelope }) => envelope.attributes.name);

test("only an identity that was never seen is an event, through a restart and a return to the list", async () => {
  const poll = start();
  expect(await poll(releases(2, 1))).toEqual([]);
  expect(await poll(releases(3, 3, 2))).toEqual(["v3"]);
  expect(await poll([])).toEqual([]);
  expect(await start()([release(4), release(3, { name: "edited" }), release(1)])).toEqual(["v4"]);
});

test("a first poll that is empty counts, and one that fails does not", async () => {
  const poll = start([{ for_each: "payload.items" }]);
  await expect(poll("<html>")).rejects.toThrow("not valid JSON");
  await poll({ message: "Try later" });
  expect(poll.trouble).toContain("for_each");
  expect(await poll({ items: releases(1) })).toEqual([]);
  await poll({ message: "Try later" });
  expect(await poll({ items: releases(1, 2) })).toEqual(["v2"]);

  source += "-empty";
  await start()([]);
  expect(await start()(releases(1))).toEqual(["v1"]);
});

test("events are oldest first, by their time or else by the end at which the list has grown", async () => {
  const poll = start([{ timestamp: "default(item.at, null)" }]);
  await poll(releases(1));
  expect(await poll(releases(3, 2, 1))).toEqual(["v2", "v3"]);
  expect(await poll(releases(3, 4, 5))).toEqual(["v4", "v5"]);
  expect(await poll([7, 8, 6].map((id) => release(id, { at: `2027-01-0${id}T00:00:00Z` })))).toEqual([
    "v6",
    "v7",
    "v8",
  ]);
});

test.each([
  ["the address", { poll: { url: `${server.url}/other` } }, []],
  ["identity", { identity: "item.name" }, ["v2"]],
  ["when", { when: "item.id > 0" }, ["v2"]],
  ["an attribute", { attributes: { name: "item.name + '!'" } }, ["v2!"]],
  ["every", { poll: { url: server.url, every: "1h" } }, ["v2"]],
])("after a change of %s, nothing old is an event", async (_what, change, names) => {
  await start()(releases(1));
  const poll = start([change]);
  expect(await poll(releases(1, 2))).toEqual(names);
  expect(await poll(releases(1, 2, 3))).toHaveLength(1);
});

test.each([[{ when: "item.id > 1" }], [{ for_each: "payload.filter(one, one.id > 1)" }]])(
  "without %j, what it has left out is no event, and what has come meanwhile is",
  async (narrow) => {
    await start([narrow])(releases(1, 2));
    expect(await start()(releases(1, 2, 3))).toEqual(["v3"]);
  },
);

test("when the reply changes its form, the poll starts over only if it knows none of the items", async () => {
  const poll = start();
  await poll(releases(1));
  await poll({ items: releases(1, 2) });
  expect(await start([{ for_each: "payload.items" }])({ items: releases(1, 2, 3) })).toEqual(["v2", "v3"]);
  const renamed = start([{ for_each: "payload.items", identity: "item.key" }]);
  const keyed = (...ids) => ({ items: ids.map((id) => release(id, { key: `k${id}` })) });
  expect(await renamed(keyed(1, 2, 3))).toEqual([]);
  expect(await renamed(keyed(3, 4))).toEqual(["v4"]);
});

test("a connection starts over at another server, and not with another secret", async () => {
  const at = (url) => start([{ poll: { connection: "crm", path: "all" } }], { CONNECTION_CRM_URL: url });
  await at(`${server.url}?token=the-first-one`)(releases(1));
  expect(await at(`${server.url}?token=the-second-one`)(releases(1, 2))).toEqual(["v2"]);
  expect(await at(`${server.url}/live?token=the-second-one`)(releases(7, 8))).toEqual([]);
});

test("event types share a request, and one that is added starts with what it finds", async () => {
  const drafts = { when: "has(item.draft)", attributes: { name: "'draft ' + item.name" } };
  const published = { when: "!has(item.draft)" };
  await start([published])(releases(1));
  const poll = start([published, drafts]);
  expect(await poll([release(1), release(2), release(3, { draft: true })])).toEqual(["v2"]);
  expect(await poll([release(3), release(4, { draft: true })])).toEqual(["v3", "draft v4"]);
  expect(server.requests).toHaveLength(3);
});

test("an item that cannot be mapped holds up no other, and gives its event once the mapping is mended", async () => {
  const poll = start();
  await poll([{ id: 1 }]);
  expect(poll.trouble).toBeUndefined();
  const reply = [{ id: 1 }, { id: 2 }, { name: "no id" }, release(4)];
  expect(await poll(reply)).toEqual(["v4"]);
  const restarted = start();
  await restarted(reply);
  expect(restarted.trouble).toMatch(/^The mapping of polled.0 failed for item 3: identity.*\(and 1 more\)$/);
  const mended = start([{ attributes: { name: "default(item.name, 'unnamed')" } }]);
  expect(await mended(reply)).toEqual(["unnamed"]);
  await mended(releases(4));
  expect(mended.trouble).toBeUndefined();
});

test("an item that cannot be mapped is parked once, until it gives its event or is retried", async () => {
  await db.parkedMessage.deleteMany();
  const mapping = { for_each: "payload.items", when: "item.ok", attributes: { name: "payload.app + item.name" } };
  const reply = (...items) => ({ app: "app ", items });
  const poll = start([mapping]);
  await poll(reply({ name: "old" }));
  await poll(reply({ name: "old" }, release(1), release(2), { name: "new" }));
  await poll(reply(release(2), { name: "new" }));
  const parked = () => db.parkedMessage.findMany();
  const items = async () => (await parked()).map(({ payload }) => JSON.parse(payload).item.name);
  expect((await items()).sort()).toEqual(["new", "v1", "v2"]);

  const mended = { ...mapping, when: "default(item.ok, true)" };
  expect(await start([mended])(reply(release(2)))).toEqual(["app v2"]);
  expect((await items()).sort()).toEqual(["new", "v1"]);
  const first = (await parked()).find(({ payload }) => payload.includes("v1"));
  await resendParked(db, first, typesOf([mended]).eventTypes);
  expect(await taken()).toEqual(["app v1"]);
  expect(await start([mended])(reply(release(1), release(2)))).toEqual([]);
});

test("requests are conditional, also after a restart, and an unchanged reply costs no query", async () => {
  const headers = { etag: 'W/"1"', "last-modified": "Mon, 06 Jan 2020 09:00:00 GMT" };
  server.answer = (request) => (request.headers["if-none-match"] ? { status: 304 } : { headers, body: releases(1) });
  await start().turn();
  const used = vi.fn((target, name) => target[name]);
  const poll = start([{}], {}, new Proxy(db, { get: used }));
  await poll.turn();
  expect(server.requests[1].headers).toMatchObject({
    "if-none-match": headers.etag,
    "if-modified-since": headers["last-modified"],
  });
  used.mockClear();
  expect((await poll.turn()).pauseMs).toBeGreaterThan(50_000);
  await poll(releases(1));
  expect(used).not.toHaveBeenCalled();
});

test("a Retry-After outlasts a restart", async () => {
  server.answer = () => ({ status: 429, headers: { "retry-after": "3600" } });
  await expect(start().turn()).rejects.toMatchObject({ retryAfterMs: 3_600_000 });
  const { pauseMs, trouble } = await start().turn();
  expect([Math.round(pauseMs / 60_000), trouble, server.requests.length]).toEqual([
    60,
    expect.stringContaining("wait until"),
    1,
  ]);
});

test("a reply whose events cannot be stored is not taken for seen", async () => {
  const poll = start();
  await poll([]);
  await db.$executeRaw`ALTER TABLE polls ADD CONSTRAINT refusing CHECK (trouble IS NULL) NOT VALID`;
  await expect(poll([release(1), {}])).rejects.toThrow("refusing");
  expect(await taken()).toEqual([]);
  await db.$executeRaw`ALTER TABLE polls DROP CONSTRAINT refusing`;
  expect(await poll([release(1), {}])).toEqual(["v1"]);
});

test("readers that poll at once give each event once", async () => {
  await start()([]);
  server.answer = () => ({ body: releases(1, 2) });
  await Promise.all([start(), start(), start()].map(({ turn }) => turn()));
  expect(await taken()).toEqual(["v1", "v2"]);
});

test("a request that hangs does not hold up a stop", async () => {
  const stopping = new AbortController();
  server.answer = () => new Promise(() => stopping.abort());
  await expect(start([{ poll: { url: server.url, timeout: "60s" } }]).turn(stopping.signal)).rejects.toThrow();
});

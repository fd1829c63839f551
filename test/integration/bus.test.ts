import { randomUUID } from "node:crypto";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DiscardPolicy, jetstreamManager } from "@nats-io/jetstream";
import { headers } from "@nats-io/transport-node";
import getPort from "get-port";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { connectBus } from "../../src/ingest/bus/bus.ts";
import { connectNats } from "../../src/ingest/bus/connection.ts";
import { openObjects, POINTER_HEADER, putObject, removeOrphans } from "../../src/ingest/bus/large-envelopes.ts";
import { checkedEnvelope } from "../../src/ingest/bus/message.ts";
import { STREAM, SUBJECT } from "../../src/ingest/bus/stream.ts";
import { share } from "../../src/local-servers/lifecycle/share.ts";
import { natsServer } from "../../src/local-servers/nats.ts";
import { checkNats } from "../../src/operations/doctor/servers.ts";
import { createLogger } from "../../src/telemetry/log.ts";
import type { Server } from "../../src/trackers/http/exchange.ts";
import { builtInTypes } from "../support/deliveries.ts";
import { managedSettings } from "../support/managed-settings.ts";
import { startNats } from "../support/servers.ts";

const log = createLogger({ LOG_LEVEL: "silent" });
let nats;
let connection;
let manager;
let buses = [];

beforeAll(async () => {
  nats = await startNats();
  connection = await connectNats({ NATS_URL: nats.url });
  manager = await jetstreamManager(connection);
});
afterEach(async () => {
  vi.useRealTimers();
  await Promise.all(buses.map((bus) => bus.close()));
  buses = [];
  for await (const name of manager.streams.names()) await manager.streams.delete(name);
});
afterAll(async () => {
  await connection.close();
  await nats.remove();
});

async function open(NATS_URL = nats.url) {
  buses.push(await connectBus({ NATS_URL }, log));
  return buses.at(-1);
}

/** Consumes into a list. `check` sees each batch first, and may throw. */
function collect(bus, check = (_batch) => {}) {
  const messages = [];
  bus.consume(async (batch) => {
    await check(batch);
    messages.push(...batch);
  });
  return messages;
}

const envelope = (id, text = "") => ({ id: String(id), type: "a", publisher: "test", attributes: { text } });
const numbers = (count) => Array.from({ length: count }, (_, index) => String(index));
const publishAll = (bus, ids) => Promise.all(ids.map((id) => bus.publish(envelope(id))));
const idsOf = (messages) => messages.map(({ value }) => value.id);
const drained = (bus) => expect.poll(() => bus.backlog()).toBe(0);

test("a backlog is handed over in order, in bounded batches", async () => {
  const bus = await open();
  await publishAll(bus, numbers(2000));
  expect(await bus.backlog()).toBe(2000);
  const sizes = [];
  const messages = collect(bus, (batch) => sizes.push(batch.length));
  await drained(bus);
  expect(idsOf(messages)).toEqual(numbers(2000));
  expect(Math.max(...sizes)).toBeGreaterThan(1);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(250);
});

test("while the handler fails, little is held, nothing is acknowledged and the order is kept", async () => {
  const bus = await open();
  await publishAll(bus, numbers(1500));
  let calls = 0;
  let down = true;
  const messages = collect(bus, () => {
    calls++;
    if (down) throw new Error("Postgres is down");
  });
  await expect.poll(() => calls).toBeGreaterThanOrEqual(3);
  expect(await bus.backlog()).toBe(1500);
  expect((await manager.consumers.info(STREAM, "router")).num_ack_pending).toBeLessThanOrEqual(500);
  down = false;
  await drained(bus);
  expect(idsOf(messages)).toEqual(numbers(1500));
});

test("a message that the handler always fails on stays in the stream, and blocks nothing", async () => {
  const bus = await open();
  await publishAll(bus, ["poison", "1", "2"]);
  const messages = collect(bus, (batch) => {
    if (idsOf(batch).includes("poison")) throw new Error("a bug");
  });
  await expect.poll(() => bus.backlog()).toBe(1);
  await bus.publish(envelope("3"));
  await expect.poll(() => idsOf(messages)).toEqual(["1", "2", "3"]);
});

test("two routers share the work, and each event goes to one", async () => {
  const [one, two] = [await open(), await open()];
  const seen = [collect(one), collect(two)];
  await expect.poll(async () => (await manager.consumers.info(STREAM, "router")).num_waiting).toBe(2);
  await publishAll(one, numbers(1000));
  await drained(one);
  expect(idsOf(seen.flat()).sort()).toEqual(numbers(1000).sort());
  expect(seen.map((messages) => messages.length)).not.toContain(0);
});

test("a router that stops gives back what it holds, under the same id", async () => {
  const [one, two] = [await open(), await open()];
  await one.publish(envelope("a"));
  let offered;
  collect(one, ([message]) => {
    offered = message;
    throw new Error("not now");
  });
  await expect.poll(() => offered).toBeDefined();
  await one.close();
  const messages = collect(two);
  await drained(two);
  expect(messages).toEqual([offered]);
});

test("other services may publish, and a bad message reaches the handler with its cause", async () => {
  const bus = await open();
  const messages = collect(bus);
  const attributes = { repo_full_name: "a/b", owner: "a", private: false, sender: "x\0", tag: "v1" };
  for (const text of [
    "not\0json",
    "",
    '{"type": "nothing"}',
    JSON.stringify({ type: "gitea.tag.created", attributes }),
  ]) {
    await manager.jetstream().publish(SUBJECT, text);
  }
  await drained(bus);
  expect(messages[0]).toMatchObject({ sequence: 1, text: "not\ufffdjson" });
  expect(messages.map((message) => checkedEnvelope(message, builtInTypes))).toMatchObject([
    { reason: expect.stringContaining("not JSON") },
    { reason: expect.stringContaining("not JSON") },
    { reason: expect.stringContaining("no event type") },
    { envelope: { id: messages[3].id, attributes: { sender: "x\ufffd" } } },
  ]);
});

test("an envelope of 25 MiB passes in its place, and its object is removed", async () => {
  const bus = await open();
  const text = "é".repeat(12.5 * 1024 * 1024);
  for (const event of [envelope("before"), envelope("large", text), envelope("after")]) await bus.publish(event);
  const messages = collect(bus);
  await drained(bus);
  expect(idsOf(messages)).toEqual(["before", "large", "after"]);
  expect(messages[1].value.attributes.text === text).toBe(true);
  const objects = await openObjects(manager, 1);
  await expect.poll(async () => (await objects.status()).size).toBeLessThan(1000);
});

test("a pointer to nothing is a bad message, and a repeated one is dropped", async () => {
  const bus = await open();
  const pointer = await putObject(await openObjects(manager, 1), Buffer.from('{"id": "real"}'));
  const forged = [">", randomUUID()].map((name) => {
    const forgery = headers();
    forgery.set(POINTER_HEADER, name);
    return forgery;
  });
  for (const each of [...forged, pointer, pointer]) await manager.jetstream().publish(SUBJECT, "{}", { headers: each });
  const messages = collect(bus);
  await drained(bus);
  const bad = { error: expect.stringContaining("object store") };
  expect(messages).toMatchObject([bad, bad, { value: { id: "real" } }]);
});

test("an old object is removed only when no message can point to it", async () => {
  const bus = await open();
  const objects = await openObjects(manager, 1);
  await bus.publish(envelope("large", "x".repeat(2 * 1024 * 1024)));
  vi.setSystemTime(Date.now() + 2 * 60 * 60 * 1000);
  await removeOrphans(manager, objects);
  expect(await objects.list()).toHaveLength(1);
  await manager.streams.purge(STREAM);
  await removeOrphans(manager, objects);
  expect(await objects.list()).toEqual([]);
});

test("a full stream refuses and never evicts, even one that was set to", async () => {
  await open();
  await manager.streams.update(STREAM, { max_msgs: 2, discard: DiscardPolicy.Old });
  const bus = await open();
  await publishAll(bus, ["1", "2"]);
  await expect(bus.publish(envelope("3"))).rejects.toThrow("maximum messages exceeded");
  const messages = collect(bus);
  await drained(bus);
  await bus.publish(envelope("4"));
  await expect.poll(() => idsOf(messages)).toEqual(["1", "2", "4"]);
});

test("a listener's reply does not pass for the stream's", async () => {
  const bus = await open();
  const listener = connection.subscribe(SUBJECT, { callback: (_error, message) => message.respond("{}") });
  await manager.streams.delete(STREAM);
  await expect(bus.publish(envelope("1"))).rejects.toThrow("did not acknowledge");
  listener.unsubscribe();
});

test("a deleted stream is made again", async () => {
  const bus = await open();
  const messages = collect(bus);
  await manager.streams.delete(STREAM);
  await expect.poll(() => bus.publish(envelope("1"))).toBeUndefined();
  await expect.poll(() => idsOf(messages)).toEqual(["1"]);
});

test("while NATS is away publishing fails, and afterwards everything goes on", async () => {
  const [receiver, router] = [await open(), await open()];
  let down = true;
  const messages = collect(router, () => {
    if (down) throw new Error("not yet");
  });
  await receiver.publish(envelope("before"));
  await nats.stop();
  await expect.poll(() => receiver.ready()).toBe(false);
  await expect(receiver.publish(envelope("lost"))).rejects.toThrow("not connected");
  await nats.start();
  down = false;
  await expect.poll(() => receiver.ready()).toBe(true);
  await receiver.publish(envelope("after"));
  await drained(receiver);
  expect(new Set(idsOf(messages))).toEqual(new Set(["before", "after"]));
});

test("acknowledged messages that a crash of NATS brings back are no backlog", async () => {
  const own = await startNats();
  onTestFinished(own.remove);
  const stored = join(own.folder, "nats/storage/jetstream/$G/streams", STREAM, "msgs");
  const saved = join(own.folder, "saved");
  async function between(use, whileStopped) {
    const bus = await connectBus({ NATS_URL: own.url }, log);
    await use(bus);
    await bus.close();
    await own.stop();
    whileStopped();
    await own.start();
  }
  await between(
    (bus) => publishAll(bus, numbers(3)),
    () => cpSync(stored, saved, { recursive: true }),
  );
  await between(
    (bus) => collect(bus) && drained(bus),
    () => {
      rmSync(stored, { recursive: true });
      cpSync(saved, stored, { recursive: true });
    },
  );

  const bus = await open(own.url);
  await bus.publish(envelope("new"));
  const messages = collect(bus);
  await drained(bus);
  expect(idsOf(messages)).toContain("new");
  expect(await bus.oldestUnrouted()).toBeNull();
});

test("an event that awaits its acknowledgement fails when the connection is lost", async () => {
  const bus = await open();
  // There is no stream, and a silent listener keeps NATS from saying so.
  const listener = connection.subscribe(SUBJECT);
  await manager.streams.delete(STREAM);
  // With no time-out, only the lost connection can end the wait.
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  const failure = bus.publish(envelope("1")).catch((error) => error.message);
  vi.useRealTimers();
  await nats.stop();
  expect(await failure).toBe("the connection to NATS was lost");
  listener.unsubscribe();
  await nats.start();
  await expect.poll(() => connection.flush()).toBeUndefined();
});

test("NATS_URL may list servers, and a wrong password is named without being shown", async () => {
  expect((await open(`${nats.url}, nats://${new URL(nats.url).host}`)).ready()).toBe(true);
  const wrong = Object.assign(new URL(nats.url), { username: "someone", password: "hunter2" });
  const error = await open(wrong.href).catch((cause) => cause);
  expect(error.message).toMatch(/^Cannot connect to NATS at .*Authorization/i);
  expect(error.message).not.toContain("hunter2");
});

/** A server of its own, whose configuration is the managed one's after `edit`. Gives its address. */
async function serverWith(edit: (configuration: string) => string) {
  const folder = mkdtempSync(join(tmpdir(), "activity-nats-"));
  const managed = natsServer(managedSettings(folder));
  const file = join(managed.home, "nats.conf");
  const prepare: Server["prepare"] = async (ports, report) => {
    const program = await managed.prepare(ports, report);
    writeFileSync(file, edit(readFileSync(file, "utf8")));
    return program;
  };
  const { ports, release } = await share({ ...managed, prepare }, console.error);
  onTestFinished(() => release().then(() => rmSync(folder, { recursive: true })));
  return managed.addressesAt(ports).natsUrl;
}

test("an account that takes only streams with a size limit gets one", async () => {
  const limits = "jetstream { max_bytes_required: true, max_file: 64MB }";
  const account = `accounts { ours { users: [$1], ${limits} } }`;
  const bus = await open(await serverWith((text) => text.replace(/authorization (.*)/, account)));
  await bus.publish(envelope("large", "x".repeat(2 * 1024 * 1024)));
  const messages = collect(bus);
  await drained(bus);
  expect(idsOf(messages)).toEqual(["large"]);
});

test("raising NATS_REPLICAS gives large envelopes more copies too", async () => {
  const ports = await Promise.all([getPort(), getPort(), getPort()]);
  const routes = ports.map((port) => `"nats://127.0.0.1:${port}"`).join();
  const [NATS_URL] = await Promise.all(
    ports.map((port) =>
      serverWith(
        (text) => `${text}server_name: n${port}\ncluster { name: c, listen: "127.0.0.1:${port}", routes: [${routes}] }`,
      ),
    ),
  );
  for (const NATS_REPLICAS of [1, 3]) {
    await expect.poll(() => connectBus({ NATS_URL, NATS_REPLICAS }, log).then((bus) => bus.close())).toBeUndefined();
  }
  const cluster = await connectNats({ NATS_URL });
  onTestFinished(() => cluster.close());
  const { streams } = await jetstreamManager(cluster);
  const copiesOf = async (name: string) => (await streams.info(name)).config.num_replicas;
  await expect.poll(() => Promise.all([STREAM, "OBJ_activity-large-events"].map(copiesOf))).toEqual([3, 3]);
});

test("doctor tells a NATS whose JetStream is off, as after a full disk, from one that is away", async () => {
  const url = await serverWith((text) => text.replace(/^jetstream.*/m, ""));
  const findings = await checkNats(managedSettings(tmpdir(), { NATS_URL: url }), url);
  expect(findings).toEqual([{ status: "failed", message: expect.stringContaining("full disk") }]);
});

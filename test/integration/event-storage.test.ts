/** A managed NATS that does not sync each event, which these tests claim of theirs whatever its version. */
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { createEventStorage } from "../../src/app/event-storage.ts";
import { type Bus, connectBus } from "../../src/ingest/bus/bus.ts";
import { createDatabase, type Database, migrate } from "../../src/store/database.ts";
import { requireWritable } from "../../src/store/writable.ts";
import { createLogger } from "../../src/telemetry/log.ts";
import { createMetrics } from "../../src/telemetry/metrics.ts";
import { freshDatabase, startNats } from "../support/servers.ts";

const log = createLogger({ LOG_LEVEL: "silent" });
const unsyncedFolder = mkdtempSync(join(tmpdir(), "activity-unsynced-"));
let nats: Awaited<ReturnType<typeof startNats>>;
const onOutbox = vi.fn();
let url: string;
let db: Database;
let bus: Bus;
let storage: ReturnType<typeof createEventStorage>;

beforeAll(async () => {
  [nats, url] = await Promise.all([startNats(), freshDatabase()]);
  db = createDatabase(url);
  [bus] = await Promise.all([connectBus({ NATS_URL: nats.url }, log), migrate(db, url)]);
});
beforeEach(async () => {
  await db.outboxEvent.deleteMany();
  storage = createEventStorage({
    db,
    bus,
    log,
    metrics: createMetrics(),
    migrateOnce: async () => {},
    onOutbox,
    unsyncedFolder,
  });
});
afterAll(async () => {
  await Promise.all([bus.close(), db.$disconnect()]);
  await nats.remove();
  rmSync(unsyncedFolder, { recursive: true });
});

const publish = (id: string) => storage.publish({ id } as any);
const inOutbox = async () =>
  (await db.outboxEvent.findMany({ orderBy: { seq: "asc" } })).map(({ envelope }: any) => envelope.id);

async function emptyNats() {
  const ids: string[] = [];
  const consumer = bus.consume(async (batch) => void ids.push(...batch.map(({ value }: any) => value.id)));
  await expect.poll(() => bus.backlog()).toBe(0);
  await consumer.stop();
  return ids;
}

test("events go to Postgres in their order, and the router is woken", async () => {
  const ids = Array.from({ length: 1200 }, (_, index) => String(index));
  await Promise.all(ids.map(publish));
  expect([await inOutbox(), await bus.backlog()]).toEqual([ids, 0]);
  expect(onOutbox).toHaveBeenCalled();
});

test("while Postgres hangs they go to NATS, and later ones do not overtake them", async () => {
  await db.$transaction(async (tx) => {
    await tx.$executeRaw`LOCK TABLE event_outbox`;
    await publish("first");
  });
  await publish("second");
  expect(await emptyNats()).toEqual(["first", "second"]);
  await publish("third");
  // The write that hung has ended too, and the router takes it for a repeat.
  await expect.poll(inOutbox).toEqual(["first", "third"]);
});

test("an event that Postgres refuses is not accepted unless NATS's files can be synced", async () => {
  await db.$executeRaw`ALTER TABLE event_outbox ADD CONSTRAINT refuse CHECK (false)`;
  onTestFinished(async () => void (await db.$executeRaw`ALTER TABLE event_outbox DROP CONSTRAINT refuse`));
  symlinkSync("/dev/null", join(unsyncedFolder, "cannot-be-synced"));
  await expect(publish("refused")).rejects.toThrow("neither NATS nor Postgres took it; Postgres refuses to write");
  expect(() => storage.requireNoRefusal("postgres")).toThrow("23514");
});

test("a Postgres that only reads is not taken for a working one", async () => {
  await requireWritable(db);
  const standby = createDatabase(`${url}?options=${encodeURIComponent("-c default_transaction_read_only=on")}`);
  onTestFinished(() => standby.$disconnect());
  await expect(requireWritable(standby)).rejects.toThrow("Postgres is read-only");
});

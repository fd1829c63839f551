/** Table sources without a service: the test takes the reader's turns, and looks at what reaches our outbox. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { readSourcesOf } from "../../../src/event-sources/registry.ts";
import { startReaders } from "../../../src/event-sources/supervisor.ts";
import { table } from "../../../src/event-sources/table/kind.ts";
import { diagnose, leftovers, openReader } from "../../../src/event-sources/table/reader.ts";
import { connectionTo } from "../../../src/operations/connect-source.ts";
import { decideParked, listParked } from "../../../src/operations/events.ts";
import { overview } from "../../../src/operations/overview.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { measureLag } from "../../../src/routing/lag.ts";
import { startPgBouncer } from "../../support/postgres-programs.ts";
import { query } from "../../support/servers.ts";
import { createStage } from "../../support/stage.ts";
import { changeType, PASSWORD, userDatabase } from "../../support/user-database.ts";

const CUSTOMERS = `
  CREATE TABLE customers (id int PRIMARY KEY, plan text, seats int, card text);
  GRANT SELECT, INSERT, UPDATE, DELETE ON customers TO APP`;
const LISTED = "table: public.customers\ncolumns: [id, plan]";
const OUTBOX = "activity_core.activity_core_crm_outbox";
const stopping = new AbortController().signal;

/** `types` has the mapping's keys for each event type. */
async function sourceWith(setup: string, types: Record<string, string> = { changed: LISTED }) {
  const theirs = await userDatabase(setup);
  const files = Object.entries(types).map(([type, keys]) => [`event-types/${type}.md`, changeType(type, keys)]);
  const stage = await createStage(Object.fromEntries(files));
  onTestFinished(() => Promise.all([stage.remove(), theirs.close()]).then(() => {}));
  const { db, store, root } = stage;
  const settingsFor = (url: string) => loadSettings({ SOURCE_DATABASE_URL_CRM: url }, root);
  const settings = settingsFor(theirs.url);
  const parts = { ...store, settings, log: stage.services.log, onOutbox() {} };
  const source = async (): Promise<any> => readSourcesOf((await store.catalogues.latest()).eventTypes)[0];
  const connection = (remove: boolean, url: string) =>
    connectionTo(table, { name: "crm", remove, waitMs: 20_000 }, settingsFor(url));

  async function takeEvents(): Promise<any[]> {
    const rows = await db.$queryRaw<any[]>`
      WITH taken AS (DELETE FROM event_outbox RETURNING *) SELECT envelope FROM taken ORDER BY seq`;
    return rows.map(({ envelope }) => envelope);
  }

  async function readEvents(url = theirs.url) {
    const reader = openReader(await source(), { ...parts, settings: settingsFor(url) });
    try {
      while ((await reader.turn(stopping)).pauseMs === 0);
    } finally {
      await reader.close?.();
    }
    return takeEvents();
  }

  return {
    ...{ ...theirs, db, store, parts, takeEvents, readEvents },
    read: async (url?: string) => (await readEvents(url)).map(({ attributes }) => attributes),
    connect: async ({ remove = false, url = theirs.url } = {}) => (await connection(remove, url)).run(db),
    print: async ({ remove = false, url = theirs.url } = {}) => (await connection(remove, url)).script(),
    doctor: async (url = theirs.url) =>
      (await diagnose(await source(), settingsFor(url), db)).map(({ status, message }) => `${status} ${message}`),
    async rewrite(type: string, text: string) {
      writeFileSync(join(root, `event-types/${type}.md`), text);
      expect((await syncFiles(store, settings, { what: "everything" })).problems).toEqual([]);
    },
  };
}

async function connected(...args: Parameters<typeof sourceWith>) {
  const source = await sourceWith(...args);
  expect((await source.connect()).filter(({ status }) => status !== "ok")).toEqual([]);
  return source;
}

test("more columns can be listed than a function of Postgres has arguments", async () => {
  const names = Array.from({ length: 120 }, (_, index) => `c${index}`);
  const setup = `CREATE TABLE wide (${names.map((name, index) => `${name} int DEFAULT ${index}`)}, unlisted int)`;
  const { sql, read } = await connected(setup, { changed: `table: wide\ncolumns: [${names}]` });
  await sql("INSERT INTO wide DEFAULT VALUES");
  const row = Object.fromEntries(names.map((name, index) => [name, index]));
  expect(await read()).toEqual([{ operation: "insert", old: null, new: row }]);
});

test("committed changes of listed columns are events, in whatever order their transactions commit", async () => {
  const { session, app, sql, read, readEvents } = await connected(CUSTOMERS);
  const [slow, quick] = [await session(app), await session(app)];
  await slow("BEGIN; INSERT INTO customers VALUES (1, 'free', 1, '4242')");
  await quick("INSERT INTO customers VALUES (2, 'free', 1, '4242')");
  expect(JSON.stringify(await sql(`TABLE ${OUTBOX}`))).not.toContain("card");
  expect(await read()).toEqual([{ operation: "insert", old: null, new: { id: 2, plan: "free" } }]);

  await quick("UPDATE customers SET seats = 9, plan = plan; BEGIN; DELETE FROM customers WHERE false; COMMIT");
  await quick("BEGIN; DELETE FROM customers; ROLLBACK");
  expect(await sql(`TABLE ${OUTBOX}`)).toEqual([]);
  await slow(`SAVEPOINT a; UPDATE customers SET plan = 'never' WHERE id = 1; ROLLBACK TO a;
      UPDATE customers SET plan = 'team' WHERE id = 1; DELETE FROM customers WHERE id = 1; COMMIT`);
  await sql(`CREATE TABLE backup AS TABLE ${OUTBOX}`);
  const events = await readEvents();
  expect(events.map(({ attributes }) => attributes)).toEqual([
    { operation: "insert", old: null, new: { id: 1, plan: "free" } },
    { operation: "update", old: { id: 1, plan: "free" }, new: { id: 1, plan: "team" } },
    { operation: "delete", old: { id: 1, plan: "team" }, new: null },
  ]);

  // A restored change has its old id, and the same change made anew has another.
  await sql(`INSERT INTO ${OUTBOX} TABLE backup`);
  expect(await readEvents()).toEqual(events);
  await sql("INSERT INTO customers VALUES (1, 'free')");
  expect(events.map(({ id }) => id)).not.toContain((await readEvents())[0].id);
});

test("a row's changes stay in order when the clock is set back, after a move to another server, and without a log position", async () => {
  const { sql, read, adminUrl } = await connected(CUSTOMERS);
  const plans = async () => (await read()).map((change) => change.new.plan);
  const change = (plan) => sql(`UPDATE customers SET plan = '${plan}'`);
  await sql(`INSERT INTO customers VALUES (1, 'a'); UPDATE ${OUTBOX} SET changed_at = changed_at + interval '1 hour'`);
  await change("b");
  expect(await plans()).toEqual(["a", "b"]);

  await change("c");
  await sql(`UPDATE ${OUTBOX} SET lsn = 'FFFF/0'`);
  await change("d");
  expect(await plans()).toEqual(["c", "d"]);

  await query(adminUrl, "REVOKE EXECUTE ON FUNCTION pg_current_wal_insert_lsn() FROM PUBLIC");
  await sql("DISCARD PLANS");
  await change("e");
  await change("f");
  expect(await sql(`SELECT DISTINCT lsn FROM ${OUTBOX}`)).toEqual([{ lsn: "0/0" }]);
  expect(await plans()).toEqual(["e", "f"]);
});

test("values keep their digits and one spelling, whatever the writer's session says", async () => {
  const { session, read } = await connected(
    `CREATE TABLE customers (id bigint, price numeric(40, 2), whole numeric, ratio float8, at timestamptz, span interval,
         bytes bytea, data jsonb, prices numeric[], note text)`,
    { changed: "table: customers" },
  );
  const writer = await session();
  await writer(`SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = German; SET IntervalStyle = sql_standard;
      SET extra_float_digits = -10; SET bytea_output = escape; SET search_path = nowhere;
      INSERT INTO public.customers VALUES (9007199254740993, 12345678901234567890.10, 5, 0.1234567890123, '2027-01-04 09:00Z',
        '36 hours', 'a', '{"whole": 1.5, "long": 0.12345678901234567890123}', '{1.5}', '"whole": 1.50 \\ é')`);
  expect((await read())[0].new).toEqual({
    ...{ id: { $int: "9007199254740993" }, price: "12345678901234567890.10", whole: "5", ratio: 0.1234567890123 },
    ...{ at: "2027-01-04T09:00:00+00:00", span: "PT36H", bytes: "\\x61", prices: [1.5], note: '"whole": 1.50 \\ é' },
    data: { whole: 1.5, long: "0.12345678901234567890123" },
  });
});

test("no migration of the application and nothing done to our objects fails a write, and doctor says what is wrong", async () => {
  const { sql, session, app, read, doctor, connect } = await connected(CUSTOMERS);
  const writer = await session(app);
  const newRows = async () => (await read()).map((change) => change.new);
  await sql(`CREATE SEQUENCE ids; GRANT USAGE ON ids TO ${app}`);
  expect(await writer("INSERT INTO customers VALUES (nextval('ids'), 'free'); SELECT lastval()")).toEqual([
    { lastval: "1" },
  ]);
  await sql("ALTER TABLE customers ALTER id TYPE bigint");
  await writer("UPDATE customers SET plan = 'team'");
  await sql("ALTER TABLE customers RENAME plan TO plans");
  await writer("UPDATE customers SET id = 2; UPDATE customers SET seats = 1");
  expect(await newRows()).toEqual([{ id: 1, plan: "free" }, { id: 1, plan: "team" }, { id: 2 }]);
  expect(await doctor()).toEqual([expect.stringMatching(/^failed .*no column "plan".*did you mean "plans"/)]);
  await sql("ALTER TABLE customers DROP plans; ALTER TABLE customers ADD plan text");

  for (const [damage, finding] of [
    ["ALTER TABLE customers DISABLE TRIGGER USER", "is disabled"],
    [`DROP TABLE ${OUTBOX}`, "no outbox"],
    ["DROP SCHEMA activity_core CASCADE", "no outbox"],
    ["ALTER TABLE customers RENAME TO old; CREATE TABLE customers AS TABLE old; DROP TABLE old", "has no trigger"],
  ] as const) {
    await sql(
      `UPDATE customers SET seats = 0, plan = 'before'; DELETE FROM ${OUTBOX}; ${damage}; UPDATE customers SET plan = 'a'`,
    );
    await sql("UPDATE customers SET plan = 'b'");
    expect(await doctor()).toEqual([expect.stringMatching(`^failed .*${finding}.*connect postgres crm`)]);
    await connect();
    await sql("UPDATE customers SET plan = 'c'");
    expect(await newRows()).toEqual([{ id: 2, plan: "c" }]);
  }
  await sql(`ALTER TABLE ${OUTBOX} ADD CHECK (false)`);
  await sql("UPDATE customers SET plan = 'd'; UPDATE customers SET plan = 'e'");
  await sql("DROP TABLE customers");
  expect(await doctor()).toEqual(["failed The database has no table public.customers."]);
});

test("a large transaction takes one subtransaction, and its backlog shows in doctor", async () => {
  const { sql, doctor, read } = await connected(CUSTOMERS);
  // As if the clock had been set back after the first change.
  await sql(`INSERT INTO customers VALUES (1); SET LOCAL activity_core.activity_core_crm_outbox = '2999-01-01';
    INSERT INTO customers SELECT generate_series(2, 1001)`);
  expect(await sql(`SELECT count(DISTINCT xmin::text)::int FROM ${OUTBOX}`)).toEqual([{ count: 2 }]);
  expect(await doctor()).toEqual([expect.stringMatching(/^warning Changes in the outbox: 1001,/)]);
  expect((await read()).map((change) => change.new.id)).toEqual(Array.from({ length: 1001 }, (_, index) => index + 1));
  expect(await doctor()).toEqual(["ok The triggers are in place. Changes in the outbox: 0."]);
});

test("several tables and types, odd names and partitions; `connect` follows the files, and `--remove` leaves nothing", async () => {
  const odd = `"My.App"."Bob's ""$sql$"" %s"`;
  const { sql, session, app, adminUrl, read, readEvents, connect, rewrite, doctor } = await connected(
    `${CUSTOMERS}; CREATE SCHEMA "My.App";
       CREATE TABLE ${odd} ("userId" int, "a'b\\""" text) PARTITION BY LIST ("userId");
       ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC`,
    {
      plans: LISTED,
      seats: "table: '\"public\".customers'\ncolumns: [id, seats]",
      odd: `table: ${JSON.stringify(odd)}\ncolumns: [userId, ${JSON.stringify("a'b\\\"")}]`,
    },
  );
  await query(adminUrl, `GRANT USAGE ON SCHEMA activity_core TO ${app}`);
  await expect((await session(app))(`TABLE ${OUTBOX}`)).rejects.toThrow("permission denied");
  await sql(`CREATE TABLE part PARTITION OF ${odd} DEFAULT; INSERT INTO part VALUES (1, 'x');
      INSERT INTO customers VALUES (1, 'free', 1, '4242'); UPDATE customers SET seats = 2`);
  expect((await readEvents()).map(({ type, attributes }) => [type, attributes.new])).toEqual([
    ["odd", { userId: 1, "a'b\\\"": "x" }],
    ["plans", { id: 1, plan: "free" }],
    ["seats", { id: 1, seats: 1 }],
    ["seats", { id: 1, seats: 2 }],
  ]);

  await rewrite("odd", changeType("odd", "table: customers\ncolumns: [card]"));
  expect(await doctor()).toEqual([
    expect.stringContaining("other columns"),
    expect.stringContaining("no event type lists"),
  ]);
  await sql("UPDATE customers SET plan = 'team'");
  await connect();
  expect((await connect())[0]?.message).toContain("were in place");
  await sql("UPDATE customers SET card = '1111'; DELETE FROM part");
  expect((await read()).map((change) => change.new)).toEqual([{ id: 1, plan: "team" }, { card: "1111" }]);

  await rewrite("odd", changeType("odd", "table: Customers"));
  expect(await connect()).toEqual([
    { status: "failed", message: expect.stringContaining("did you mean public.customers?") },
  ]);
  await sql("DELETE FROM customers");
  expect(await connect({ remove: true })).toMatchObject([{ status: "ok" }, { status: "warning" }]);
  expect(await connect({ remove: true })).toMatchObject([{ status: "ok" }]);
  expect(
    await sql(`SELECT tgname FROM pg_trigger UNION ALL SELECT nspname FROM pg_namespace WHERE nspname ~ 'activity'`),
  ).toEqual([]);
});

test("a role with few rights: the printed SQL is run for it, or it installs beside the table", async () => {
  const { sql, app, urlOf, read, connect, print, doctor } = await sourceWith(CUSTOMERS);
  const url = urlOf(app);
  await expect(connect({ url })).rejects.toThrow(/permission denied.*--print/);
  await sql(await print({ url }));
  expect(await connect({ url })).toMatchObject([{ status: "ok" }, { status: "ok" }, { status: "ok" }]);
  await sql("INSERT INTO customers VALUES (1, 'free')");
  expect(await read(url)).toHaveLength(1);
  await sql(await print({ remove: true }));

  await sql(`GRANT TRIGGER ON customers TO ${app}; GRANT CREATE ON SCHEMA public TO ${app}`);
  expect((await connect({ url }))[0]?.message).toContain("public.activity_core_crm_outbox");
  await sql("DELETE FROM customers");
  expect(await read(url)).toHaveLength(1);
  await connect({ url, remove: true });
  expect(await sql("SELECT FROM pg_trigger")).toEqual([]);

  const refusal = await doctor(url.replace(PASSWORD, "another-password")).catch((error) => error.message);
  expect(refusal).toMatch(/SOURCE_DATABASE_URL_CRM cannot be used: password authentication failed/);
});

test("a change whose mapping fails, or that is too large, is kept and holds up no other", async () => {
  const { sql, store, read, takeEvents, rewrite, doctor } = await connected(CUSTOMERS);
  await rewrite("changed", changeType("changed", LISTED, "'size(payload.new.plan)'"));
  await sql(
    `INSERT INTO customers VALUES (1, NULL), (2, repeat('x', 26 * 1024 * 1024)), (3, repeat('x', 5000000)), (4, 'team')`,
  );
  expect((await read()).map((change) => change.new)).toEqual([5_000_000, 4]);
  expect(await doctor()).toContainEqual(
    expect.stringMatching(/^failed Changes of over 25 MiB, which give no event: 1/),
  );

  const [parked] = (await listParked(store)).items as any[];
  expect(parked).toMatchObject({ reason: expect.stringContaining("mapping of changed failed") });
  await expect(decideParked(store, parked.id, "retry")).rejects.toThrow("mapping of changed failed");
  await rewrite("changed", changeType("changed", LISTED));
  await decideParked(store, parked.id, "retry");
  expect(await takeEvents()).toMatchObject([{ attributes: { new: { id: 1, plan: null } } }]);
});

test("one process reads a source while the catalogue has it, and another installation is kept out", async () => {
  const { sql, db, store, parts, url, takeEvents, rewrite, connect } = await connected(CUSTOMERS);
  const processes = [startReaders(parts), startReaders(parts)];
  onTestFinished(() => Promise.all(processes.map((one) => one.stop())).then(() => {}));
  const readers = async () =>
    (
      await sql(
        "SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ 'activity-core/'",
      )
    ).length;
  await expect.poll(readers).toBe(1);
  expect((await connect()).at(-1)).toEqual({
    status: "ok",
    message: "The service took a test change from the outbox.",
  });
  expect([await readers(), await takeEvents()]).toEqual([1, []]);

  // A wait that a change can cancel is held until the outbox has been read up to its deadline.
  const wait = { cancel_on: [{ event_type: "changed" }] };
  const due: any = { definition: {}, wait, until: new Date(Date.now() + 300) };
  const bus = { oldestUnrouted: async () => null };
  const heldFor = async (one) => (await measureLag({ ...parts, bus }, { workingSince: Date.now() }))(one);
  await expect.poll(() => db.sourceReader.count({ where: { read_until: { gt: due.until } } })).toBe(1);
  expect([await heldFor(due), await heldFor({ ...due, until: new Date() })]).toEqual([null, "catch-up"]);

  const other = await sourceWith("");
  await expect(other.connect({ url })).rejects.toThrow("another installation of activity-core is reading");
  await expect(other.connect({ url, remove: true })).rejects.toThrow("another installation");
  expect(await other.doctor(url)).toEqual([expect.stringContaining("failed Another installation")]);

  await rewrite("changed", changeType("changed", "table: customers"));
  await expect
    .poll(async () => (await overview(store)).failing_sources.items)
    .toMatchObject([{ id: "table crm", reason: expect.stringContaining("other columns") }]);
  await rewrite("changed", changeType("changed", ""));
  await expect.poll(async () => [await readers(), await db.sourceReader.count()]).toEqual([0, 0]);
  expect(leftovers([], parts.settings)).toMatchObject([{ message: expect.stringContaining("--remove") }]);

  await sql("INSERT INTO customers VALUES (1, 'free')");
  expect(await other.read(url)).toEqual([]);
  expect(await other.connect({ url })).toContainEqual({
    status: "warning",
    message: expect.stringContaining("Another"),
  });
  expect(await other.read(url)).toHaveLength(1);
});

test("through PgBouncer in transaction mode, it leaves no setting behind for the application", async () => {
  const { sql, url: direct, read, connect } = await sourceWith(CUSTOMERS);
  const bouncer = await startPgBouncer(direct);
  onTestFinished(bouncer.remove);
  const url = bouncer.urlOf("transaction");
  expect((await connect({ url })).filter(({ status }) => status !== "ok")).toEqual([]);
  await sql("INSERT INTO customers VALUES (1, 'free')");
  expect(await read(url)).toHaveLength(1);
  expect(
    await query(url, "SELECT name FROM pg_settings WHERE source = 'session' AND name !~ '^(application|transaction)_'"),
  ).toEqual([]);
});

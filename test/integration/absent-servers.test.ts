import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { within } from "../../src/common/deadline.ts";
import { createDatabase } from "../../src/store/database.ts";
import { whilePostgresAnswers } from "../../src/store/drain.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, sendBuild } from "../support/builds.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { certificate, createRelay } from "../support/relay.ts";

let instance: Instance;

beforeAll(async () => {
  const files = { ...BUILD_FILES, ...buildDefinition("main", { title: "{{ event.job }} fails" }) };
  instance = await createInstance({ env: BUILD_ENV, files });
});
afterAll(() => instance.remove());

const statusOf = (path: string) =>
  fetch(instance.url + path).then(
    ({ status }) => status,
    () => 0,
  );
const outcomes = async (event: string) =>
  (await instance.finishedRunsOf(event)).flatMap((run) => run.steps.map((step) => step.outcome));

test("a start with every server away takes deliveries as soon as one can store them, and catches up", async () => {
  const database = new URL(instance.variables.DATABASE_URL as string);
  const postgres = await createRelay(database.host);
  const temporal = await createRelay(instance.variables.TEMPORAL_ADDRESS as string);
  database.host = postgres.address;
  await instance.nats.stop();
  const starting = instance.start([], { DATABASE_URL: database.href, TEMPORAL_ADDRESS: temporal.address });
  await expect.poll(() => statusOf("/healthz")).toBe(200);
  expect(await statusOf("/readyz")).toBe(503);
  await expect(sendBuild(instance, { kind: "main" })).rejects.toThrow("503");

  await postgres.open();
  await expect.poll(() => instance.db.activityDefinition.count().catch(() => 0)).toBe(1);
  const throughPostgres = await sendBuild(instance, { kind: "main" });
  expect(await instance.runsOf(throughPostgres)).toMatchObject([{ status: "pending" }]);

  await Promise.all([temporal.open(), instance.nats.start()]);
  const service = await starting;
  await expect.poll(() => statusOf("/readyz")).toBe(200);
  const throughNats = await sendBuild(instance, { kind: "main" });
  expect([await outcomes(throughPostgres), await outcomes(throughNats)]).toEqual([["created"], ["created"]]);
  expect((await instance.db.$queryRaw<any[]>`SELECT last_value FROM event_outbox_seq_seq`)[0].last_value).toBe(1n);
  expect(await service.stop()).toBe(0);
  await Promise.all([postgres.close(), temporal.close()]);
});

test("a wrong password is reported at once, and not waited out", async () => {
  for (const name of ["DATABASE_URL", "NATS_URL"]) {
    const url = Object.assign(new URL(instance.variables[name] as string), { password: "wrong" });
    expect(await instance.cli(["start", "--roles", "router"], { [name]: url.href })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`Check ${name}`),
    });
  }
});

test("a worker reaches Temporal through TLS, with a client certificate and an API key", async () => {
  const { file, keyFile, tls } = certificate(instance.root);
  const keys = new Set<unknown>();
  const temporal = await createRelay(instance.variables.TEMPORAL_ADDRESS as string, {
    ...tls,
    onRequest: (headers) => keys.add(headers.authorization),
  });
  await temporal.open();
  const service = await instance.start([], {
    TEMPORAL_ADDRESS: temporal.address,
    TEMPORAL_TLS_CA_FILE: file,
    TEMPORAL_TLS_CERT_FILE: file,
    TEMPORAL_TLS_KEY_FILE: keyFile,
    TEMPORAL_API_KEY: "example-key",
  });
  expect(await outcomes(await sendBuild(instance, { kind: "main" }))).toEqual(["created"]);
  expect([...keys]).toEqual(["Bearer example-key"]);
  await service.stop();
  await temporal.close();
});

test("a drain goes on although Postgres is away for a moment", async () => {
  const database = new URL(instance.variables.DATABASE_URL as string);
  const postgres = await createRelay(database.host);
  database.host = postgres.address;
  await postgres.open();
  const db = createDatabase(database.href);
  const drain = whilePostgresAnswers(db)(
    (async () => {
      await postgres.close();
      await sleep(1200);
      await postgres.open();
      await sleep(600);
    })(),
  );
  await expect(drain).resolves.toBeUndefined();
  await db.$disconnect();
  await postgres.close();
});

test("a stop does not wait for runs while every server is away", async () => {
  const database = new URL(instance.variables.DATABASE_URL as string);
  const postgres = await createRelay(database.host);
  const temporal = await createRelay(instance.variables.TEMPORAL_ADDRESS as string);
  database.host = postgres.address;
  await Promise.all([postgres.open(), temporal.open()]);
  const service = await instance.start([], { DATABASE_URL: database.href, TEMPORAL_ADDRESS: temporal.address });
  await instance.db.$transaction(async (tx) => {
    // The run is kept from storing its plan, so it is under way when the servers go.
    await tx.$executeRaw`LOCK TABLE task_spawn_log IN SHARE MODE`;
    await sendBuild(instance, { kind: "main" });
    const waiting = () =>
      tx.$executeRaw`SELECT FROM pg_locks WHERE relation = 'task_spawn_log'::regclass AND NOT granted`;
    await expect.poll(waiting).toBeGreaterThan(0);
    await Promise.all([postgres.close(), temporal.close(), instance.nats.stop()]);
  });
  // Half of the time that a drain may take.
  expect(await within(10_000, service.stop())).toBe(0);
  expect(service.output()).toContain("Not stopped cleanly");
});

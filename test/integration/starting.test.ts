/** One project with a managed Postgres and NATS, whose data folder is on a small disk. */
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, closeSync, existsSync, openSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";
import { acquireServers, type Servers } from "../../src/local-servers/index.ts";
import { isAlive } from "../../src/local-servers/lifecycle/processes.ts";
import { readState } from "../../src/local-servers/lifecycle/server.ts";
import { createDatabase } from "../../src/store/database.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, sendBuild, settled } from "../support/builds.ts";
import { API_TOKEN, createInstance, type Instance } from "../support/instance.ts";
import { managedSettings } from "../support/managed-settings.ts";
import { createSmallDisk } from "../support/small-disk.ts";

let instance: Instance;
let disk: Awaited<ReturnType<typeof createSmallDisk>>;
let servers: Servers<"postgres" | "nats">;
let db: Instance["db"];
let data: string;

beforeAll(async () => {
  disk = await createSmallDisk(160);
  data = join(disk.path, "data");
  const settings = managedSettings(data);
  servers = await acquireServers(settings, ["postgres", "nats"], () => {});
  db = createDatabase(servers.databaseUrl);
  instance = await createInstance({
    files: { ...BUILD_FILES, ...buildDefinition("main", { title: "{{ event.job }} fails" }) },
    env: { ...BUILD_ENV, ...settings.variables, ACTIVITY_DATA_DIR: data, HOME: process.env.HOME },
  });
  Object.assign(instance.variables, { DATABASE_URL: "", NATS_URL: "" });
});
afterAll(async () => {
  await instance.remove();
  await db.$disconnect();
  await servers.release();
  await disk.remove();
});

const problems = async () => ((await (await fetch(`${instance.url}/readyz`)).json()) as any).problems;

/** The variables under which the managed Temporal is this shell command. */
function temporalThatDoes(command: string) {
  instance.write({ "bin/temporal": `#!/bin/sh\n[ "$1" = --version ] && exit\n${command}\n` });
  chmodSync(join(instance.root, "bin/temporal"), 0o755);
  return { TEMPORAL_ADDRESS: "", PATH: `${join(instance.root, "bin")}:${process.env.PATH}` };
}

test.each([
  ["a short token", () => ({ ACTIVITY_API_TOKEN: "abc" }), 2, "at least 16 characters"],
  ["a certificate without its key", () => ({ TEMPORAL_TLS_CERT_FILE: "event-types/ci.build.md" }), 2, "Set both"],
  ["an unknown namespace", () => ({ TEMPORAL_NAMESPACE: "none" }), 1, "no namespace none"],
  ["a Temporal that cannot start", () => temporalThatDoes("echo Out of order; exit 1"), 1, "Out of order"],
])("a start with %s fails, and makes no table", async (_name, variables, code, cause) => {
  expect(await instance.cli(["start"], variables())).toMatchObject({ code, stderr: expect.stringContaining(cause) });
  expect(await db.$queryRaw`SELECT 1 FROM pg_tables WHERE schemaname = 'public'`).toEqual([]);
});

test("deliveries are stored while Temporal is starting, and a stop does not wait for it", async () => {
  const env = { ...instance.variables, ...temporalThatDoes("exec sleep 600") };
  // Its output is on a full disk, which must not end it.
  const full = openSync("/dev/full", "w");
  const options = { cwd: instance.root, env, stdio: [full, full, full] };
  const child = spawn(process.execPath, [packagePath("bin/activity-core.js"), "start"], options);
  closeSync(full);
  onTestFinished(() => void child.kill("SIGKILL"));
  await expect.poll(problems).toEqual(["the worker is waiting for Temporal"]);
  const id = await sendBuild(instance, { kind: "main" });

  await fetch(`${instance.url}/api/events`, { method: "POST" });
  const scrape = await fetch(`${instance.url}/metrics`, { headers: { authorization: `Bearer ${API_TOKEN}` } });
  expect((await scrape.text()).split("\n")).toEqual(
    expect.arrayContaining([
      `activity_accepted_events_total{stored_in="${servers.unsyncedFolder ? "postgres" : "nats"}"} 1`,
      'activity_refused_deliveries_total{source="/api/events",status="401"} 1',
      'activity_refused_deliveries_total{source="ci",status="503"} 0',
    ]),
  );
  await expect.poll(() => db.event.count({ where: { id } })).toBe(1);
  child.kill();
  expect(await once(child, "exit")).toEqual([0, null]);
  await expect.poll(() => isAlive(readState(join(data, "temporal")).process)).toBe(false);
});

test("a second start, whose port is taken, changes nothing", async () => {
  const service = await instance.start(["--roles", "ingest", "--sync"]);
  const before = await db.$queryRaw`SELECT * FROM catalogue_revisions`;
  instance.write(buildDefinition("other", { title: "Other" }));
  const refused = { code: 1, stdout: "", stderr: expect.stringContaining("Cannot listen") };
  expect(await instance.cli(["start"])).toMatchObject(refused);
  expect(await instance.cli(["start"], { ACTIVITY_DATA_DIR: "new", ACTIVITY_API_TOKEN: "" })).toMatchObject(refused);
  expect(existsSync(join(instance.root, "new"))).toBe(false);
  expect(await db.$queryRaw`SELECT * FROM catalogue_revisions`).toEqual(before);
  await service.stop();
});

test("a full disk fails /readyz and doctor, which name it, and with room everything goes on", async () => {
  const service = await instance.start();
  onTestFinished(() => service.stop());
  await settled({ db } as Instance, [await sendBuild(instance, { kind: "main" })]);
  const doctor = async (variables = {}) => (await instance.cli(["doctor"], variables)).stdout;

  const natsBefore = readState(join(data, "nats")).process;
  disk.fill();
  expect(await problems()).toEqual(["the disk of the data folder is full", "the disk of Postgres is full"]);
  const asOwn = { DATABASE_URL: servers.databaseUrl, NATS_URL: servers.natsUrl };
  const [ofManaged, ofOwn] = await Promise.all([doctor(), doctor(asOwn)]);
  expect(ofManaged).toMatch(/^failed +disk .* is full/m);
  expect(ofOwn).toMatch(/^failed +postgres .*the disk of Postgres is full/m);
  const large = { kind: "main", job: randomBytes(100_000).toString("hex") };
  await expect(sendBuild(instance, large)).rejects.toThrow("the disk of Postgres is full");

  disk.makeRoom();
  await settled({ db } as Instance, [await sendBuild(instance, { kind: "main" })]);
  await expect.poll(() => db.refusedDelivery.count({ where: { status: 503 } })).toBe(1);
  await expect.poll(() => isAlive(natsBefore)).toBe(false);
  await expect.poll(problems).toEqual([]);
  expect(await db.activityRun.count({ where: { status: { not: "completed" } } })).toBe(0);
});

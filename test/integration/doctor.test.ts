import { once } from "node:events";
import { readdirSync } from "node:fs";
import { connect, createServer } from "node:net";
import Fastify from "fastify";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectNats } from "../../src/ingest/bus/connection.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, sendBuild } from "../support/builds.ts";
import { type FakeRest, startFakeRest } from "../support/fake-rest.ts";
import { gitea } from "../support/gitea.ts";
import { API_TOKEN, createInstance, type Instance } from "../support/instance.ts";

let instance: Instance;
let rest: FakeRest;
const forge = gitea();
const model = Fastify();
const askedOfModel: string[] = [];

beforeAll(async () => {
  rest = await startFakeRest();
  model.all("/*", async ({ method, url, headers }, reply) => {
    askedOfModel.push(`${method} ${url}`);
    return headers.authorization === "Bearer key-of-the-model" ? { data: [{ id: "small" }] } : reply.code(401).send({});
  });
  const LLM_BASE_URL = await model.listen({ host: "127.0.0.1", port: 0 });
  const wide = { rule: { for_each: "event.parts" }, head: "governance: { max_tasks_per_run: 1 }" };
  instance = await createInstance({
    files: { ...BUILD_FILES, ...buildDefinition("wide", { title: "{{ item }}" }, wide) },
    env: {
      ...{ ...BUILD_ENV, ...rest.settings, ISSUE_SINK: "gitea,rest", GITEA_URL: forge.url, GITEA_TOKEN: forge.token },
      ...{ LLM_BASE_URL, LLM_API_KEY: "key-of-the-model", LLM_MODEL: "small", TRACKER_TIMEOUT_SECONDS: "90" },
    },
  });
});

afterAll(() => Promise.all([instance.remove(), rest.close(), model.close()]));

/** The exit status, and each check's lines as `status: message`. */
async function doctor(variables = {}) {
  const { code, stdout, stderr } = await instance.cli(["doctor", "--json"], variables);
  expect(stderr).toBe("");
  const said: Record<string, string> = {};
  for (const { check, status, message } of JSON.parse(stdout).checks) {
    said[check] = `${said[check] ?? ""}${status}: ${message}\n`;
  }
  return { code, said, stdout };
}

test("a wrong setting is named", async () => {
  const { code, stdout } = await instance.cli(["doctor"], { PORT: "eighty" });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^failed +settings .*PORT/s)]);
});

test("without servers it starts none, and leaves the folder as it was", async () => {
  const before = readdirSync(instance.root);
  const { code, said } = await doctor({ DATABASE_URL: "", NATS_URL: "", TEMPORAL_ADDRESS: "", ACTIVITY_API_TOKEN: "" });
  expect(code).toBe(1);
  for (const server of ["postgres", "nats", "temporal"]) expect(said[server]).toMatch(/^skipped: It is not running/);
  expect(said.service).toMatch(/^failed: Nothing answers.*activity-core start/);
  expect(readdirSync(instance.root)).toEqual(before);
});

test("before the first start it says what each server lacks, and makes no table", async () => {
  const { said } = await doctor();
  expect(said.postgres).toMatch(/^failed: .*migrations/);
  expect(said.nats).toMatch(/^failed: .*no stream/);
  expect(said.temporal).toMatch(/^failed: No worker polls/);
  expect(await instance.db.$queryRaw`SELECT 1 FROM pg_tables WHERE schemaname = 'public'`).toEqual([]);
});

test("wrong tokens and names are told apart, and no secret is shown", async () => {
  const database = new URL(instance.variables.DATABASE_URL as string);
  database.username = "nobody";
  database.password = "not-the-password";
  const { code, said, stdout } = await doctor({
    ...{ GITEA_TOKEN: "not-the-token", ISSUE_CORE_TOKEN: "not-the-token", LLM_API_KEY: "not-the-key" },
    ...{ DATABASE_URL: database.href, TEMPORAL_NAMESPACE: "none" },
  });
  expect(code).toBe(1);
  expect(said).toMatchObject({
    postgres: expect.stringMatching(/^failed: .*DATABASE_URL/),
    temporal: expect.stringMatching(/^failed: .*TEMPORAL_NAMESPACE/),
    "tracker gitea": expect.stringMatching(/^failed: .*GITEA_TOKEN/),
    "tracker rest": expect.stringMatching(/^failed: .*ISSUE_CORE_TOKEN/),
    model: expect.stringMatching(/^failed: .*LLM_API_KEY/),
  });
  expect(stdout).not.toContain("not-the-");
});

test("a working service passes, and what waits for a person is a warning", async () => {
  const service = await instance.start();
  onTestFinished(() => service.stop());
  const org = await forge.freshOrg();
  await forge.api("POST", `/orgs/${org}/repos`, { name: "app" });
  await sendBuild(instance, { kind: "wide", repo: `${org}/app`, parts: ["a", "b"] });
  await expect.poll(() => instance.db.ledgerStep.count({ where: { status: { in: ["done", "held"] } } })).toBe(2);
  instance.write(buildDefinition("new", { title: "New" }));

  const { code, said } = await doctor();
  const { files, work, ...others } = said;
  expect(Object.values(others).filter((lines) => !lines.startsWith("ok"))).toEqual([]);
  const nats = await connectNats({ NATS_URL: instance.variables.NATS_URL as string });
  onTestFinished(() => nats.close());
  expect(/^warning: NATS .* power cut/m.test(others.nats)).toBe(nats.info.version.startsWith("2.9."));
  expect(others["tracker gitea"]).toContain(`can write issues and read code (tried on ${org}/app)`);
  expect(files).toMatch(/^warning: .*new.*activity-core sync/);
  expect(work).toMatch(/^warning: Tasks that a cap holds.*: 1\./);
  expect(code).toBe(0);
  expect(await forge.api("GET", `/repos/${org}/app/issues`)).toHaveLength(1);
  expect(await instance.db.activityDefinition.count()).toBe(1);
  expect(new Set(askedOfModel)).toEqual(new Set(["GET /v1/models", "GET /api/ps"]));
});

test("/readyz, /metrics and /api/health tell the truth while Postgres hangs", async () => {
  const database = new URL(instance.variables.DATABASE_URL as string);
  const target = { host: database.hostname, port: Number(database.port) };
  const sockets: any[] = [];
  let hanging = false;
  const relay = createServer((client) => {
    const server = connect(target);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      sockets.push(from.on("error", () => {}).on("data", (chunk) => hanging || to.write(chunk)));
    }
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  database.port = String((relay.address() as any).port);
  const service = await instance.start(["--roles", "ingest,api"], { DATABASE_URL: database.href });
  const ready = async () => (await fetch(`${instance.url}/readyz`)).json();

  hanging = true;
  expect(await ready()).toEqual({ status: "unready", problems: ["Postgres cannot be reached"] });
  expect((await fetch(`${instance.url}/healthz`)).status).toBe(200);
  const metrics = await fetch(`${instance.url}/metrics`, { headers: { authorization: `Bearer ${API_TOKEN}` } });
  expect(await metrics.text()).toMatch(/^activity_ready 0$/m);
  const health = await fetch(`${instance.url}/api/health`, { headers: { authorization: `Bearer ${API_TOKEN}` } });
  expect(await health.json()).toMatchObject({
    ok: false,
    checks: expect.arrayContaining([expect.objectContaining({ check: "work", status: "unknown" })]),
  });

  hanging = false;
  for (const socket of sockets) socket.destroy();
  await expect.poll(ready).toEqual({ status: "ready", problems: [] });
  expect(await service.stop()).toBe(0);
});

/** The running service, with a server that goes away, a noisy definition and SIGTERM. */
import { once } from "node:events";
import { request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { signDelivery } from "../../src/ingest/signatures.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, sendBuild } from "../support/builds.ts";
import { recorded } from "../support/deliveries.ts";
import { startFakeRest } from "../support/fake-rest.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { createRelay } from "../support/relay.ts";

const tracker = await startFakeRest();
const proxy = await startFaultProxy(tracker.settings.ISSUE_CORE_URL);
let instance: Instance;
let postgres: Awaited<ReturnType<typeof createRelay>>;
let service: Awaited<ReturnType<Instance["start"]>>;

beforeAll(async () => {
  instance = await createInstance({
    env: { ...BUILD_ENV, ...tracker.settings, ISSUE_CORE_URL: proxy.url, WORKER_CONCURRENCY: "2" },
    files: {
      ...BUILD_FILES,
      ...buildDefinition("noisy", { title: "noisy" }),
      ...buildDefinition("quiet", { title: "{{ event.job }}" }),
    },
  });
  const database = new URL(instance.variables.DATABASE_URL as string);
  postgres = await createRelay(database.host);
  await postgres.open();
  database.host = postgres.address;
  service = await instance.start([], { DATABASE_URL: database.href });
});

afterAll(async () => {
  await instance.remove();
  await Promise.all([postgres.close(), proxy.close(), tracker.close()]);
});

const titles = () => tracker.issues.map(({ title }) => title);
const send = (job: string) => sendBuild(instance, { kind: "quiet", job });

test("it takes deliveries when Postgres goes away, refuses when NATS goes too, and catches up by itself", async () => {
  await postgres.close();
  await send("without Postgres");
  await instance.nats.stop();
  await expect(send("without both")).rejects.toThrow("503");

  await Promise.all([postgres.open(), instance.nats.start()]);
  await expect.poll(titles).toEqual(["without Postgres"]);
});

test("a run of one definition does not wait for the backlog of another", async () => {
  proxy.decide = () => "hold";
  await Promise.all(Array.from({ length: 100 }, () => sendBuild(instance, { kind: "noisy" })));
  await instance.runsOf(await send("quiet"));
  await expect.poll(proxy.heldCount).toBeGreaterThan(0);
  proxy.reset();
  await proxy.release();
  await expect.poll(titles).toContain("quiet");
  expect(titles().indexOf("quiet")).toBeLessThan(30);
  await instance.db.activityRun.updateMany({ where: { started_at: null }, data: { dispatch_at: null } });
});

test("on SIGTERM it finishes the delivery and the write that are under way", async () => {
  proxy.next("hold", ({ body }) => body.includes("draining"));
  const writing = await send("draining");
  await expect.poll(proxy.heldCount).toBe(1);
  const { path, headers, body } = signDelivery(recorded("repo-created"), instance.variables as Record<string, string>);
  const arriving = request(instance.url + path, { method: "POST", headers: { ...headers, expect: "100-continue" } });
  await once(arriving, "continue");

  const exited = service.stop();
  await expect.poll(service.output).toContain("Stopping");
  await proxy.release();
  const [response] = await once(arriving.end(body), "response");
  expect([response.resume().statusCode, await exited]).toEqual([202, 0]);
  expect(await instance.runsOf(writing)).toMatchObject([{ steps: [{ status: "done", outcome: "created" }] }]);
});

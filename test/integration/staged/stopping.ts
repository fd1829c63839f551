/** A worker that is full, and a stop that cannot wait for everything. The service runs in the test's process. */
import { Worker } from "@temporalio/worker";
import { afterAll, afterEach, expect, onTestFinished, test, vi } from "vitest";
import * as app from "../../../src/app/app.ts";
import { reachTemporal } from "../../../src/cli/handlers/reach-temporal.ts";
import { start } from "../../../src/cli/handlers/start.ts";
import { SECOND } from "../../../src/common/duration.ts";
import { checkTemporal } from "../../../src/operations/doctor/servers.ts";
import { actionFile, startReceiver } from "../../support/actions.ts";
import { stopClock } from "../../support/clock.ts";
import { definitionFile } from "../../support/manual.ts";
import { freshNamespace, temporalAddress } from "../../support/servers.ts";
import { createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const receiver = await startReceiver();
const stage = await createStage(
  {
    "actions/slow.md": actionFile({ http: { url: receiver.url }, timeout: "1h" }),
    ...definitionFile("three", {}, { for_each: [1, 2, 3], steps: [{ action: "slow" }] }),
  },
  { TEMPORAL_ADDRESS: temporalAddress(), TEMPORAL_NAMESPACE: await freshNamespace(), WORKER_CONCURRENCY: "2" },
);
const { db, settings, services } = stage;
afterAll(() => Promise.all([stage.remove(), receiver.close()]));
afterEach(() => void vi.restoreAllMocks().unstubAllEnvs());

test("a worker takes WORKER_CONCURRENCY steps of a queue, and stops those that outlast its 20 seconds", async () => {
  // Temporal's core times the drain, out of reach of a fake clock. So it is told a hundredth of what we ask for.
  const create = Worker.create.bind(Worker);
  const asked = vi
    .spyOn(Worker, "create")
    .mockImplementation((options) =>
      create({ ...options, shutdownGraceTime: Number(options.shutdownGraceTime) / 100 }),
    );
  receiver.answer = () => new Promise(() => {});
  const id = await queueRun(stage, "three");
  const stopping = new AbortController().signal;
  const { log } = services;
  const temporal = reachTemporal(settings, log, stopping).look;
  const worker = await app.startApp({ settings: settings as any, roles: ["worker"], log, stopping, temporal });
  onTestFinished(worker.stop);
  await expect.poll(() => receiver.requests.length).toBeGreaterThanOrEqual(2);

  await worker.stop();
  expect(new Set(asked.mock.calls.map(([options]) => options.shutdownGraceTime))).toEqual(new Set([20 * SECOND]));
  const steps = () => db.ledgerStep.findMany({ orderBy: { attempt: "desc" } });
  const stopped = { status: "pending", attempt: 1, wait_kind: "worker" };
  expect(await steps()).toMatchObject([stopped, stopped, { status: "pending", attempt: 0 }]);

  await stage.pass(id);
  const errors = (await steps()).flatMap(({ error }) => error ?? []);
  expect(errors).toEqual(Array(2).fill(expect.stringContaining("nobody knows how far")));
  expect(receiver.requests).toHaveLength(2);

  // `doctor` no longer counts that worker 90 seconds after its last poll.
  const clock = stopClock();
  const statuses = [];
  for (const ms of [0, 91 * SECOND]) {
    clock.advance(ms);
    statuses.push((await checkTemporal(settings, temporalAddress()))[0].status);
  }
  expect(statuses).toEqual(["ok", "failed"]);
});

test("a stop that never ends is given up after 50 seconds", async () => {
  const never = new Promise<never>(() => {});
  vi.spyOn(app, "startApp").mockResolvedValue({ store: stage.store, broken: never, stop: () => never });
  for (const [name, value] of Object.entries(settings.variables)) vi.stubEnv(name, value);
  vi.spyOn(process, "cwd").mockReturnValue(stage.root);
  const exit = vi.spyOn(process, "exit").mockReturnValue(undefined as never);
  const on = vi.spyOn(process, "on").mockReturnValue(process);
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  const started = start({ roles: ["worker"] });
  await expect.poll(() => log).toHaveBeenCalledWith(expect.stringContaining("is ready"));

  const clock = stopClock();
  on.mock.calls.find(([signal]) => signal === "SIGTERM")[1]();
  await clock.through(started);
  expect([clock.elapsed(), exit.mock.calls.length]).toEqual([50 * SECOND, 1]);
});

/** Two worker processes with capabilities of their own. The tests run in order, and the later ones kill workers. */
import { afterAll, beforeAll, beforeEach, expect, it } from "vitest";
import { liveWorkers } from "../../src/engine/workers.ts";
import { cancelRun } from "../../src/operations/run-control.ts";
import { actionFile, having, isRunning, manualDefinition, type Receiver, startReceiver } from "../support/actions.ts";
import { startFakeRest } from "../support/fake-rest.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { endOf, queueRun, runToEnd, waitsFor } from "../support/steps.ts";

type Name = "a" | "b";
let instance: Instance;
let receiver: Receiver;
const workers = {} as Record<Name, Awaited<ReturnType<Instance["start"]>>>;

/** Each step tells the receiver that it has begun, and ends when that answers. */
const REPORT = `export default async ({ tag }, { variables: { SERVICE_URL, NAME: worker } }) => {
  await fetch(SERVICE_URL, { method: "POST", body: JSON.stringify({ tag, worker, pid: process.pid }) });
  return { worker };
};`;
const reporting = (keys = {}) =>
  actionFile({
    input: having({ tag: "string" }),
    variables: ["SERVICE_URL", "NAME"],
    function: "./report.mjs",
    timeout: "3m",
    ...keys,
  });
const step = (action: string, tag = "", mode?: string) => ({
  action,
  with: { tag },
  affinity: mode && { key: "disk", mode },
});
const each = (action: string, tags: string[]) => ({ for_each: tags, steps: [step(action, "{{ item }}")] });

/** The steps that have begun. Those whose tag starts with `hold` go on until `end` is called. */
let begun: { tag: string; worker: Name; pid: number; ended: boolean; end(): void }[] = [];
const running = () => begun.filter(({ ended }) => !ended);
const workersOf = ({ steps }) => steps.map(({ output }) => output?.worker);

const DEFINITIONS = {
  both: { steps: [step("a.job"), step("b.job")] },
  gpu: { steps: [step("gpu.job")] },
  "gpu-skipped": {
    steps: [
      { id: "first", ...step("a.job") },
      { ...step("gpu.job"), condition: "steps.first.code != 0" },
    ],
  },
  limited: each("shared.limited", ["hold-1", "hold-2", "hold-3"]),
  alone: each("shared.alone", ["hold-1", "hold-2"]),
  "alone-on-a": { steps: [step("a.alone", "hold-alone")] },
  "hold-on-a": { steps: [step("a.job", "hold-plain")] },
  sticky: {
    steps: [
      step("b.job", "", "preferred"),
      ...["preferred", "required", "preferred", "required"].map((mode) => step("shared.job", "", mode)),
    ],
  },
  preferred: {
    steps: [step("b.job", "", "preferred"), step("a.job", "hold-preferred"), step("shared.job", "", "preferred")],
  },
  required: {
    steps: [step("b.job", "", "required"), step("a.job", "hold-required"), step("shared.job", "", "required")],
  },
  once: { steps: [step("b.job", "hold-once")] },
  again: { steps: [step("b.job", "", "preferred"), step("shared.again", "hold-again", "preferred")] },
  task: { task: { repo: "acme/app", title: "A task" } },
};

beforeAll(async () => {
  receiver = await startReceiver();
  instance = await createInstance({
    env: { SERVICE_URL: receiver.url, TRACKER_TIMEOUT_SECONDS: "10" },
    files: {
      "actions/report.mjs": REPORT,
      ...Object.fromEntries(["a", "b", "gpu", "shared"].map((name) => [`actions/${name}.job.md`, reporting()])),
      "actions/shared.limited.md": reporting({ max_per_worker: 1 }),
      "actions/shared.alone.md": reporting({ exclusive: true }),
      "actions/a.alone.md": reporting({ exclusive: true }),
      "actions/shared.again.md": reporting({ retry: { attempts: 2 } }),
      ...Object.fromEntries(
        Object.entries(DEFINITIONS).map(([id, rule]) => [`activity-definitions/${id}.md`, manualDefinition(rule)]),
      ),
    },
  });
  await instance.json("sync-activity-definitions");
  const start = (name: Name) =>
    instance.start(["--roles", "worker", "--capabilities", `${name},shared`], { NAME: name, PORT: "" });
  [workers.a, workers.b] = await Promise.all([start("a"), start("b")]);
});
afterAll(() => Promise.all([instance?.remove(), receiver?.close()]));
beforeEach(() => {
  begun = [];
  receiver.answer = ({ body }) =>
    new Promise((resolve) => {
      const entry = {
        ...JSON.parse(body),
        ended: false,
        end: () => resolve(Object.assign(entry, { ended: true }) && {}),
      };
      begun.push(entry);
      if (!entry.tag.startsWith("hold")) entry.end();
    });
});

it("runs each step on a worker that has its capability", async () => {
  expect(workersOf(await runToEnd(instance, "both"))).toEqual(["a", "b"]);
});

it("shows a step that nobody serves as waiting, unless its condition is false, and can cancel it", async () => {
  const id = await queueRun(instance, "gpu");
  await waitsFor(instance, id, "capability gpu");
  expect((await runToEnd(instance, "gpu-skipped")).status).toBe("completed");
  await cancelRun(instance.store, id);
  expect((await endOf(instance, id)).status).toBe("cancelled");
});

it("refuses a step of another capability that is handed to it", async () => {
  // A step whose condition is open goes to any worker first, here to one that does not serve it.
  instance.write({
    "activity-definitions/handed.md": manualDefinition({
      steps: [
        { id: "first", ...step("a.job") },
        { ...step("gpu.job", "gpu"), condition: "steps.first.code == 0" },
      ],
    }),
  });
  await instance.json("sync-activity-definitions");
  const id = await queueRun(instance, "handed");
  await waitsFor(instance, id, "capability gpu");
  const handed = await instance.db.ledgerStep.findFirst({ where: { run_id: id, action: "gpu.job" } });
  expect(handed).toMatchObject({ attempt: 1, status: "pending" });
  expect(begun.map(({ tag }) => tag)).not.toContain("gpu");
  await cancelRun(instance.store, id);
});

it("keeps to max_per_worker, on both workers", async () => {
  const id = await queueRun(instance, "limited");
  await expect.poll(() => running().length).toBe(2);
  await waitsFor(instance, id, "room for shared.limited");
  expect(
    running()
      .map(({ worker }) => worker)
      .sort(),
  ).toEqual(["a", "b"]);
  begun[0].end();
  await expect.poll(() => begun[2]?.worker).toBe(begun[0].worker);
  for (const { end } of begun) end();
  expect((await endOf(instance, id)).status).toBe("completed");
});

it("runs an exclusive action once at a time among all workers", async () => {
  const id = await queueRun(instance, "alone");
  await expect.poll(() => begun.length).toBe(1);
  await waitsFor(instance, id, "room for shared.alone");
  expect(begun).toHaveLength(1);
  begun[0].end();
  await expect.poll(() => begun.length).toBe(2);
  begun[1].end();
  expect((await endOf(instance, id)).status).toBe("completed");
});

it("runs an exclusive action alone on its worker, and lets no later step overtake it", async () => {
  const tags = () => running().map(({ tag }) => tag);
  await queueRun(instance, "hold-on-a");
  await expect.poll(tags).toEqual(["hold-plain"]);
  await waitsFor(instance, await queueRun(instance, "alone-on-a"), "room for a.alone");
  const later = await queueRun(instance, "hold-on-a");
  await waitsFor(instance, later, "room for a.job");
  for (const next of ["hold-alone", "hold-plain"]) {
    running()[0].end();
    await expect.poll(tags).toEqual([next]);
  }
  running()[0].end();
  await endOf(instance, later);
  expect(begun.map(({ tag }) => tag)).toEqual(["hold-plain", "hold-alone", "hold-plain"]);
});

it("keeps steps with one affinity key on one worker", async () => {
  expect(workersOf(await runToEnd(instance, "sticky"))).toEqual(Array(5).fill("b"));
});

it("goes on with new runs within 30 seconds while a busy worker is frozen", async () => {
  const queueTasks = (count: number) => Promise.all(Array.from({ length: count }, () => queueRun(instance, "task")));
  const open = (ids: string[]) => instance.db.activityRun.count({ where: { id: { in: ids }, finished_at: null } });
  const earlier = await queueTasks(24);
  await expect.poll(() => open(earlier), { interval: 10 }).toBeLessThan(24);
  process.kill(workers.b.pid, "SIGSTOP");
  try {
    const later = await queueTasks(4);
    await expect.poll(() => open(later), { timeout: 30_000 }).toBe(0);
  } finally {
    process.kill(workers.b.pid, "SIGCONT");
  }
  await expect.poll(() => open(earlier)).toBe(0);
  await expect.poll(() => liveWorkers(instance.db)).toHaveLength(2);
  expect(await instance.db.ledgerStep.count({ where: { action: "issue.create", status: "done" } })).toBe(28);
});

it("when a worker dies: moves what is preferred or may be retried, and fails what is required or may not", async () => {
  const ids = await Promise.all(["preferred", "required", "once", "again"].map((id) => queueRun(instance, id)));
  await expect.poll(() => running().length).toBe(4);
  const orphans = running().filter(({ worker }) => worker === "b");
  expect(orphans.map(({ tag }) => tag).sort()).toEqual(["hold-again", "hold-once"]);
  await workers.b.stop("SIGKILL");
  await expect.poll(() => orphans.filter(({ pid }) => isRunning(pid))).toEqual([]);
  for (const { end } of running()) end();
  await expect.poll(running).toMatchObject([{ tag: "hold-again", worker: "a" }]);
  running()[0].end();

  const [preferred, required, once, again] = await Promise.all(ids.map((id) => endOf(instance, id)));
  expect(workersOf(preferred)).toEqual(["b", "a", "a"]);
  expect(required).toMatchObject({ status: "failed", error: expect.stringContaining("That worker has stopped") });
  expect(once).toMatchObject({ status: "failed", error: expect.stringContaining("nobody knows how far") });
  expect(begun.filter(({ tag }) => tag === "hold-once")).toHaveLength(1);
  expect(again.status).toBe("completed");
});

it("leaves ordinary runs to a worker with a tracker, which serves every capability, also later ones", async () => {
  const waiting = await queueRun(instance, "gpu");
  await waitsFor(instance, waiting, "capability gpu");
  const tracker = await startFakeRest();
  const full = await instance.start([], { NAME: "full", ...tracker.settings });
  expect((await liveWorkers(instance.db)).filter(({ runs_with }) => runs_with)).toMatchObject([
    { capabilities: ["*"] },
  ]);
  expect(workersOf(await endOf(instance, waiting))).toEqual(["full"]);

  instance.write({
    "actions/late.job.md": reporting(),
    "activity-definitions/late.md": manualDefinition({ steps: [step("late.job"), step("a.job")] }),
  });
  await instance.json("sync-activity-definitions");
  expect(workersOf(await runToEnd(instance, "late"))[0]).toBe("full");

  // With the ordinary worker gone, the task waits for it rather than going to the null sink.
  expect(await full.stop()).toBe(0);
  const task = await queueRun(instance, "task");
  await instance.start(["--roles", "worker"], { ...tracker.settings, PORT: "" });
  expect((await endOf(instance, task)).status).toBe("completed");
  expect(await instance.db.ledgerStep.findMany({ where: { run_id: task } })).toMatchObject([{ tracker: "rest" }]);
  expect(await workers.a.stop()).toBe(0);
  await tracker.close();
});

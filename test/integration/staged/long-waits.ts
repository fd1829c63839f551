/** The limits of time that are too long to wait for, on a clock that the tests move. */
import { jetstreamManager } from "@nats-io/jetstream";
import { Context } from "@temporalio/activity";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { Attempt } from "../../../src/engine/attempt.ts";
import { liveWorkers, reportAlive } from "../../../src/engine/workers.ts";
import { connectBus } from "../../../src/ingest/bus/bus.ts";
import { connectNats } from "../../../src/ingest/bus/connection.ts";
import { CONSUMER, STREAM, SUBJECT } from "../../../src/ingest/bus/stream.ts";
import { requireWorker } from "../../../src/operations/await-run.ts";
import { cancelRun } from "../../../src/operations/run-control.ts";
import { routeEvents } from "../../../src/routing/route.ts";
import { takeFromOutbox } from "../../../src/routing/router.ts";
import { missedUntil, noteAlive } from "../../../src/routing/schedules/uptime.ts";
import { findSession, openSession } from "../../../src/store/sessions.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { closeDuplicates } from "../../../src/trackers/ledger/duplicates.ts";
import { createStepActivities } from "../../../src/worker/activities.ts";
import { emitTasks } from "../../../src/worker/emit.ts";
import { checkOverdue } from "../../../src/worker/overdue.ts";
import { actionFile, startReceiver } from "../../support/actions.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { fence, markdown } from "../../support/definitions.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { type Answer, startFakeModel } from "../../support/fake-model.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile, onEvents } from "../../support/manual.ts";
import { startNats } from "../../support/servers.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

let answer: Answer;
const model = await startFakeModel(() => answer);
const [github, receiver] = await Promise.all([startFakeGitHub(), startReceiver()]);
const proxy = await startFaultProxy(github.url);
const repo = github.addRepo("acme/app");
const vault = github.addRepo("acme/vault", { private: true });
const notes = github.addRepo("acme/notes", { private: true });
github.commit(vault.full_name, { secret: "text" });

const task = { title: "T", repo: "acme/app" };
const reading = (source: object) => ({ context_sources: [{ name: "a", ...source }] });
const putOff = { action: "issue.update", with: { number: "{{ event.issue_number }}", due: "1d" } };
const stage = await createStage(
  {
    "actions/web.md": actionFile({ http: { url: receiver.url }, retry: { attempts: 12 } }),
    ...definitionFile("calling", {}, { steps: [{ action: "web" }] }),
    ...definitionFile("chat", {}, { steps: [{ action: "notify", with: { text: "Hello" } }] }),
    ...definitionFile("plain", {}, { task }),
    ...definitionFile("due", {}, { task: { ...task, due: "1d" } }),
    ...definitionFile("put-off", onEvents("task.overdue"), { steps: [putOff] }),
    ...definitionFile("faulty", reading({ type: "http", url: receiver.url }), { condition: "context.a == {}", task }),
    ...definitionFile("copying", reading({ type: "repo-file", repo: vault.full_name, path: "secret" }), {
      task: { repo: notes.full_name, title: "{{ context.a.text }}" },
    }),
    "activity-definitions/asking.md": markdown(
      "trigger: { type: manual }",
      fence("instruction", "id: ask\nprompt: Propose\nallow: { repos: [acme/app] }"),
    ),
  },
  {
    ...{ ...model.env(), ...github.settings, GITHUB_API_URL: proxy.url },
    ...{ NOTIFY_URL: receiver.url, HTTP_ALLOWED_HOSTS: "127.0.0.1" },
  },
);
const { db, services, pass, stepOf } = stage;
await db.$executeRaw`ALTER TABLE task_spawn_log ADD CHECK (lineage <> 'faulty')`;
github.addIssue(repo, {});

afterAll(() => {
  model.stop();
  return Promise.all([stage.remove(), github.close(), receiver.close(), proxy.close()]);
});

let clock: Clock;
beforeEach(async () => {
  proxy.reset();
  receiver.reset();
  await db.$executeRaw`DELETE FROM tracker_states`;
  clock = stopClock();
});

const start = (definition: string) => queueRun(stage, definition);
const failedWith = (text: string) => ({ status: "failed", error: expect.stringContaining(text) });
const report = () => reportAlive(db, { ...services.worker, runs_with: null, specialist: false });

test("notify tries for an hour", async () => {
  receiver.answer = () => ({ status: 503 });
  const [taken, refused] = [await start("chat"), await start("chat")];
  for (const id of [taken, refused]) expect(await pass(id)).toHaveProperty("waitMs");
  clock.advance(HOUR);
  expect(await pass(refused)).toHaveProperty("waitMs");

  receiver.answer = () => ({ status: receiver.requests.length === 4 ? 200 : 503 });
  expect(await pass(taken)).toMatchObject(COMPLETED);
  await db.ledgerStep.updateMany({ where: { run_id: refused }, data: { not_before: null } });
  clock.advance(1);
  expect(await pass(refused)).toMatchObject(failedWith("has not taken the message for an hour"));
});

test("an action's pause doubles from 1 second to 5 minutes, which no Retry-After exceeds", async () => {
  receiver.answer = () => ({ status: 503, headers: receiver.requests.length === 2 ? { "retry-after": "9999" } : {} });
  const id = await start("calling");
  const pauses = [];
  while (pauses.length < 10) {
    await report();
    const { waitMs } = await pass(id);
    pauses.push(waitMs / SECOND);
    clock.advance(waitMs);
  }
  expect(pauses).toEqual([1, 300, 4, 8, 16, 32, 64, 128, 256, 300]);
});

describe("a fault in planning", () => {
  test("is tried again at most 10 minutes apart", async () => {
    const id = await start("faulty");
    await stage.plan(id);
    clock.advance(DAY);
    expect(await pass(id)).toMatchObject({ waitMs: 10 * MINUTE });
  });

  test("does not keep a run waiting that was cancelled meanwhile", async () => {
    const id = await start("faulty");
    await stage.plan(id);
    clock.advance(DAY);
    receiver.answer = () => cancelRun(stage.store, id).then(() => ({}));
    expect(await pass(id)).toEqual({ plan: true, jobs: [], waitMs: SECOND });
    expect(await db.activityRun.findFirst({ where: { id } })).toMatchObject({ plan_fault: expect.any(String) });
    clock.advance(SECOND);
    expect(await pass(id)).toMatchObject({ status: "cancelled" });
  });
});

test("the tasks and reads of a tracker that stays down wait 10 minutes at most", async () => {
  proxy.decide = () => ({ status: 401 });
  const ids = [await start("plain"), await start("copying")];
  for (const id of ids) await pass(id);
  clock.advance(30 * DAY);
  for (const id of ids) expect(await pass(id)).toMatchObject({ waitMs: 10 * MINUTE });

  proxy.reset();
  clock.advance(10 * MINUTE);
  for (const id of ids) expect(await pass(id)).toMatchObject(COMPLETED);
});

test("that a repository is private is believed for 5 seconds", async () => {
  const origin = performance.now() + MINUTE;
  const now = vi.spyOn(performance, "now");
  onTestFinished(() => now.mockRestore());
  const copyAt = async (ms: number) => {
    now.mockReturnValue(origin + ms);
    return pass(await start("copying"));
  };
  expect(await copyAt(0)).toMatchObject(COMPLETED);
  notes.private = false;
  expect(await copyAt(5000)).toMatchObject(COMPLETED);
  expect(await copyAt(5001)).toMatchObject(failedWith("which is private"));
});

describe("a worker", () => {
  test("counts as stopped after 8 seconds of silence", async () => {
    // Postgres's clock stands still in a transaction.
    await db.$transaction(async (tx) => {
      await reportAlive(tx, { ...services.worker, runs_with: null, specialist: false });
      const live = [];
      for (const ms of [7999, 1]) {
        await tx.$executeRaw`UPDATE workers SET alive_until = alive_until - ${ms} * interval '1 ms'`;
        live.push((await liveWorkers(tx)).length);
      }
      expect(live).toEqual([1, 0]);
    });
  });

  test("loses its step after TRACKER_TIMEOUT_SECONDS and 6 more", async () => {
    const id = await start("plain");
    await stage.plan(id);
    const step = await stepOf(id);
    const claimed = [];
    for (const ms of [0, 26 * SECOND - 1, 1]) {
      clock.advance(ms);
      claimed.push((await Attempt.claim(services, step.id))?.step.attempt);
    }
    expect(claimed).toEqual([1, undefined, 2]);
  });

  test("stops its step when Postgres has not answered for TRACKER_TIMEOUT_SECONDS", async () => {
    const heartbeat = vi.fn();
    const activity = vi.spyOn(Context, "current").mockReturnValue({ heartbeat } as any);
    onTestFinished(() => activity.mockRestore());
    receiver.answer = () => new Promise(() => {});
    const id = await start("calling");
    await Promise.all([report(), stage.plan(id)]);
    await emitTasks(services, id);
    const performed = createStepActivities(services).performStep(id, (await stepOf(id)).id);
    await expect.poll(() => receiver.requests).toHaveLength(1);

    await db.$transaction(async (tx) => {
      await tx.$executeRaw`LOCK TABLE activity_runs`;
      clock.advance(20 * SECOND);
      heartbeat.mockClear();
      await expect.poll(() => heartbeat.mock.calls.length).toBeGreaterThan(1);
      expect(await stepOf(id)).toMatchObject({ status: "sending" });
      clock.advance(SECOND + 1);
      await expect.poll(() => stepOf(id)).toMatchObject({ status: "pending", wait_kind: "worker" });
    });
    await performed;
  });

  test("that was last seen 20 seconds ago is not waited for by `run`", async () => {
    await db.scheduleUptime.deleteMany();
    await noteAlive(db, Date.now());
    clock.advance(20 * SECOND - 1);
    await clock.through(requireWorker(stage.store));
    clock.advance(1);
    await expect(clock.through(requireWorker(stage.store))).rejects.toThrow("No worker is running");
  });
});

test("an occurrence is missed after a break of over 6 seconds, or when it has waited for 10 minutes", async () => {
  await db.scheduleUptime.deleteMany();
  const beat = async (ms: number) => {
    await noteAlive(db, ms);
    return missedUntil(db, ms);
  };
  expect([await beat(0), await beat(6000), await beat(12_001)]).toEqual([0, 0, 12_001]);
  await db.scheduleUptime.updateMany({ data: { seen_at: new Date(HOUR) } });
  expect(await beat(HOUR)).toBe(50 * MINUTE);
});

test("twins are looked for during a day", async () => {
  const id = await start("plain");
  proxy.next("fail");
  await pass(id);
  clock.advance(5 * MINUTE);
  expect(await pass(id)).toMatchObject(COMPLETED);
  const looked = [];
  for (const ms of [DAY, 4 * HOUR, 30 * DAY]) {
    proxy.reset();
    clock.advance(ms);
    await closeDuplicates(services, services.sinks, services.log);
    looked.push(proxy.requests.length > 0);
  }
  expect(looked).toEqual([true, true, false]);
});

describe("an overdue task", () => {
  beforeEach(async () => {
    await db.taskState.deleteMany();
    await pass(await start("due"));
    clock.advance(3 * DAY);
  });

  test("that the tracker refuses to show is asked for again in a day", async () => {
    proxy.decide = () => ({ status: 403, body: { message: "Forbidden" } });
    const asked = [];
    for (const ms of [0, DAY - 1, 1]) {
      clock.advance(ms);
      asked.push((await checkOverdue(services)) === true);
    }
    expect(asked).toEqual([true, false, true]);
  });

  test("can be put off 8 times by a rule", async () => {
    const endings = [];
    while (endings.length < 12 && (await checkOverdue(services)) === true) {
      const { runs } = await routeEvents(db, await services.catalogues.latest(), await takeFromOutbox(db));
      await db.outboxEvent.deleteMany();
      endings.push(await pass(runs[0].run));
      clock.advance(3 * DAY);
    }
    expect(endings).toMatchObject([...Array(8).fill(COMPLETED), failedWith("nested more than 8 deep")]);
  });
});

test("a definition's 1,000,000 tokens are for 24 hours", async () => {
  answer = { text: { tasks: [] }, tokens: { input: 995_000, output: 0 } };
  const endings = [];
  for (const ms of [0, DAY - 1, 1]) {
    clock.advance(ms);
    endings.push(await pass(await start("asking")));
  }
  expect(endings).toMatchObject([COMPLETED, failedWith("LLM_TOKENS_PER_DEFINITION_DAY is 1000000"), COMPLETED]);
});

test("a session of the console lasts 7 days", async () => {
  const secret = await openSession(db, {}, ADMIN);
  clock.advance(7 * DAY - 1);
  expect(await findSession(db, {}, [secret])).toMatchObject({ caller: ADMIN });
  clock.advance(1);
  expect(await findSession(db, {}, [secret])).toBeNull();
});

describe("on the bus", () => {
  const envelope: any = { id: "1", type: "a", publisher: "test", attributes: {} };
  let nats: Awaited<ReturnType<typeof startNats>>;
  let connection: Awaited<ReturnType<typeof connectNats>>;

  beforeAll(async () => {
    nats = await startNats();
    connection = await connectNats({ NATS_URL: nats.url });
  });
  afterAll(() => connection.close().then(nats.remove));

  test("an acknowledgement is awaited for 3 seconds", async () => {
    const bus = await connectBus({ NATS_URL: nats.url } as any, services.log);
    onTestFinished(() => bus.close());
    // There is no stream any more, and a listener keeps NATS from saying so.
    const listener = connection.subscribe(SUBJECT);
    onTestFinished(() => listener.unsubscribe());
    await (await jetstreamManager(connection)).streams.delete(STREAM);
    vi.useRealTimers().useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const failed = vi.fn();
    bus.publish(envelope).catch(failed);
    await vi.advanceTimersByTimeAsync(2999);
    expect(failed).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(failed).toHaveBeenCalledWith(new Error("NATS did not acknowledge the event in time"));
    vi.useRealTimers();
  });

  test("a router that cannot store tries every 2 seconds, and a dead one's messages are free after 15", async () => {
    const bus = await connectBus({ NATS_URL: nats.url } as any, services.log);
    onTestFinished(() => bus.close());
    await bus.publish(envelope);
    const tries = [];
    bus.consume(async () => {
      if (tries.push(clock.elapsed()) < 8) throw new Error("Postgres is away");
    });
    await expect.poll(() => tries.length).toBe(1);
    // Something else may be asleep too, such as the loop that pulls, so the wakes are not counted.
    while (tries.length < 8) {
      await clock.wake();
      await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    }
    await expect.poll(() => bus.backlog()).toBe(0);
    expect(tries.slice(1).map((at, index) => at - tries[index])).toEqual([100, 500, 1000, 2000, 2000, 2000, 2000]);

    const { config } = await (await jetstreamManager(connection)).consumers.info(STREAM, CONSUMER);
    expect(config.ack_wait).toBe(15e9);
  });
});

/** `make release-fixtures`: drives the built product, and keeps what it stored under the version in package.json. */
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { jetstreamManager } from "@nats-io/jetstream";
import { Client } from "@temporalio/client";
import { NativeConnection, Worker } from "@temporalio/worker";
import { expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";
import { connectNats } from "../../src/ingest/bus/connection.ts";
import { STREAM, SUBJECT } from "../../src/ingest/bus/stream.ts";
import { openSession } from "../../src/store/sessions.ts";
import { ADMIN } from "../../src/store/tokens.ts";
import { startReceiver } from "../support/actions.ts";
import { BUILD_ENV, type Build, sendBuild } from "../support/builds.ts";
import { recorded } from "../support/deliveries.ts";
import { startFakeModel } from "../support/fake-model.ts";
import { startFakeRest } from "../support/fake-rest.ts";
import { API_TOKEN, createInstance, SECRET } from "../support/instance.ts";
import { ended, runByHand } from "../support/manual.ts";
import { query, temporalAddress } from "../support/servers.ts";
import { waitsFor } from "../support/steps.ts";
import { RELEASES, rowCounts, type Surroundings } from "./fixtures.ts";
import { EVENT_TYPES, FILES, OTHER_ROWS } from "./project.ts";
import { createScrubber } from "./scrub.ts";

test("records this release", async () => {
  const folder = join(RELEASES, JSON.parse(readFileSync(packagePath("package.json"), "utf8")).version);
  expect(existsSync(folder), "This version is recorded already. Raise the one in package.json").toBe(false);
  const stage = await setStage();
  const { instance, tracker, scrub } = stage;
  const service = await instance.start();
  const histories = { ...(await recordRuns(stage)), ...(await recordWakes(stage)) };
  const open = await leaveWorkOpen(stage, service);
  const database = await dumpDatabase(stage);
  const surroundings: Surroundings = {
    recorded_at: new Date().toISOString(),
    ...{ builds: stage.builds, issues: tracker.issues, ...open },
  };

  const files = [
    ["database.sql", scrub.dump(database)],
    ["surroundings.json", `${scrub.text(JSON.stringify(surroundings, null, 2))}\n`],
    ...Object.entries(histories).map(([name, history]) => [`histories/${name}.json`, scrub.history(history)]),
  ];
  for (const [file, text] of files) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), text);
  }
});

type Stage = Awaited<ReturnType<typeof setStage>>;

async function setStage() {
  const tracker = await startFakeRest();
  const deploy = await startReceiver();
  deploy.answer = ({ url, headers }) => ({
    status: url === "/refused" ? 400 : headers["x-activity-attempt"] === "1" ? 503 : 200,
  });
  const model = await startFakeModel(() => ({
    text: { tasks: [{ title: `proposal ${model.questions.length}`, body: "" }] },
  }));
  const env = { ...BUILD_ENV, ...tracker.settings, ...model.env(), DEPLOY_URL: deploy.url };
  const instance = await createInstance({ files: FILES, env });
  const nats = await connectNats({ NATS_URL: instance.nats.url });
  const connection = await NativeConnection.connect({ address: temporalAddress() });
  const temporal = new Client({ connection, namespace: instance.namespace });
  onTestFinished(async () => {
    model.stop();
    await Promise.all([nats.close(), connection.close(), tracker.close(), deploy.close(), instance.remove()]);
  });

  const builds: Build[] = [];
  function send(kind: string, job: string, parts: string[] = []) {
    const build = { kind, job, parts, id: `build-${builds.length + 1}`, at: new Date().toISOString() };
    builds.push(build);
    return sendBuild(instance, build);
  }
  /** Gives the id of the build's run. */
  async function run(...build: Parameters<typeof send>) {
    return (await instance.runsOf(await send(...build)))[0].id;
  }
  const scrub = createScrubber({ [instance.namespace]: "default", [new URL(tracker.url).host]: "tracker.example" }, [
    ...[SECRET, API_TOKEN, tracker.token, env.LLM_API_KEY, env.WEBHOOK_SECRET_CI],
  ]);
  return { instance, tracker, nats, connection, temporal, builds, send, run, scrub };
}

/** Waits for the execution to end. Without `runId` it is the latest. */
async function historyOf({ temporal }: Stage, workflowId: string, runId?: string) {
  const handle = temporal.workflow.getHandle(workflowId, runId);
  await expect.poll(async () => (await handle.describe()).status.name).not.toBe("RUNNING");
  return handle.fetchHistory();
}

/** Wakes a workflow until its history is so large that Temporal has it continue as new, and gives that history. */
async function outgrow(stage: Stage, workflowId: string) {
  const handle = stage.temporal.workflow.getHandle(workflowId);
  const { runId } = await handle.describe();
  for (let sent = 0; sent < 16 && (await handle.describe()).runId === runId; sent++) {
    await handle.signal("wake", "x".repeat(480_000));
    await sleep(1000);
  }
  const history = await historyOf(stage, workflowId, runId);
  expect(history.events?.at(-1)?.workflowExecutionContinuedAsNewEventAttributes).toBeTruthy();
  return history;
}

async function recordRuns(stage: Stage) {
  const { instance, run } = stage;
  async function historyAs(status: string, id: string) {
    expect(await ended(instance, id)).toMatchObject({ status });
    return historyOf(stage, id);
  }
  /** Waits, without a timer, for a person to release a task. */
  async function held(job: string) {
    const id = await run("capped", job, ["a", "b"]);
    await waitsFor(instance, id, "release");
    return id;
  }

  const [released, outgrown, approved] = [await held("released"), await held("outgrown"), await run("asked", "docs")];
  await waitsFor(instance, approved, "approval");
  const continued = await outgrow(stage, outgrown);
  await instance.json("release", "capped");
  await instance.json("approve", approved);
  return {
    "run-plain": await historyAs("completed", await run("plain", "first")),
    "run-failed": await historyAs("failed", await run("broken", "first")),
    "run-released": await historyAs("completed", released),
    "run-approved": await historyAs("completed", approved),
    "run-slow-step": await historyAs("completed", (await runByHand(instance, "slow")).id),
    "run-undone": await historyAs("rolled_back", (await runByHand(instance, "undone")).id),
    "run-continued-as-new": continued,
    "run-after-continuing": await historyAs("completed", outgrown),
  };
}

async function recordWakes(stage: Stage) {
  const { instance, temporal, connection } = stage;
  // As after three days of downtime.
  await instance.db.$executeRaw`
    UPDATE schedules SET cursor = cursor - interval '3 days', next_at = next_at - interval '3 days', version = version + 1`;
  await expect.poll(() => instance.db.activityRun.count({ where: { lineage: "daily", status: "completed" } })).toBe(1);
  const { temporal_id } = await instance.db.schedule.findFirstOrThrow();
  const actions = async () => (await temporal.schedule.getHandle(temporal_id).describe()).info.recentActions;
  await expect.poll(actions).not.toEqual([]);
  const rung = await historyOf(stage, (await actions())[0].action.workflow.workflowId);

  // A wake sleeps only when Temporal's clock is ahead, so here the activity is scripted to say that it is.
  const taskQueue = "early";
  const worker = await Worker.create({
    ...{ connection, taskQueue, namespace: instance.namespace },
    workflowBundle: { codePath: packagePath("dist/workflows.js") },
    activities: { wakeSchedule: async () => 2000 },
  });
  const early = await worker.runUntil(async () => {
    const handle = await temporal.workflow.start("WakeScheduleWorkflow", {
      taskQueue,
      workflowId: "early",
      args: ["daily"],
    });
    return outgrow(stage, "early").finally(() => handle.terminate());
  });
  return { "schedule-wake": rung, "schedule-early-and-continued-as-new": early };
}

/** Leaves work at each place where it can wait, by taking away one part after another. */
async function leaveWorkOpen({ instance, nats, send, run }: Stage, service: { stop(): Promise<unknown> }) {
  const { db } = instance;
  const deliveries = ["push-one-commit", "issue-opened"];
  const push = recorded(deliveries[0]);
  await instance.deliver(push);
  const headers = Object.entries(push.headers).map(([name, value]) => [
    name,
    /-delivery$/i.test(name) ? "again" : value,
  ]);
  await instance.deliver({ ...push, headers: Object.fromEntries(headers) });
  await instance.runsOf((await instance.send(recorded(deliveries[1]))).body.event_id);
  await fetch(`${instance.url}/webhooks/ci`, { method: "POST", body: "{}" });
  const authorization = `Bearer ${instance.variables.ACTIVITY_API_TOKEN}`;
  await fetch(`${instance.url}/api/health`, { headers: { authorization } });
  nats.publish(SUBJECT, "not an event");
  for (const kind of ["keyed", "broken", "broken"]) await ended(instance, await run(kind, "main"));
  await waitsFor(instance, await run("asked", "tests"), "approval");
  await waitsFor(instance, await run("capped", "held", ["a", "b"]), "release");
  await expect.poll(() => db.alert.count()).toBe(1);
  await instance.json("tokens", "create", "ci", "--scopes", "read");
  await openSession(db, { ACTIVITY_API_TOKEN: API_TOKEN }, ADMIN);
  await service.stop();

  const lockedOut = await instance.start([], { ISSUE_CORE_TOKEN: "a-revoked-token" });
  await waitsFor(instance, await run("plain", "outage"), "rest: ");
  await lockedOut.stop("SIGKILL");

  const noWorker = await instance.start(["--roles", "ingest,router"]);
  await run("plain", "queued");
  await run("keyed", "main");
  await noWorker.stop();

  const noRouter = await instance.start(["--roles", "ingest"]);
  await send("plain", "streamed");
  const stored = await (await jetstreamManager(nats)).streams.getMessage(STREAM, { last_by_subj: SUBJECT });
  await instance.nats.stop();
  await send("plain", "outboxed");
  await noRouter.stop();

  const plain = ["outage", "queued", "streamed", "outboxed"].map((job) => `plain ${job}`);
  const to_come = [...plain, "burst", "capped held b", "proposal 2"];
  return { deliveries, to_come, message: { subject: SUBJECT, data: stored?.string() ?? "" } };
}

async function dumpDatabase({ instance }: Stage) {
  const url = String(instance.variables.DATABASE_URL);
  await query(url, OTHER_ROWS);
  await instance.db.apiToken.updateMany({ data: { created_by: "operator" } });
  await instance.db.approvalTask.updateMany({ where: { decided_by: { not: null } }, data: { decided_by: "operator" } });
  await instance.db.runDecision.updateMany({ data: { decided_by: "operator" } });
  await instance.db.eventType.deleteMany({ where: { type: { notIn: EVENT_TYPES } } });
  await instance.db.catalogueEntry.deleteMany({ where: { kind: "event_type", name: { notIn: EVENT_TYPES } } });
  const empty = Object.entries(await rowCounts(instance)).filter(([, count]) => count === 0);
  expect(empty, "Every table needs a row").toEqual([]);
  return execFileSync("pg_dump", ["--inserts", "--no-owner", "--no-privileges", url], { encoding: "utf8" });
}

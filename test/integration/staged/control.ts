/** What `pause`, `cancel` and `retry` do to a step that has already tried to send. */
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { DAY, HOUR, MINUTE } from "../../../src/common/duration.ts";
import { reportAlive } from "../../../src/engine/workers.ts";
import { decideApproval, listApprovals } from "../../../src/operations/approvals.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { cancelRun, retryFailed, setRunPaused } from "../../../src/operations/run-control.ts";
import { showRun } from "../../../src/operations/runs.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { actionFile, startReceiver, unique } from "../../support/actions.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { startFakeRest } from "../../support/fake-rest.ts";
import { isCreation, startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const [github, rest, receiver] = await Promise.all([startFakeGitHub(), startFakeRest(), startReceiver()]);
const [toGitHub, toRest] = await Promise.all([startFaultProxy(github.url), startFaultProxy(rest.url)]);
const repo = github.addRepo("acme/app");
const params = { key: { type: "string", default: "k" }, number: { type: "integer", default: 1 } };
const task = { title: "T", repo: "acme/app" };
const closing = { action: "issue.close", with: { repo: "acme/app", number: "{{ params.number }}", comment: "Done" } };
const stage = await createStage(
  {
    ...definitionFile("chat", {}, { steps: [{ action: "notify", with: { text: "Hello" } }] }),
    ...definitionFile("calling", {}, { steps: [{ action: "call" }] }),
    ...definitionFile("keyed", { params }, { task: { ...task, key: "{{ params.key }}" } }),
    ...definitionFile("rest", { params }, { task: { ...task, tracker: "rest", key: "{{ params.key }}" } }),
    ...definitionFile("replacing", {}, { task: { ...task, key: "k", on_repeat: "replace", order: "{{ now }}" } }),
    ...definitionFile(
      "asking",
      {},
      {
        rollback: "manual",
        steps: [
          { id: "open", action: "issue.create", with: task },
          { action: "notify", id: "tell", with: { text: "Hello" } },
        ],
      },
    ),
    ...definitionFile("closing", { params }, { steps: [closing] }),
    ...definitionFile("approved", { governance: { approval: "always", approval_expires: "1d" } }, { task }),
    "actions/call.md": actionFile({ name: "call", http: { url: receiver.url }, retry: { attempts: 5 } }),
  },
  {
    ...{ ...rest.settings, ISSUE_SINK: "github,rest", ISSUE_CORE_URL: toRest.url, NOTIFY_URL: receiver.url },
    ...{ GITHUB_API_URL: toGitHub.url, GITHUB_TOKEN: github.token },
  },
);
const { db, store, pass } = stage;
afterAll(() => Promise.all([stage.remove(), ...[github, rest, receiver, toGitHub, toRest].map((one) => one.close())]));

let clock: Clock;
beforeEach(async () => {
  for (const one of [receiver, toGitHub, toRest]) one.reset();
  await db.trackerState.deleteMany();
  clock = stopClock();
});

const writes = () => [...receiver.requests, ...toGitHub.requests, ...toRest.requests].filter((r) => r.method !== "GET");
const waitOf = async (id: string) => (await showRun(store, id)).waiting_for;

async function passLater(id: string) {
  clock.advance(15 * MINUTE);
  return pass(id);
}

const PAUSES = {
  definition: (definition, _id, paused) => setPaused(store, definition, paused ? "ana" : null),
  run: (_definition, id, paused) => setRunPaused(store, id, paused),
};

const FIRST_REPLIES = {
  "a refused message": ["chat", () => (receiver.answer = () => ({ status: 429 }))],
  "a failed try of an operator's action": ["calling", () => (receiver.answer = () => ({ status: 503 }))],
  "a rate limit": ["keyed", () => toGitHub.next("rate-limit")],
  "an unclear reply, and nothing stored": ["keyed", () => toGitHub.next("fail")],
  "an unclear reply of a tracker that cannot be searched": ["rest", () => toRest.next("store-then-garble")],
};

describe.each(Object.entries(FIRST_REPLIES))("after %s", (_name, [definition, misbehave]: any) => {
  async function tried() {
    misbehave();
    await reportAlive(db, { id: stage.services.worker.id, capabilities: ["*"], runs_with: null, specialist: false });
    const id = await queueRun(stage, definition, { key: unique() });
    await pass(id);
    expect(writes()).toHaveLength(1);
    receiver.answer = () => ({});
    return id;
  }

  test.each(Object.entries(PAUSES))("nothing new is sent while the %s is paused", async (_what, pause) => {
    const id = await tried();
    await pause(definition, id, true);
    await passLater(id);
    await passLater(id);
    expect(writes()).toHaveLength(1);
    expect(await waitOf(id)).toMatch(/^an operator to/);

    await pause(definition, id, false);
    expect(await pass(id)).toMatchObject(COMPLETED);
    expect(writes()).toHaveLength(2);
  });

  test("nothing new is sent once the run is cancelled", async () => {
    const id = await tried();
    await cancelRun(store, id);
    if (definition === "rest") {
      expect(await passLater(id)).toMatchObject({ waitMs: null });
      expect(await waitOf(id)).toContain("cancel --abandon");
      expect(await cancelRun(store, id, { abandon: true })).toMatchObject({ id, unconfirmed_writes: 1 });
      expect((await stage.stepOf(id)).error).toContain("The tracker may have it");
    }
    expect(await passLater(id)).toMatchObject({ status: "cancelled" });
    expect(writes()).toHaveLength(1);
    expect(await db.issueKey.count({ where: { held_by: { not: null } } })).toBe(0);
  });
});

test("a pause that comes while a step reads stops its write", async () => {
  const id = await queueRun(stage, "closing", { number: github.addIssue(repo, {}).number });
  toGitHub.next("hold", ({ method }) => method === "GET");
  const passing = pass(id);
  await expect.poll(toGitHub.heldCount).toBe(1);
  await setPaused(store, "closing", "ana");
  await toGitHub.release();
  await passing;
  expect(writes()).toEqual([]);
  await setPaused(store, "closing", null);
  expect(await pass(id)).toMatchObject(COMPLETED);
});

test("a cancelled step still finds the issue that it has made", async () => {
  toGitHub.decide = (request) => (isCreation(request) ? "store-then-500" : writes().length > 0 ? "fail" : "pass");
  const id = await queueRun(stage, "keyed", { key: unique() });
  await pass(id);
  await cancelRun(store, id);
  toGitHub.decide = () => "pass";
  await passLater(id);
  expect(await stage.stepOf(id)).toMatchObject({ status: "done", issue_state: "open" });
  expect(writes()).toHaveLength(1);
});

test("a step that is half done ends during a pause", async () => {
  const issue = github.addIssue(repo, {});
  toGitHub.next("rate-limit", ({ method }) => method === "PATCH");
  const id = await queueRun(stage, "closing", { number: issue.number });
  await pass(id);
  await setRunPaused(store, id, true);
  expect(await passLater(id)).toMatchObject(COMPLETED);
  expect(issue.state).toBe("closed");
});

test("a step that is abandoned after it has opened its issue leaves that issue to its key", async () => {
  await pass(await queueRun(stage, "replacing"));
  clock.advance(MINUTE);
  toGitHub.decide = ({ method }) => (method === "PATCH" ? "fail" : "pass");
  const id = await queueRun(stage, "replacing");
  await pass(id);
  await cancelRun(store, id, { abandon: true });
  const { number } = repo.issues.at(-1);
  const step = await stage.stepOf(id);
  expect(step).toMatchObject({ status: "cancelled", issue_number: number, issue_state: "open" });
  const key = await db.issueKey.findUnique({ where: { id: step.key_id } });
  expect(key).toMatchObject({ issue_number: number, task_id: step.id, held_by: null });
});

test("`retry` does not cut short a wait that the tracker has asked for", async () => {
  toGitHub.next({ status: 429, headers: { "retry-after": "600" } });
  const id = await queueRun(stage, "keyed", { key: unique() });
  await pass(id);
  await retryFailed(store, id);
  await pass(id);
  expect(writes()).toHaveLength(1);
});

test("`retry` wakes a step that sleeps after trouble", async () => {
  receiver.answer = () => ({ status: 429, headers: { "retry-after": "600" } });
  const id = await queueRun(stage, "chat");
  expect(await pass(id)).toMatchObject({ waitMs: 10 * MINUTE });
  receiver.answer = () => ({});
  expect(await retryFailed(store, "chat")).toMatchObject({ runs: [id] });
  expect(await pass(id)).toMatchObject(COMPLETED);
});

test("a run that waits for a decision on its rollback is retried only by its own id", async () => {
  receiver.answer = () => ({ status: 400 });
  const id = await queueRun(stage, "asking");
  await pass(id);
  expect((await showRun(store, id)).state).toBe("waiting_for_decision");
  expect(await retryFailed(store, "asking")).toMatchObject({
    runs: [],
    warning: expect.stringContaining("1 run waiting"),
  });
  await setRunPaused(store, id, true);
  await pass(id);
  expect((await retryFailed(store, "asking")).runs).toEqual([]);
  await setRunPaused(store, id, false);
  receiver.answer = () => ({});
  expect(await retryFailed(store, id)).toMatchObject({ runs: [id] });
  expect(await pass(id)).toMatchObject(COMPLETED);
});

describe.each(Object.entries(PAUSES))("an approval's clock stops while the %s is paused", (_what, pause) => {
  async function pausedForAWeek() {
    const id = await queueRun(stage, "approved");
    await pass(id);
    clock.advance(20 * HOUR);
    await pause("approved", id, true);
    expect(await pass(id)).toMatchObject({ waitMs: null });
    clock.advance(7 * DAY);
    await pass(id);
    const [approval] = (await listApprovals(store)).items;
    expect(approval).toMatchObject({ status: "pending", expires_at: new Date(Date.now() + 4 * HOUR).toISOString() });
    return id;
  }

  test("and then goes on with the time that was left", async () => {
    const id = await pausedForAWeek();
    await pause("approved", id, false);
    expect(await pass(id)).toMatchObject({ waitMs: 4 * HOUR });
    clock.advance(4 * HOUR);
    await pass(id);
    expect(await stage.stepOf(id)).toMatchObject({ status: "expired" });
  });

  test("so that it can still be approved", async () => {
    const id = await pausedForAWeek();
    await decideApproval(store, ADMIN, id, { verdict: "approve" });
    await pause("approved", id, false);
    expect(await pass(id)).toMatchObject(COMPLETED);
  });
});

/** Trackers, repositories and sources that fail for a while. */
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { checkWork } from "../../../src/operations/doctor/work.ts";
import { overview } from "../../../src/operations/overview.ts";
import { cancelRun, retryFailed } from "../../../src/operations/run-control.ts";
import { showRun } from "../../../src/operations/runs.ts";
import { probeTrackers } from "../../../src/trackers/ledger/breaker.ts";
import { startReceiver, unique } from "../../support/actions.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { startFakeRest } from "../../support/fake-rest.ts";
import { isCreation, type ProxiedRequest, startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const [github, rest, receiver] = await Promise.all([startFakeGitHub(), startFakeRest(), startReceiver()]);
const [toGitHub, toRest] = await Promise.all([startFaultProxy(github.url), startFaultProxy(rest.url)]);
const params = { repo: { type: "string", default: "acme/app" }, title: { type: "string", default: "T" } };
const task = { title: "{{ params.title }}", repo: "{{ params.repo }}" };
const reading = (source: object) => ({ params, context_sources: [{ name: "a", ...source }] });
const stage = await createStage(
  {
    ...definitionFile("github", { params }, { task }),
    ...definitionFile("rest", { params }, { task: { ...task, tracker: "rest" } }),
    ...definitionFile("file", reading({ type: "issues", repo: task.repo }), { condition: "size(context.a) > 9", task }),
    ...definitionFile("http", reading({ type: "http", url: receiver.url }), { condition: "context.a != {}", task }),
  },
  {
    ...rest.settings,
    ISSUE_SINK: "github,rest",
    ISSUE_CORE_URL: toRest.url,
    GITHUB_API_URL: toGitHub.url,
    GITHUB_TOKEN: github.token,
    HTTP_ALLOWED_HOSTS: "127.0.0.1",
  },
);
const { db, store, pass } = stage;
afterAll(() => Promise.all([stage.remove(), ...[github, rest, receiver, toGitHub, toRest].map((one) => one.close())]));

let clock: Clock;
beforeEach(async () => {
  for (const one of [receiver, toGitHub, toRest]) one.reset();
  await db.$executeRaw`TRUNCATE activity_runs, tracker_states CASCADE`;
  rest.issues.length = 0;
  clock = stopClock();
});

const waitOf = async (id: string) => (await showRun(store, id)).waiting_for;
const down = async () => (await overview(store)).paused_trackers.map(({ tracker }) => tracker);
const doctor = async () => (await checkWork(store)).map(({ message }) => message).join("\n");
const freshRepo = () => github.addRepo(`acme/${unique()}`);
const concerns = (repo: string) => (request: ProxiedRequest) => `${request.path} ${request.body}`.includes(repo);

async function start(definition: string, repo: string, titles = ["T"], changes = {}) {
  const ids = [];
  for (const title of titles) {
    ids.push(await queueRun(stage, definition, { repo, title }));
    await pass(ids.at(-1), changes);
  }
  return ids;
}

/** Does what a worker would do at this moment, and again after each of these waits. */
async function work(...waitsMs: number[]) {
  for (const ms of waitsMs) {
    clock.advance(ms);
    await probeTrackers(db);
    const where = { status: "pending", OR: [{ not_before: null }, { not_before: { lte: new Date() } }] };
    for (const { run_id } of await db.ledgerStep.findMany({ where, orderBy: { seq: "asc" } })) await pass(run_id);
  }
}

/** A round of probes: the oldest step and a new one, in either order. */
const ROUND = [30 * SECOND, 30 * SECOND];
const FIVE = ["1", "2", "3", "4", "5"];

describe("one bad repository backs off alone", () => {
  test.each([
    ["answers 5xx to reads", "github", toGitHub, (request) => request.method === "GET", "500"],
    ["answers 5xx to creations", "github", toGitHub, isCreation, "500"],
    ["answers 5xx to creations", "rest", toRest, isCreation, "500"],
    ["hangs", "github", toGitHub, () => true, "(in time|Time ran out)"],
  ])("when it %s, on %s", async (how, tracker, proxy, matches, cause) => {
    const [bad, good] = [freshRepo().full_name, freshRepo().full_name];
    const hangs = how === "hangs";
    proxy.decide = (request) => (concerns(bad)(request) && matches(request) ? (hangs ? "hold" : "fail") : "pass");
    const ids = await start(tracker, bad, FIVE, hangs ? { timeoutMs: 100 } : {});
    if (matches !== isCreation) expect(await down()).toEqual([]);
    expect(proxy.requests.filter(concerns(bad)).filter(isCreation).length).toBeLessThanOrEqual(3);
    expect(await pass(await queueRun(stage, tracker, { repo: good }))).toMatchObject(COMPLETED);

    if (!hangs) await work(0, 2 * MINUTE, ...ROUND);
    expect(await down()).toEqual([]);
    for (const id of ids) expect(await waitOf(id)).toMatch(new RegExp(`${bad}.*${cause}`));
    expect(await doctor()).toMatch(new RegExp(`${ids[0]}.*${bad}.*${cause}`));
    expect(await pass(await queueRun(stage, tracker, { repo: good }))).toMatchObject(COMPLETED);

    proxy.reset();
    await work(2 * MINUTE, 0, 0);
    expect(await db.activityRun.count({ where: COMPLETED })).toBe(7);
  });

  test("when context is read from it", async () => {
    const [bad, good] = [freshRepo().full_name, freshRepo().full_name];
    toGitHub.decide = (request) => (concerns(bad)(request) ? "fail" : "pass");
    const [id] = await start("file", bad, FIVE);
    expect([await down(), await waitOf(id)]).toEqual([[], expect.stringMatching(new RegExp(`${bad}.*500`))]);
    expect(await pass(await queueRun(stage, "file", { repo: good }))).toMatchObject(COMPLETED);
    toGitHub.reset();
    clock.advance(SECOND);
    expect(await pass(id)).toMatchObject(COMPLETED);
  });

  test("and so do several, which look like an outage only until another takes a write", async () => {
    toRest.decide = (request) => (concerns("acme/bad")(request) ? "fail" : "pass");
    for (const name of FIVE) await start("rest", `acme/bad${name}`);
    expect(await down()).toEqual(["rest"]);
    expect(await pass(await queueRun(stage, "rest"))).toMatchObject(COMPLETED);
    await work(0, ...ROUND);
    expect(await down()).toEqual([]);
  });
});

test.each([
  ["github", toGitHub],
  ["rest", toRest],
])("%s is down after one failure when a request about no repository fails too", async (tracker, proxy) => {
  proxy.decide = () => ({ status: 502 });
  await start(tracker, freshRepo().full_name);
  expect(await down()).toEqual([tracker]);
  proxy.reset();
  await start(tracker, freshRepo().full_name);
  expect(proxy.requests).toEqual([]);
  await work(2 * SECOND, 0);
  expect([await down(), await db.activityRun.count({ where: COMPLETED })]).toEqual([[], 2]);
});

describe("a tracker that answers 503 to every creation", () => {
  test("for 20 minutes is seen as down and is spared, and then gets the backlog at once, oldest first", async () => {
    toRest.decide = (request) => (isCreation(request) ? { status: 503 } : "pass");
    await start("rest", "acme/app", FIVE);
    await work(2 * SECOND, SECOND);
    for (let minutes = 0; minutes < 20; minutes += 5) {
      for (const ms of [2 * MINUTE, SECOND, 2 * MINUTE, SECOND, MINUTE, SECOND]) {
        toRest.requests.length = 0;
        await work(ms, 0);
        expect([await down(), toRest.requests.filter(isCreation).length]).toEqual([["rest"], 1]);
      }
    }
    expect(await doctor()).toMatch(/Writes to rest have waited.*503/);

    toRest.reset();
    await work(30 * SECOND, 0);
    expect([await down(), rest.issues.map(({ title }) => title)]).toEqual([[], FIVE]);
  });

  test("gets none again on a forge before its settling time, and each once in the end", async () => {
    const repo = freshRepo();
    toGitHub.decide = (request) => (isCreation(request) ? { status: 503 } : "pass");
    await start("github", repo.full_name, FIVE.slice(0, 3));
    expect(await down()).toEqual(["github"]);
    toGitHub.reset();
    await work(30 * SECOND, 0, 89 * SECOND);
    expect(toGitHub.requests.filter(isCreation)).toEqual([]);
    await work(SECOND, 0);
    expect([await down(), repo.issues.map(({ title }) => title)]).toEqual([[], ["1", "2", "3"]]);
  });

  test("is tried at once by `retry`", async () => {
    toRest.decide = (request) => (isCreation(request) ? { status: 503 } : "pass");
    const ids = await start("rest", "acme/app", FIVE);
    toRest.reset();
    await retryFailed(store, ids[2]);
    expect(await pass(ids[2])).toMatchObject(COMPLETED);
    expect(await down()).toEqual([]);
  });

  test("is seen to recover although its oldest task never succeeds", async () => {
    toRest.decide = (request) => (isCreation(request) ? { status: 503 } : "pass");
    await start("rest", "acme/app", ["poison", ...FIVE]);
    await work(2 * SECOND, SECOND);
    toRest.decide = (request) => (concerns("poison")(request) ? "fail" : "pass");
    await work(30 * SECOND, SECOND, 0, MINUTE, MINUTE);
    expect([await down(), rest.issues.length]).toEqual([[], 5]);
  });
});

test("a reply without `number` is named before and after a cancellation, which stops the requests", async () => {
  toRest.decide = (request) => (isCreation(request) ? { status: 201, body: { url: "x" } } : "pass");
  const [id] = await start("rest", "acme/app");
  const cause = "answered 201 to POST /issues, but without a valid `number`";
  for (const text of [await waitOf(id), await doctor()]) expect(text).toContain(cause);

  await cancelRun(store, id);
  await work(0);
  await setPaused(store, "rest", "ana");
  await work(6 * MINUTE);
  for (const text of [await waitOf(id), await doctor()]) expect(text).toMatch(new RegExp(`--abandon.*${cause}`));

  await cancelRun(store, id, { abandon: true });
  expect(await pass(id)).toMatchObject({ status: "cancelled" });
  await setPaused(store, "rest", null);
  expect(toRest.requests.filter(isCreation)).toHaveLength(1);
});

describe("an http source that answers 503", () => {
  test("is asked again, and not before its Retry-After", async () => {
    receiver.answer = () => ({ status: 503, headers: { "retry-after": "120" } });
    const id = await queueRun(stage, "http");
    expect(await pass(id)).toMatchObject({ waitMs: 2 * MINUTE });
    expect(await waitOf(id)).toContain("503");
    receiver.answer = () => ({ body: "{}" });
    clock.advance(2 * MINUTE);
    expect(await pass(id)).toMatchObject(COMPLETED);
  });

  test("fails the run after 10 minutes, or after a Retry-After of at most an hour", async () => {
    receiver.answer = () => ({ status: 503 });
    const id = await queueRun(stage, "http");
    expect(await pass(id)).toMatchObject({ waitMs: SECOND });
    clock.advance(10 * MINUTE - 1);
    receiver.answer = () => ({ status: 503, headers: { "retry-after": "99999" } });
    expect(await pass(id)).toMatchObject({ waitMs: HOUR });
    clock.advance(HOUR);
    expect(await pass(id)).toMatchObject({ status: "failed", error: expect.stringContaining("answered 503") });
  });
});

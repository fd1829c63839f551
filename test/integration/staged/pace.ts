/** Work past a limit of pace waits its turn, and none of it is lost. */

import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { runBatch } from "../../../src/cli/handlers/run/batch.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import * as loop from "../../../src/common/loop.ts";
import { decideHeld } from "../../../src/operations/held-steps.ts";
import { noteAlive } from "../../../src/routing/schedules/uptime.ts";
import { createDatabase, lock } from "../../../src/store/database.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { deliveryLog, redeliveryWindowMs, startCatchUp } from "../../../src/trackers/github/deliveries.ts";
import { fetchMissedDeliveries } from "../../../src/trackers/redeliveries.ts";
import { startReceiver } from "../../support/actions.ts";
import { stopClock } from "../../support/clock.ts";
import { sinkFor } from "../../support/contract/world.ts";
import { fence, markdown } from "../../support/definitions.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { startFakeModel } from "../../support/fake-model.ts";
import { startFakeRest } from "../../support/fake-rest.ts";
import { isCreation, startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";
import { trackerOf } from "../../support/tracker.ts";

let modelMayAnswer = Promise.resolve();
const model = await startFakeModel(() => modelMayAnswer.then(() => ({ text: { tasks: [] } })));
const [rest, github, receiver] = await Promise.all([startFakeRest(), startFakeGitHub(), startReceiver()]);
const [toRest, toGithub] = await Promise.all([startFaultProxy(rest.url), startFaultProxy(github.url)]);
const repo = github.addRepo("acme/app");

const times = <Item>(length: number, make: (index: number) => Item) => Array.from({ length }, (_, at) => make(at));
const writingTo = (tracker: string) =>
  definitionFile(`to-${tracker}`, {}, { task: { title: "T", repo: "acme/app", tracker } });
const stage = await createStage(
  {
    ...writingTo("rest"),
    ...writingTo("github"),
    ...definitionFile(
      "wide",
      {},
      { for_each: times(51, (n) => n), task: { title: "T", repo: "acme/app", tracker: "null" } },
    ),
    "activity-definitions/asking.md": markdown(
      "trigger: { type: manual }",
      fence("instruction", "id: ask\nprompt: Propose\nallow: { repos: [acme/app] }"),
    ),
  },
  {
    ...{ ...model.env(), ...rest.settings, ...github.settings },
    ...{ ISSUE_SINK: "rest,github,null", ISSUE_CORE_URL: toRest.url, GITHUB_API_URL: toGithub.url },
  },
);
const { db, services, pass } = stage;

afterAll(() => {
  model.stop();
  return Promise.all([stage.remove(), ...[rest, github, receiver, toRest, toGithub].map((one) => one.close())]);
});
beforeEach(toGithub.reset);

const queue = (count: number, definition: string) => Promise.all(times(count, () => queueRun(stage, definition)));

test("a tracker gets 4 calls at once, and another does not wait for it", async () => {
  stopClock();
  toRest.decide = () => "hold";
  const passes = Promise.all((await queue(8, "to-rest")).map((id) => pass(id)));
  await expect.poll(() => db.ledgerStep.count({ where: { status: "sending" } })).toBe(8);
  await expect.poll(toRest.heldCount).toBeGreaterThanOrEqual(4);
  expect(await pass(await queueRun(stage, "to-github"))).toMatchObject(COMPLETED);
  expect(toRest.heldCount()).toBe(4);

  toRest.reset();
  await toRest.release();
  expect(await passes).toMatchObject(Array(8).fill(COMPLETED));
  expect(rest.issues).toHaveLength(8);
});

test("new issues on github.com are a second apart", async () => {
  // Only the figure comes from the sink for github.com. The requests go to the stand-in.
  const { writeGapMs } = sinkFor({ ISSUE_SINK: "github", GITHUB_TOKEN: "unused" });
  const sinks = new Map([["github", { ...services.sinks.get("github"), writeGapMs }]]);
  const [first, second, third, fourth] = (await queue(4, "to-github")).map((id) => () => pass(id, { sinks }));
  const clock = stopClock();
  const before = repo.issues.length;
  const written = [];
  toGithub.decide = (request) => {
    if (isCreation(request)) written.push(clock.elapsed());
    return "pass";
  };

  await first();
  const inLine = [second(), third()];
  await expect.poll(() => clock.sleeping() + written.length).toBe(3);
  expect(written).toEqual([0]);
  // Its turn is so far off that it gives up its worker.
  expect(await fourth()).toMatchObject({ waitMs: SECOND });
  for (const count of [2, 3]) {
    await clock.wake();
    await expect.poll(() => written.length).toBe(count);
  }
  expect([...(await Promise.all(inLine)), await clock.through(fourth())]).toMatchObject(Array(3).fill(COMPLETED));
  expect(written).toEqual([0, 1000, 2000, 3000]);
  expect(repo.issues).toHaveLength(before + 4);
});

test.each([
  [16, 4],
  [6, 1],
  [1, 1],
])("with WORKER_CONCURRENCY=%i the model gets %i calls at once", async (WORKER_CONCURRENCY, most) => {
  const settings = { ...stage.settings, WORKER_CONCURRENCY };
  const ids = await queue(most + 2, "asking");
  const clock = stopClock();
  let answer: () => void;
  modelMayAnswer = new Promise((resolve) => (answer = resolve));
  onTestFinished(() => answer());
  model.questions.length = 0;

  const passes = Promise.all(ids.map((id) => pass(id, { settings })));
  const waiting = () => db.activityRun.count({ where: { id: { in: ids }, wait_kind: "model" } });
  await expect.poll(async () => model.questions.length + (await waiting())).toBe(ids.length);
  expect(model.questions).toHaveLength(most);

  answer();
  await passes;
  clock.advance(SECOND);
  for (const id of ids) expect(await pass(id, { settings })).toMatchObject(COMPLETED);
  expect(model.questions).toHaveLength(ids.length);
});

test("a process opens 12 connections to Postgres, and further queries wait for one", async () => {
  const crowded = createDatabase(stage.settings.DATABASE_URL as string);
  onTestFinished(() => crowded.$disconnect());
  const blocked = () => db.$queryRaw<unknown[]>`
    SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`;
  let queries: Promise<{ pid: number }[][]>;
  await db.$transaction(async (tx) => {
    await lock(tx, "crowd");
    const ask = () => crowded.$queryRaw<{ pid: number }[]>`
      SELECT pg_backend_pid() AS pid FROM pg_advisory_xact_lock(hashtextextended('crowd', 0))`;
    queries = Promise.all(times(40, ask));
    await expect.poll(async () => (await blocked()).length).toBeGreaterThanOrEqual(12);
  });
  expect(new Set((await queries).map(([{ pid }]) => pid)).size).toBe(12);
});

test("a run makes 50 tasks, and holds the rest until they are released", async () => {
  stopClock();
  const id = await queueRun(stage, "wide");
  await pass(id);
  const count = (status: string) => db.ledgerStep.count({ where: { run_id: id, status } });
  expect([await count("done"), await count("held")]).toEqual([50, 1]);
  await decideHeld(stage.store, id, "release");
  expect([await pass(id), await count("done")]).toMatchObject([COMPLETED, 51]);
});

test("a batch has 4 runs under way", async () => {
  const clock = stopClock();
  await noteAlive(db, Date.now());
  await db.activityRun.updateMany({ data: { finished_at: new Date() } });
  const quiet = [vi.spyOn(console, "log"), vi.spyOn(console, "error")].map((spy) => spy.mockImplementation(() => {}));
  onTestFinished(() => void vi.restoreAllMocks());
  const lines = times(6, (index) => ({ line: index + 1, params: {} }));
  const request = { definition: "to-rest", params: {}, caller: ADMIN };
  const batch = runBatch(stage.store, stage.settings, request, { name: "batch", lines }, {});

  for (const count of [4, 2]) {
    await expect.poll(clock.sleeping).toBeGreaterThanOrEqual(count);
    const open = await db.activityRun.findMany({ where: { finished_at: null } });
    expect(open).toHaveLength(count);
    for (const { id } of open) await pass(id);
    for (const _ of open) await clock.wake();
  }
  await batch;
  expect(quiet[0]).toHaveBeenLastCalledWith("6 in all: 6 completed");
});

describe("GitHub is asked for failed deliveries", () => {
  beforeEach(async () => {
    github.hooks.length = 0;
    receiver.reset();
    await db.watchedHook.deleteMany();
  });

  /** A hook with a failed delivery of each age, whose id is its place in the list. */
  async function hookWith(ages: number[], read_until = new Date(0), api_url = github.url) {
    const id = github.nextId();
    const deliveries = ages.map((age, index) => ({
      ...{ id: String(index), guid: `${id}-${index}`, event: "issues", body: "{}", status: "", status_code: 502 },
      delivered_at: new Date(Date.now() - age).toISOString(),
    }));
    const config = { url: `${receiver.url}/${id}` };
    github.hooks.push({ id, path: "/orgs/acme", active: true, events: [], config, deliveries });
    await db.watchedHook.create({ data: { tracker: "github", path: `/orgs/acme/hooks/${id}`, api_url, read_until } });
    /** The places of the deliveries that have come again. */
    return () =>
      receiver.requests
        .filter(({ url }) => url === `/${id}`)
        .map(({ headers }) => Number(String(headers["x-github-delivery"]).split("-")[1]));
  }

  const parts = { ...services, stopping: new AbortController().signal, deadline: () => AbortSignal.timeout(60_000) };
  function turn(url = github.url) {
    const tracker = trackerOf("github", { GITHUB_API_URL: url, GITHUB_TOKEN: github.token });
    return fetchMissedDeliveries(tracker, deliveryLog(tracker), parts, 0);
  }

  test("one a second, 100 for each hook in a turn, and for the rest in the next", async () => {
    const clock = stopClock();
    const [flooded, other] = [await hookWith(Array(103).fill(HOUR)), await hookWith([HOUR])];
    await clock.through(turn());
    expect([flooded().length, other().length, clock.elapsed()]).toEqual([100, 1, 99 * SECOND]);
    await clock.through(turn());
    expect(flooded().sort((a, b) => a - b)).toEqual(times(103, (index) => index));
  });

  test("and no hook is asked while a rate limit lasts", async () => {
    const clock = stopClock();
    const asked = [
      await hookWith([HOUR], new Date(0), toGithub.url),
      await hookWith([HOUR], new Date(0), toGithub.url),
    ];
    toGithub.next({ status: 429, headers: { "retry-after": "1800" } }, () => true);
    for (const ms of [30 * MINUTE - 1, 1]) {
      await turn(toGithub.url);
      expect(toGithub.requests).toHaveLength(1);
      clock.advance(ms);
    }
    await turn(toGithub.url);
    expect(asked.map((places) => places())).toEqual([[0], [0]]);
  });

  test("in turns that are 5 minutes apart", async () => {
    const clock = stopClock();
    const loops = vi.spyOn(loop, "startLoop").mockReturnValue({ nudge() {}, async stop() {} });
    onTestFinished(() => loops.mockRestore());
    await hookWith([], new Date(), toGithub.url);
    const tracker = stage.settings.trackers.find(({ name }) => name === "github");
    startCatchUp(tracker, { ...parts, backlog: async () => 0 });
    const [, everyMs, , wake] = loops.mock.lastCall;
    const looks = [];
    for (; clock.elapsed() <= 11 * MINUTE; clock.advance(everyMs)) {
      await wake();
      if (toGithub.requests.splice(0).length > 0) looks.push(clock.elapsed() / MINUTE);
    }
    expect(looks).toEqual([0, 5, 10]);
  });

  test("again after 10 minutes, 1 hour, 6 hours and 24 hours, and then no more", async () => {
    const clock = stopClock();
    receiver.answer = () => ({ status: 503 });
    const asked = await hookWith([MINUTE]);
    const counts = [];
    for (const ms of [0, ...[10 * MINUTE, HOUR, 6 * HOUR, DAY].flatMap((pause) => [pause - 1, 1]), 2 * DAY]) {
      clock.advance(ms);
      await turn();
      counts.push(asked().length);
    }
    expect(counts).toEqual([1, 1, 2, 2, 3, 3, 4, 4, 5, 5]);
  });

  test("as far back as 7 days on Enterprise Server, and 3 on github.com", async () => {
    expect(redeliveryWindowMs("https://api.github.com")).toBe(3 * DAY);
    const asked = await hookWith([7 * DAY - MINUTE, 7 * DAY + MINUTE]);
    await turn();
    expect(asked()).toEqual([0]);
  });

  test("from 15 minutes before the hook became known", async () => {
    stopClock();
    const asked = await hookWith([15 * MINUTE, 15 * MINUTE + 1], new Date());
    await turn();
    expect(asked()).toEqual([0]);
  });
});

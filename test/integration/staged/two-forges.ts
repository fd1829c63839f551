/** Two Giteas that both have `acme/app`, as the router and the planner store them. No step is performed. */
import { randomUUID } from "node:crypto";
import { afterAll, beforeEach, expect, test } from "vitest";
import { inMs } from "../../../src/common/backoff.ts";
import { HOUR, MINUTE } from "../../../src/common/duration.ts";
import { loadSettings } from "../../../src/config/settings.ts";
import { recordTrackers } from "../../../src/operations/named-trackers.ts";
import { routeEvents } from "../../../src/routing/route.ts";
import { fence, markdown } from "../../support/definitions.ts";
import { twoGiteas } from "../../support/named-trackers.ts";
import { createStage } from "../../support/stage.ts";
import { waitDriver } from "../../support/waits.ts";

const definition = (name, trigger, rule = "") => ({
  [`activity-definitions/${name}.md`]: markdown(
    `trigger: { type: event, ${trigger} }`,
    fence("rule", `id: r\n${rule}\ntask: { title: T }`),
  ),
});
const stage = await createStage(
  {
    ...definition("burst", "event_type: gitea.push, debounce: { wait: 1h }"),
    ...definition("shared", "event_type: gitea.tag.created, debounce: { wait: 1h, key: all }"),
    ...definition("paced", "event_type: gitea.repo.created, throttle: { limit: 1, per: 1h }"),
    ...definition(
      "sla",
      "event_type: gitea.issue.opened",
      'wait: { for: 30m, key: "{{ event.repo_full_name }}", cancel_on: [gitea.issue.closed, task.closed] }',
    ),
  },
  twoGiteas(),
);
const { db, store, settings, plan } = stage;
afterAll(stage.remove);
beforeEach(async () => {
  await db.$executeRaw`TRUNCATE events, activity_runs, wait_cancellations, watches, receivers, named_trackers CASCADE`;
  await recordTrackers(db, settings, true);
});

async function route(type: string, forge: string, minutesAgo = 0) {
  const sent = type.startsWith("task.") ? { publisher: "activity-core" } : { publisher: "gitea/webhook", forge };
  const attributes = { repo_full_name: "acme/app", ...(!sent.forge && { tracker: forge }) };
  const timestamp = inMs(-minutesAgo * MINUTE).toISOString();
  const envelope = { id: randomUUID(), type, version: 1, timestamp, attributes, ...sent };
  const catalogue = await store.catalogues.latest();
  await db.$transaction((tx) => routeEvents(tx, catalogue, [{ envelope, chain: [] }]));
  for (const { id } of await db.activityRun.findMany({ where: { planned_at: null, burst_key: null } })) await plan(id);
}
const runs = () => db.activityRun.findMany({ orderBy: { seq: "asc" } });
const waits = async () =>
  (await db.ruleWait.findMany({ orderBy: { seq: "asc" } })).map((one) => `${one.forge} ${one.held_for ?? one.status}`);

test("each forge has its own burst, unless the key is fixed text", async () => {
  for (const type of ["gitea.push", "gitea.tag.created"])
    for (const forge of ["work", "home", "work"]) await route(type, forge);
  expect((await runs()).map(({ event_seqs }) => event_seqs.length)).toEqual([2, 1, 3]);
});

test("a burst from before keys had a forge takes further events, of one forge", async () => {
  await route("gitea.push", "work");
  await db.activityRun.updateMany({ data: { burst_forge: null } });
  for (const forge of ["work", "home"]) await route("gitea.push", forge);
  expect((await runs()).map(({ event_seqs }) => event_seqs.length)).toEqual([2, 1]);
});

test("each forge has its own turns under a throttle", async () => {
  for (const forge of ["work", "home", "work"]) await route("gitea.repo.created", forge);
  expect((await runs()).map(({ throttled_until }) => throttled_until > inMs(HOUR / 2))).toEqual([false, false, true]);
});

test.each(["gitea.issue.closed", "task.closed"])("each forge has its own wait, which %s cancels", async (type) => {
  await route("gitea.issue.opened", "work", 9);
  await route("gitea.issue.opened", "home", 8);
  await route("gitea.issue.opened", "work", 7);
  await route(type, "home", 6);
  await route("gitea.issue.opened", "home", 5);
  expect(await waits()).toEqual(["work waiting", "home cancelled", "work repeat", "home waiting"]);
});

test("a wait is held for the catch-up of its own forge alone, and not for a name that is gone", async () => {
  const { endDue } = waitDriver(stage);
  const long = inMs(-2 * HOUR);
  const watch = (tracker, checked_until) => ({ tracker, name: "acme", since: long, contacted_at: long, checked_until });
  await db.watch.createMany({ data: [watch("work", new Date()), watch("home", long)] });
  await db.receiver.create({ data: { id: "running", started_at: inMs(-MINUTE), seen_at: inMs(MINUTE) } });
  for (const forge of ["work", "home"]) await route("gitea.issue.opened", forge, 40);
  await db.activityRun.updateMany({ data: { status: "completed" } });
  await endDue();
  expect(await waits()).toEqual(["work elapsed", "home catch-up"]);

  await recordTrackers(db, loadSettings({ ...twoGiteas(), ISSUE_SINK: "work" }, stage.root), true);
  await db.ruleWait.updateMany({ where: { status: "waiting" }, data: { due_at: long } });
  await endDue();
  expect(await waits()).toEqual(["work elapsed", "home elapsed"]);
});

test("a name keeps its kind once something is stored under it", async () => {
  const start = (changes) => recordTrackers(db, loadSettings({ ...twoGiteas(), ...changes }, stage.root), true);
  await route("gitea.push", "work");
  await start({ TRACKER_HOME_KIND: "github" });
  await expect(start({ TRACKER_WORK_KIND: "github" })).rejects.toThrow(
    /^TRACKER_WORK_KIND is github, but .* kind gitea/,
  );
});

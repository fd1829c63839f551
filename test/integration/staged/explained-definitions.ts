/** What `explain` says of a definition: its funnel, what reached it lately, and when it last acted. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { DAY } from "../../../src/common/duration.ts";
import { listEvents } from "../../../src/operations/events.ts";
import { explainDefinition } from "../../../src/operations/explain/definition.ts";
import { explain } from "../../../src/operations/explain/explain.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { definitionFile, onEvents, queue } from "../../support/manual.ts";
import { createStage } from "../../support/stage.ts";
import { WAIT_FILES, waitDriver } from "../../support/waits.ts";

const task = { title: "T", repo: "acme/app" };
const onBuild = onEvents("ci.build");
const failures = (condition: string, head = {}) =>
  definitionFile("failures", { ...onBuild, ...head }, { condition, task });
const stage = await createStage({
  ...WAIT_FILES,
  ...failures('event.kind == "ci" && !event.ok && (event.job == "a" || event.job == "b")'),
  ...definitionFile("parts", onBuild, {
    for_each: "event.parts",
    condition: 'event.kind == "parts" && item == "x"',
    steps: [{ action: "issue.create", condition: "event.ok", with: task }],
  }),
  ...definitionFile("many", onBuild, { for_each: "event.parts", condition: 'event.kind == "many"', task }),
  ...definitionFile("patient", onEvents("ci.fixed"), { wait: { for: "1h", still: 'event.job == "a"' }, task }),
  ...definitionFile(
    "bursts",
    { trigger: { ...onEvents("ci.fixed").trigger, debounce: { key: "k", wait: "1h" } } },
    { task },
  ),
  ...definitionFile("by-hand", {}, { task }),
  ...definitionFile("tags", onEvents("gitea.tag.created"), { condition: 'event.tag == "v2"', task }),
});
afterAll(stage.remove);
const { db, store } = stage;
const { route, work, runAll } = waitDriver(stage);

async function sync(files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(stage.root, name), text);
  expect((await syncFiles(store, stage.settings, { what: "everything" })).problems).toEqual([]);
}
const counts = (stages) => stages.map(({ label, passed, stopped }) => [label, passed, stopped]);

test("counts the false clause of events that had no run, and keeps a changed rule apart", async () => {
  expect(await explainDefinition(store, "failures")).toMatchObject({
    covers: "Nothing has reached it in the last 30 days.",
    last_acted: null,
  });
  for (const fields of [{}, { ok: true }, { ok: true, job: "c" }, { job: "c" }, { kind: "other", ok: true }]) {
    await route("ci.build", { kind: "ci", ...fields });
  }
  await work();
  await sync(failures("event.ok", { status: "paused" }));
  await route("ci.build", { ok: true });
  await sync(failures("event.ok"));
  await route("ci.build", { ok: true });

  const found = await explainDefinition(store, "failures");
  expect(found).toMatchObject({
    covers: "Counted over the last 30 days: 7 events.",
    complete: true,
    totals: { runs: 2, waits: 0, issues: 1 },
    last_acted: { reason: "It opened a task that is only recorded." },
  });
  expect(counts(found.trigger)).toEqual([
    ["Seen", 7, 0],
    ["It was active", 6, 1],
    ["Its rules have been evaluated", 5, 1],
  ]);
  expect(found.rules.map(({ current }) => current)).toEqual([true, false]);
  expect(counts(found.rules[1].stages)).toEqual([
    ["Reached the rule", 5, 0],
    ['event.kind == "ci"', 4, 1],
    ["!event.ok", 2, 2],
    ['event.job == "a" || event.job == "b"', 1, 1],
    ["Matched", 1, 0],
  ]);
  expect(found.rules[1].stages[1].example.reason).toBe('event.kind == "ci" is false: event.kind is "other"');
  expect(found.recent.map(({ outcome }) => outcome)).toEqual([
    ...["waiting", "paused", "not_matched", "not_matched", "not_matched", "not_matched", "created"],
  ]);
});

test("counts an empty list, a clause that reads the item, and a step's condition", async () => {
  for (const fields of [{}, { parts: ["y", "z"] }, { parts: ["x"] }, { parts: ["x"], ok: true }]) {
    await route("ci.build", { kind: "parts", ...fields });
  }
  await work();
  const { rules, recent } = await explainDefinition(store, "parts");
  expect(counts(rules[0].stages).slice(2)).toEqual([
    ["for_each had items", 3, 1],
    ['item == "x"', 2, 1],
    ["A step's condition held", 1, 1],
    ["Matched", 1, 0],
  ]);
  expect(recent[1]).toMatchObject({ outcome: "not_matched", reason: "no step applies: main_1: event.ok is false" });
});

test("sums up a run of many steps in the lists as its explanation does", async () => {
  await route("ci.build", { kind: "many", parts: ["a", "b", "c"] });
  await work();
  const summary = { outcome: "created", reason: "It opened 3 issues." };
  const [event] = (await listEvents(store, { type: "ci.build", limit: 1 })).items;
  expect(event).toMatchObject(summary);
  expect((await explainDefinition(store, "many")).recent[0]).toMatchObject(summary);
  expect((await explain(store, event.id, { definition: "many" })).causes[0].definitions).toMatchObject([summary]);
});

test("follows waits to their ends, and counts a burst once", async () => {
  await route("ci.fixed", { job: "a" }, Date.now() - DAY);
  await route("ci.fixed", { job: "b" }, Date.now() - DAY);
  await runAll();
  await route("ci.fixed", { job: "a" });
  await route("ci.fixed", { job: "a" });
  await work();
  const { rules, totals } = await explainDefinition(store, "patient");
  expect(counts(rules[0].stages).slice(1)).toEqual([
    ["Matched", 4, 0],
    ["Its wait ran out", 2, 2],
    ['event.job == "a"', 1, 1],
  ]);
  expect(totals).toEqual({ runs: 6, waits: 4, issues: 1 });

  const bursts = await explainDefinition(store, "bursts");
  expect(bursts.trigger[1]).toMatchObject({ label: "Last of its burst", passed: bursts.totals.runs });
  expect(bursts.totals.runs).toBeLessThan(4);
});

test("counts runs that no event caused", async () => {
  await stage.pass(await queue(stage as any, "by-hand"));
  expect(await explainDefinition(store, "by-hand")).toMatchObject({
    covers: "Counted over the last 30 days: 1 scheduled or manual run.",
    totals: { runs: 1, issues: 1 },
    recent: [{ outcome: "created" }],
  });
});

test("counts the latest 500 events of the last 30 days, and says so", async () => {
  const { revision } = await store.catalogues.latest();
  const add = (count: number, days: number) => db.$executeRaw`
    INSERT INTO events (id, publisher, type, version, timestamp, received_at, attributes, incomplete, chain, revision)
    SELECT gen_random_uuid(), 'old', 'gitea.tag.created', 1, at, at, '{"tag": "v1"}', '{}', '{}', ${revision}
    FROM generate_series(1, ${count}::int) n, LATERAL (SELECT now() - ${days} * interval '1 day' + n * interval '1s' AS at) moment`;
  await add(5, 31);
  await add(3, 2);
  expect(await explainDefinition(store, "tags")).toMatchObject({ complete: true, trigger: [{ passed: 3 }] });

  await add(600, 1);
  const { complete, covers, trigger, rules } = await explainDefinition(store, "tags");
  // A slow machine may stop after the first batch.
  const [{ passed }] = trigger;
  expect([250, 500]).toContain(passed);
  expect([complete, rules[0].stages[1].stopped]).toEqual([false, passed]);
  expect(covers).toMatch(`Counted over the latest ${passed} events, since `);
});

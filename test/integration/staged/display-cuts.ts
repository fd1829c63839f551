/** Lists and counts stop where the docs say, and tell of the rest. */
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { backtestCommand } from "../../../src/cli/handlers/backtest/backtest.ts";
import { explainCommand } from "../../../src/cli/handlers/inspection/explain.ts";
import { DAY } from "../../../src/common/duration.ts";
import { explainPage } from "../../../src/console/pages/explain.ts";
import { html } from "../../../src/console/view/html.ts";
import { listEvents } from "../../../src/operations/events.ts";
import { explain } from "../../../src/operations/explain/explain.ts";
import { overview } from "../../../src/operations/overview.ts";
import { listSchedules } from "../../../src/operations/schedules.ts";
import { recordSkip } from "../../../src/store/schedules.ts";
import { trigger } from "../../support/calendar.ts";
import { definitionFile, onEvents } from "../../support/manual.ts";
import { createStage } from "../../support/stage.ts";

const task = { title: "T", repo: "acme/app" };
const daily = { type: "interval", every: "1d" };
const onTag = onEvents("gitea.tag.created");
const unmatched = Array.from({ length: 105 }, (_, index) =>
  definitionFile(`never-${index}`, onTag, { condition: 'event.tag == "never"', task }),
);
const stage = await createStage({
  ...Object.assign({}, ...unmatched),
  ...definitionFile("daily", { trigger: daily }, { task }),
  "draft.md": Object.values(definitionFile("draft", onTag, { task }))[0],
});
afterAll(stage.remove);

const { db, store } = stage;
const { revision } = await store.catalogues.latest();
await db.$executeRaw`
  INSERT INTO events (id, publisher, type, version, timestamp, attributes, incomplete, chain, revision)
  SELECT 'event-' || n, 'old', 'gitea.tag.created', 1, now() - interval '1 hour',
         '{"repo_full_name": "acme/app", "tag": "v1"}', '{}', '{}', ${revision}
  FROM generate_series(1, 150) n`;

/** What a command prints in the project's folder. */
async function printed(command: () => Promise<void>) {
  vi.stubEnv("DATABASE_URL", stage.settings.DATABASE_URL);
  const before = process.cwd();
  process.chdir(stage.root);
  vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => void vi.restoreAllMocks().unstubAllEnvs());
  await command().finally(() => process.chdir(before));
  return log.mock.lastCall[0] as string;
}

test("a list has 100 items unless it is asked for more", async () => {
  const first = await listEvents(store, {});
  expect(first.items).toHaveLength(100);
  expect((await listEvents(store, { cursor: first.next })).items).toHaveLength(50);
});

test("a schedule shows its latest 10 skips", async () => {
  for (let day = 0; day < 12; day++)
    await recordSkip(db, "daily", trigger(daily), day * DAY, (day + 1) * DAY, "missed");
  const [{ skipped }] = (await listSchedules(store)).items;
  expect(skipped.map(({ from }) => Date.parse(from) / DAY)).toEqual([12, 11, 10, 9, 8, 7, 6, 5, 4, 3]);
});

test("the console explains 100 definitions, and finds the others by id", async () => {
  const page = async (fields = {}) =>
    html`${(await explainPage({ store, fields: { q: "event-1", ...fields } } as any)).body}`.markup;
  const named = (markup: string) => [...new Set(markup.match(/never-\d+/g))];
  const markup = await page();
  expect(named(markup)).toHaveLength(100);
  expect(markup).toContain("5 more are not shown");

  const definition = named(JSON.stringify(unmatched)).find((id) => !named(markup).includes(id));
  expect(await page({ definition })).toContain(`href="definitions/${definition}"`);
});

test("explain prints 10 definitions of each outcome, and the rest with --all", async () => {
  const text = await printed(() => explainCommand("event-1", {}));
  expect(text.match(/^never-/gm)).toHaveLength(10);
  expect(text).toContain("… and 95 more (not matched)");
  expect(text).toContain("No trigger for this event type: daily");
  expect((await printed(() => explainCommand("event-1", { all: true }))).match(/^never-/gm)).toHaveLength(105);
});

test("an issue is explained by the run that opened it, and the latest 19", async () => {
  const url = "https://git.example/acme/app/issues/1";
  await db.$executeRaw`
    INSERT INTO activity_runs (id, definition_id, lineage, revision, summary, cause_id, event_seqs, chain, priority)
    SELECT n, 'daily', 'daily', ${revision}, '', n, '{}', '{}', 50 FROM generate_series(1, 30) n`;
  await db.$executeRaw`
    INSERT INTO task_spawn_log (id, run_id, cause_id, tracker, lineage, rule_id, item, step_id, direction, phase,
      action, rollback, leads, status, issue_url)
    SELECT 'step-' || n, n, n, 'gitea', 'daily', 'rule1', '', 'task', 'do', 'main', 'issue.upsert', 'none', true, 'done', ${url}
    FROM generate_series(1, 30) n`;
  const { causes, truncated } = await explain(store, url);
  const latest = Array.from({ length: 19 }, (_, index) => 12 + index);
  expect([causes.map(({ definitions }) => Number(definitions[0].run.id)), truncated]).toEqual([[1, ...latest], true]);
});

test("a backtest lists 20 lines, or 100 items in JSON, and counts all", async () => {
  const over = (options = {}) => printed(() => backtestCommand(["draft.md"], { since: "1d", ...options }));
  const text = await over();
  expect(text.match(/ opened +acme\/app /g)).toHaveLength(20);
  expect(text).toContain("… and 130 more");
  const [{ issues }] = JSON.parse(await over({ json: true })).definitions;
  expect([issues.items.length, issues.count]).toEqual([100, 150]);
});

test("a count stops at 100,000", async () => {
  await db.$executeRaw`INSERT INTO event_outbox (envelope, chain) SELECT '{}', '{}' FROM generate_series(1, 100010)`;
  expect((await overview(store)).backlog.outbox).toBe(100_000);
});

/** From a file with a calendar to its tasks, through the built command. */
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { fence, markdown } from "../support/definitions.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { query } from "../support/servers.ts";

const scheduled = (trigger, more = "") =>
  markdown(
    `trigger: ${trigger}${more}`,
    fence("rule", 'id: chore\ntask: { repo: acme/ops, title: "Chore {{ now }}" }'),
  );
const yearly = '{ type: cron, cron: "0 9 1 1 *" }';

let instance: Instance;
beforeAll(async () => {
  instance = await createInstance({
    files: {
      "activity-definitions/yearly.md": scheduled(yearly),
      "activity-definitions/flaky.md": scheduled(yearly).replace("{{ now }}", "{{ 1 / (now.getFullYear() / 2023) }}"),
      "activity-definitions/watch.md": readFileSync("examples/watch-definitions.md", "utf8"),
      "activity-definitions/later.md": scheduled("{ type: scheduled, at: 2099-01-01 }"),
    },
  });
  await instance.start();
});
afterAll(() => instance.remove());

const statuses = async () =>
  Object.fromEntries((await instance.json("schedules")).items.map((item) => [item.id, item.status]));
const tasks = (lineage) => instance.db.ledgerStep.count({ where: { lineage, status: "done" } });

test("the worker writes the Schedules of the sync at its start", async () => {
  await expect.poll(() => instance.db.schedule.count({ where: { applied_version: { gt: 0 } } })).toBe(3);
});

test("the example opens an issue for a definition that keeps failing, and closes it at the recovery", async () => {
  const steps = async () => {
    const done = await instance.db.ledgerStep.findMany({
      where: { lineage: "watch", status: "done" },
      orderBy: { seq: "asc" },
    });
    return done.map((step) => step.rule_id);
  };
  await instance.json("backfill", "flaky", "--from", "2020-01-01", "--to", "2022-01-01");
  await expect.poll(steps).toEqual(["failing"]);
  await instance.json("backfill", "flaky", "--from", "2023-01-01", "--to", "2023-01-01");
  await expect.poll(steps).toEqual(["failing", "working-again"]);
});

test("a one-off that is synced into a running service gives one task, and a past one warns", async () => {
  const at = new Date(Date.now() + 12_000).toISOString();
  instance.write({ "activity-definitions/soon.md": scheduled(`{ type: scheduled, at: "${at}" }`) });
  await instance.json("sync-activity-definitions");
  await expect.poll(() => tasks("soon")).toBe(1);
  const { problems } = await instance.json("sync-activity-definitions");
  expect(problems).toMatchObject([{ severity: "warning", message: expect.stringContaining("in the past") }]);
  expect((await instance.json("backfill", "soon", "--from", "2020-01-01", "--to", "2099-01-01")).items).toEqual([]);
});

test("an idle service makes at most 2 transactions a second", async () => {
  const name = new URL(instance.variables.DATABASE_URL).pathname.slice(1);
  const counts = [];
  // Postgres may count earlier work some seconds late, so this waits for four seconds in a row that are quiet.
  async function inLastFourSeconds() {
    const sql = `SELECT xact_commit + xact_rollback AS count FROM pg_stat_database WHERE datname = '${name}'`;
    counts.push(Number((await query(inject("servers").databaseUrl, sql))[0].count));
    return counts.at(-1) - counts.at(-9);
  }
  await expect.poll(inLastFourSeconds, { interval: 500 }).toBeLessThanOrEqual(8);
});

test("a cancellation and a pause survive a sync", async () => {
  await instance.json("cancel-scheduled", "later");
  await instance.json("pause", "yearly");
  await instance.json("sync-activity-definitions");
  expect(await statuses()).toMatchObject({ later: "cancelled", yearly: "paused" });
  await instance.json("resume", "yearly");
});

test.each(["pause", "resume", "cancel", "retry"])("%s suggests the definition for a mistyped id", async (command) => {
  expect(await instance.cli([command, "yeerly"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/There is no run(, wait)? or definition yeerly\. Did you mean yearly\?/),
  });
});

test("backfill makes each task once, also across a rename", async () => {
  await instance.json("backfill", "yearly", "--from", "2020-01-01", "--to", "2021-01-01");
  await expect.poll(() => tasks("yearly")).toBe(2);
  instance.write({
    "activity-definitions/yearly.md": null,
    "activity-definitions/annual.md": scheduled(yearly, "\nrenamed_from: [yearly]"),
  });
  await instance.json("sync-activity-definitions");
  const again = await instance.cli(["backfill", "annual", "--from", "2020-01-01", "--to", "2022-01-01"]);
  expect(again.stdout).toContain("Queued 1 run; 2 ran before.");

  const { stdout } = await instance.cli(["schedules"]);
  expect(stdout).toMatch(/annual: active\n {2}At 09:00, on day 1 of the month, only in January \(UTC\)\n {2}next/);
  expect(stdout).not.toContain("yearly");
});

import { statSync } from "node:fs";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { afterAll, expect, test } from "vitest";
import { BUILD_ENV, BUILD_FILES, buildDefinition, outcomesOf, sendBuild, settled } from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { gitea } from "../support/gitea.ts";
import { commentsOn, freshRepo, issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { temporalAddress } from "../support/servers.ts";

const instances: Instance[] = [];
afterAll(() => Promise.all(instances.map((instance) => instance.remove())));

async function instanceWith(options) {
  instances.push(await createInstance(options));
  return instances.at(-1) as Instance;
}

test("after a restore onto empty servers, open work goes on and nothing is written twice", async () => {
  const repo = await freshRepo(await gitea().freshOrg());
  const task = { title: "{{ event.job }} fails", key: "{{ event.job }}" };
  const capped = { head: "governance: { max_tasks_per_run: 1 }", rule: { for_each: "event.parts" } };
  const rule = fence("rule", `id: chore\ntask: { title: Chore, repo: ${repo} }`);
  const options = {
    env: { ...BUILD_ENV, GITEA_URL: gitea().url, GITEA_TOKEN: gitea().token },
    files: {
      ...BUILD_FILES,
      ...buildDefinition("plain", { title: task.title }),
      ...buildDefinition("keyed", { ...task, on_repeat: "comment", body: "Again." }),
      ...buildDefinition("weekly", { ...task, on_repeat: "replace" }),
      ...buildDefinition("capped", { title: "{{ item }} fails" }, capped),
      "activity-definitions/yearly.md": markdown('trigger: { type: cron, cron: "0 0 29 2 *" }', rule),
    },
  };
  const [old, fresh] = [await instanceWith(options), await instanceWith(options)];
  const file = join(old.root, "activity.dump");
  const event = (id: string, kind: string, job: string, ok = false) => ({
    ...{ id, kind, job, ok, repo },
    at: new Date().toISOString(),
  });

  // At the backup, one task is held, one run is queued, and an occurrence is due.
  let service = await old.start();
  await sendBuild(old, { kind: "capped", repo, parts: ["a", "b"] });
  await expect.poll(() => old.db.ledgerStep.count({ where: { status: "held" } })).toBe(1);
  await service.stop();
  service = await old.start(["--roles", "ingest,router"]);
  await old.runsOf(await sendBuild(old, event("0", "plain", "queued")));
  const due = new Date("2024-02-29T00:00:00Z");
  await old.db.schedule.updateMany({ data: { cursor: new Date(due.getTime() - 1), next_at: due } });
  expect(await old.cli(["backup", file])).toMatchObject({ code: 0 });
  expect(statSync(file).mode & 0o777).toBe(0o600);

  // All of this is missing from the backup.
  const worker = await old.start(["--roles", "worker"], { PORT: undefined });
  await old.json("release", "capped");
  const later = [];
  for (const [kind, job, ok] of [
    ["plain", "lint"],
    ["keyed", "build"],
    ["keyed", "build"],
    ["keyed", "flaky"],
    ["keyed", "flaky"],
    ["keyed", "flaky", true],
    ["weekly", "review"],
    ["weekly", "review"],
    ["keyed", "unseen"],
  ] as [string, string, boolean?][]) {
    later.push(event(String(later.length + 1), kind, job, ok));
    await outcomesOf(old, later.at(-1));
  }
  await expect.poll(() => old.db.activityRun.count({ where: { definition_id: "yearly" } })).toBe(1);
  await settled(old, []);
  await Promise.all([service.stop(), worker.stop()]);
  const tracker = async () => (await issuesIn(repo)).map(({ title, state, comments }) => [title, state, comments]);
  const before = await tracker();
  expect(before).toHaveLength(10);

  expect(await old.cli(["restore", file])).toMatchObject({ code: 1, stderr: expect.stringContaining("in use") });
  expect(await fresh.cli(["restore", file])).toMatchObject({ code: 0 });
  await fresh.start();
  await fresh.json("release", "capped");
  // The creation of "flaky" and of "unseen" is not delivered again.
  const outcomes = [];
  for (const build of later.filter(({ id }) => id !== "4" && id !== "9")) {
    outcomes.push(...(await outcomesOf(fresh, build)));
  }
  await expect.poll(() => fresh.db.activityRun.count({ where: { definition_id: "yearly" } })).toBe(1);
  await settled(fresh, []);
  expect(outcomes).toEqual(["created", "created", "commented", "stale", "nothing_open", "created", "created"]);
  expect(await tracker()).toEqual(before);
  expect(await fresh.db.activityRun.count({ where: { status: { not: "completed" } } })).toBe(0);

  expect(await outcomesOf(fresh, { kind: "keyed", repo, job: "unseen", ok: true })).toEqual(["resolved"]);
  expect(await commentsOn(repo, 10)).toEqual(["Green again."]);
  expect(await outcomesOf(fresh, { kind: "plain", repo })).toEqual(["created"]);
  expect(await tracker()).toHaveLength(11);

  const connection = await Connection.connect({ address: temporalAddress() });
  const schedule = new Client({ connection, namespace: fresh.namespace }).schedule.getHandle(
    "activity-schedule-yearly",
  );
  expect((await schedule.describe()).state.paused).toBe(false);
  await connection.close();
}, 480_000);

test("a managed Postgres is backed up and restored, and a bad file changes nothing", async () => {
  const env = { DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined };
  const files = { ...BUILD_FILES, ...buildDefinition("plain", { title: "x" }), "notes.txt": "no dump" };
  const instance = await instanceWith({ env, files });
  const elsewhere = { ACTIVITY_DATA_DIR: "elsewhere" };
  await instance.json("sync-activity-definitions");
  expect(await instance.cli(["backup", "a.dump"])).toMatchObject({ code: 0 });

  const refused = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });
  expect(await instance.cli(["backup", "a.dump"], elsewhere)).toMatchObject(refused("is empty"));
  expect(await instance.cli(["restore", "notes.txt"], elsewhere)).toMatchObject(refused("Nothing was restored"));
  expect(await instance.cli(["restore", "a.dump"], elsewhere)).toMatchObject({ code: 0 });
  expect((await instance.cli(["definitions"], elsewhere)).stdout).toContain("plain");
});

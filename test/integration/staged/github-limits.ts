/** GitHub's limits on writing, and what follows when one is met all the same. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { StepWait } from "../../../src/engine/step-errors.ts";
import { claimEcho } from "../../../src/trackers/ledger/claim-echo.ts";
import { takeWriteTurn } from "../../../src/trackers/ledger/pace.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { sinkFor } from "../../support/contract/world.ts";
import { fakeAppKey, startFakeGitHub } from "../../support/fake-github.ts";
import { isCreation, startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const github = await startFakeGitHub();
const proxy = await startFaultProxy(github.url);
const repo = github.addRepo("acme/app", { labels: ["a", "b"], assignable: ["ana"] });
github.addRepo("other/app");
github.installations.push("other");
github.addIssue(repo, { labels: ["a", "b"] });
github.addIssue(repo, {});
const folder = mkdtempSync(join(tmpdir(), "github-app-"));
writeFileSync(join(folder, "key.pem"), fakeAppKey());

const onIssue = (action: string, input: object) => ({ action, with: { repo: "acme/app", number: 1, ...input } });
const stage = await createStage(
  {
    ...definitionFile("acme", {}, { task: { title: "T", repo: "acme/app" } }),
    ...definitionFile("other", {}, { task: { title: "T", repo: "other/app" } }),
    ...definitionFile(
      "changes",
      {},
      {
        steps: [
          onIssue("issue.update", { title: "New", add_labels: ["c"], remove_labels: ["a"], add_assignees: ["ana"] }),
          onIssue("issue.link", { other: 2 }),
          onIssue("issue.close", { comment: "Done" }),
        ],
      },
    ),
  },
  {
    ...{ ISSUE_SINK: "github", GITHUB_API_URL: proxy.url },
    ...{ GITHUB_APP_ID: github.app.id, GITHUB_APP_PRIVATE_KEY_FILE: join(folder, "key.pem") },
  },
);
const { db, services } = stage;
// Only the figures come from the sink for github.com. The requests go to the stand-in.
const { writeGapMs, creationsPerHour } = sinkFor({ ISSUE_SINK: "github", GITHUB_TOKEN: "unused" });
const hosted = { ...services.sinks.get("github"), writeGapMs, creationsPerHour };

let clock: Clock;
const pass = (id: string) => clock.through(stage.pass(id, { sinks: new Map([["github", hosted]]) }));
const run = async (definition: string) => pass(await queueRun(stage, definition));

beforeEach(async () => {
  proxy.reset();
  github.creationsLeft = Number.POSITIVE_INFINITY;
  await db.trackerState.deleteMany();
  clock = stopClock();
});
afterAll(() => {
  rmSync(folder, { recursive: true });
  return Promise.all([stage.remove(), github.close(), proxy.close()]);
});

test("every kind of write is a second after the one before", async () => {
  const written = [];
  proxy.decide = ({ method, path }) => {
    if (method !== "GET" && path.includes("/repos/")) written.push(`${clock.elapsed() / SECOND} ${method}`);
    return "pass";
  };
  const id = await queueRun(stage, "changes");
  await expect.poll(async () => (await pass(id)).status).toBe("completed");
  expect(written).toEqual(["0 POST", "1 DELETE", "2 PATCH", "3 POST", "4 POST", "5 PATCH"]);
  expect(repo.issues[0]).toMatchObject({ title: "New", labels: ["b", "c"], state: "closed" });

  const labeled = (label: string): any => ({
    ...{ type: "github.issue.labeled", timestamp: new Date().toISOString() },
    attributes: { repo_full_name: "acme/app", issue_number: 1, sender: "activity-app[bot]", label },
  });
  expect([await claimEcho(db, labeled("c")), await claimEcho(db, labeled("b"))]).toEqual([expect.any(String), null]);
  const assigned = (assignee: string): any => ({
    ...labeled(""),
    type: "github.issue.assigned",
    attributes: { ...labeled("").attributes, assignee, assignees: ["ana", "ben"] },
  });
  const claims = [];
  for (const login of ["ben", "Ana", "ana"]) claims.push(await claimEcho(db, assigned(login)));
  expect(claims).toEqual([null, expect.any(String), null]);
});

test("of 600 new issues no hour has more than 500, and changes and other owners go on meanwhile", async () => {
  const times: number[] = [];
  while (times.length < 600) {
    const wait = await takeWriteTurn(db, hosted, "acme/app", "creation").catch((error) => error);
    if (wait instanceof StepWait) {
      const id = await queueRun(stage, "acme");
      expect([times.length, await pass(id)]).toMatchObject([500, { waitMs: expect.any(Number) }]);
      expect((await stage.stepOf(id)).wait_detail).toContain("500 new issues and comments an hour");
      expect(proxy.requests.filter(isCreation)).toEqual([]);
      await takeWriteTurn(db, hosted, "acme/app", "change");
      expect(await run("other")).toMatchObject(COMPLETED);
      clock.advance((await stage.stepOf(id)).not_before.getTime() - Date.now());
      expect(await pass(id)).toMatchObject(COMPLETED);
    } else expect(wait).toBeUndefined();
    times.push(clock.elapsed());
    clock.advance(SECOND);
  }
  expect(times.slice(500).filter((time, index) => time - times[index] <= HOUR)).toEqual([]);
  expect(times[599]).toBeLessThan(HOUR + 5 * MINUTE);
});

test("the wait doubles while a secondary limit lasts, for that installation alone, and then begins anew", async () => {
  const id = await queueRun(stage, "acme");
  async function refusedFor(runId: string) {
    github.creationsLeft = 0;
    await db.ledgerStep.updateMany({ where: { run_id: runId }, data: { not_before: null } });
    await pass(runId);
    github.creationsLeft = Number.POSITIVE_INFINITY;
    const { paused_until } = await db.trackerState.findUniqueOrThrow({ where: { tracker: "github/acme" } });
    return paused_until.getTime() - Date.now();
  }
  for (const minutes of [1, 2, 4, 8, 16, 32, 61, 61]) {
    expect(await refusedFor(id)).toBe(minutes * MINUTE);
    if (minutes === 2) {
      proxy.reset();
      expect([await run("acme"), proxy.requests]).toMatchObject([{ waitMs: expect.any(Number) }, []]);
      expect(await run("other")).toMatchObject(COMPLETED);
    }
    clock.advance(minutes * MINUTE);
  }
  expect(await pass(id)).toMatchObject(COMPLETED);
  expect(await refusedFor(await queueRun(stage, "acme"))).toBe(MINUTE);
});

test("issues that were made while our clock was a day ahead hold nothing up", async () => {
  await db.trackerState.create({
    data: { tracker: "github/acme", creations: Array(500).fill(new Date(Date.now() + DAY)) },
  });
  expect(await run("acme")).toMatchObject(COMPLETED);
  expect(await db.trackerState.findFirst()).toMatchObject({ creations: [new Date()] });
});

/** GitHub's webhooks for our own changes. The stand-in takes the writes, and the deliveries are written from GitHub's schemas. */
import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { routeEvents } from "../../../src/routing/route.ts";
import { eventsOf, fromGithub, githubIssue } from "../../support/deliveries.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const github = await startFakeGitHub();
const repo = github.addRepo("acme/app", { labels: ["a", "b"], assignable: ["ana"], teams: ["dbas"] });
const issue = github.addIssue(repo, { title: "Old", body: "Old text", labels: ["a"] });
const pull = github.addIssue(repo, { pull: true, title: "Fix", author: "ben", labels: ["a"] });

const step = (action: string, { number }, input: object) => ({ action, with: { repo: "acme/app", number, ...input } });
const stage = await createStage(
  definitionFile(
    "change",
    {},
    {
      steps: [
        step("issue.update", issue, { title: "New", body: "New text", due: "2030-01-04", remove_labels: ["a"] }),
        step("issue.update", pull, { add_labels: ["b"], remove_labels: ["a"], add_assignees: ["ana"] }),
        step("pull_request.request_review", pull, { reviewers: ["ana"], teams: ["dbas"] }),
      ],
    },
  ),
  github.settings,
);
const { db, store } = stage;
afterAll(() => Promise.all([stage.remove(), github.close()]));

let deliveries = 0;

/** Routes a delivery under our own account, and says whether it was taken for an echo. */
async function isEcho({ number, title, body, pull }, action: string, more: object) {
  const [base, head] = [{ ref: "main" }, { ref: "fix" }];
  const fields = githubIssue({ number, title, body, base, head, updated_at: new Date(), serial: ++deliveries });
  const payload = { action, [pull ? "pull_request" : "issue"]: fields, sender: { login: github.user }, ...more };
  const arriving = eventsOf(fromGithub(pull ? "pull_request" : "issues", payload)).map((envelope) => ({
    envelope,
    chain: [],
  }));
  const catalogue = await store.catalogues.latest();
  return (await db.$transaction((tx) => routeEvents(tx, catalogue, arriving))).echoes === 1;
}

test("each of our changes is an echo once, and other changes under our account are none", async () => {
  expect(await stage.pass(await queueRun(stage, "change"))).toMatchObject(COMPLETED);
  const changes = { title: { from: "Old" }, body: { from: "Old text" } };
  expect(await isEcho({ ...issue, body: "By hand" }, "edited", { changes })).toBe(false);
  expect(await isEcho(pull, "labeled", { label: { name: "a" } })).toBe(false);
  expect(await isEcho(pull, "review_requested", { requested_reviewer: { login: "cy" } })).toBe(false);

  for (const [about, action, more] of [
    [issue, "edited", { changes }],
    [issue, "unlabeled", { label: { name: "a" } }],
    [pull, "labeled", { label: { name: "b" } }],
    [pull, "unlabeled", { label: { name: "a" } }],
    [pull, "assigned", { assignee: { login: "ana" } }],
    [pull, "review_requested", { requested_reviewer: { login: "ana" } }],
    [pull, "review_requested", { requested_team: { name: "The DBAs", slug: "dbas" } }],
  ]) {
    const twice = [await isEcho(about, action, more), await isEcho(about, action, more)];
    expect(twice, `${action} ${JSON.stringify(more)}`).toEqual([true, false]);
  }
});

test("a pull request's event from an earlier release is marked, so that its files are fetched", async () => {
  await isEcho(pull, "opened", {});
  await db.event.updateMany({ data: { incomplete: [] } });
  await db.$executeRawUnsafe(readFileSync("prisma/migrations/0040_pull_request_files.sql", "utf8"));
  expect(await db.event.findMany({ where: { incomplete: { has: "changed_files" } } })).toMatchObject([
    { type: "github.pull_request.opened" },
  ]);
});

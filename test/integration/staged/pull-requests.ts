/** Steps on pull requests, on a real Gitea and on the fake GitHub. */
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { isCreation, startFaultProxy } from "../../support/fault-proxy.ts";
import { gitea } from "../../support/gitea.ts";
import { commentsOn } from "../../support/gitea-issues.ts";
import { addTeam, askedOn, freshUser, openPull } from "../../support/gitea-pulls.ts";
import { definitionFile } from "../../support/manual.ts";
import { createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const { url, token, api, freshOrg } = gitea();
const [github, proxy, org, author, ana, ben, cy] = await Promise.all([
  startFakeGitHub(),
  startFaultProxy(url),
  freshOrg(),
  ...[1, 2, 3, 4].map(freshUser),
]);
const hubProxy = await startFaultProxy(github.url);
const repo = `${org}/app`;
await api("POST", `/orgs/${org}/repos`, { name: "app", private: true, auto_init: true, default_branch: "main" });
await addTeam(org, "dba", "write", [author, ana, ben, cy]);
await openPull(repo, author, "a.sql");
await api("POST", `/repos/${repo}/issues`, { title: "An issue" });

const hubRepo = github.addRepo(repo, { assignable: [author, ana, ben, cy], teams: ["dba"] });
const hubPull = github.addIssue(hubRepo, { pull: true, author });
github.addIssue(hubRepo, {});

const names = { type: "array", items: { type: "string" }, default: [] };
const params = {
  ...{ tracker: { type: "string", default: "gitea" }, number: { type: "integer", default: 1 } },
  ...{ reviewers: names, teams: names, again: { type: "boolean", default: false } },
};
const onPull = (action: string, input: object = {}) => ({
  action,
  with: { tracker: "{{ params.tracker }}", repo, number: "{{ params.number }}", ...input },
});
const ask = onPull("pull_request.request_review", {
  ...{ reviewers: "{{ params.reviewers }}", teams: "{{ params.teams }}", again: "{{ params.again }}" },
});
const failing = onPull("issue.comment", { number: 999, body: "Never" });
const changes = [
  onPull("issue.update", { title: "New", body: "Text", add_labels: ["db"], add_assignees: [ana], due: "2030-01-04" }),
  onPull("issue.comment", { body: "Seen" }),
  onPull("issue.link", { other: 2 }),
  onPull("issue.unlink", { other: 2 }),
  onPull("issue.close", { comment: "Closed" }),
];
const stage = await createStage(
  {
    ...definitionFile("ask", { params }, { steps: [ask] }),
    ...definitionFile("ask-and-fail", { params }, { steps: [ask, failing], rollback: "compensate" }),
    ...definitionFile("capped", { params, governance: { max_tasks_per_hour: 1 } }, { steps: [ask] }),
    ...definitionFile("change", { params }, { steps: [...changes, failing], rollback: "compensate" }),
    ...definitionFile(
      "once",
      { params },
      {
        steps: [
          onPull("issue.comment", { body: "Only once", once: true }),
          { ...failing, id: "fail", condition: "params.again" },
        ],
        rollback: "compensate",
      },
    ),
    ...definitionFile("close", { params }, { steps: [onPull("issue.close"), failing], rollback: "compensate" }),
    ...definitionFile("shut", { params }, { steps: [onPull("issue.update", { state: "closed", title: "Shut" })] }),
    ...definitionFile("reopen", { params }, { steps: [onPull("issue.update", { state: "open" })] }),
  },
  {
    ...{ ...github.settings, GITHUB_API_URL: hubProxy.url, GITEA_URL: proxy.url, GITEA_TOKEN: token },
    ...{ ISSUE_SINK: "gitea,github,rest", ISSUE_CORE_URL: `${proxy.url}/unused` },
  },
);
afterAll(() => Promise.all([stage.remove(), proxy.close(), hubProxy.close(), github.close()]));
beforeEach(() => {
  proxy.reset();
  hubProxy.reset();
});

/** Runs a definition to its end, and gives its status and steps. */
async function run(definition: string, given: object) {
  const id = await queueRun(stage, definition, given);
  await expect.poll(() => stage.pass(id)).toHaveProperty("finished_at");
  const include = { steps: { orderBy: { seq: "asc" as const } } };
  return stage.db.activityRun.findUniqueOrThrow({ where: { id }, include });
}

test("a comment with `once` is made once on each issue, also by runs at the same time, unless it was undone", async () => {
  expect((await run("once", { again: true })).status).toBe("rolled_back");
  const runs = [...(await Promise.all([1, 1, 1, 2].map((number) => run("once", { number })))), await run("once", {})];
  expect(runs.filter(({ steps }) => steps[0].outcome === "already_commented")).toHaveLength(3);
  for (const number of [1, 2]) {
    expect(await commentsOn(repo, number)).toEqual([expect.stringContaining("Only once")]);
    const [{ id }] = await api("GET", `/repos/${repo}/issues/${number}/comments`);
    await api("DELETE", `/repos/${repo}/issues/comments/${id}`);
  }
});

/** Does `meanwhile` when a run has done all but the step that fails. */
function beforeFailure(through: typeof proxy, meanwhile: () => Promise<unknown>) {
  through.next("hold", ({ path }) => path.includes("/999"));
  return expect.poll(through.heldCount).toBe(1).then(meanwhile).finally(through.release);
}

describe.each([
  {
    tracker: "gitea",
    through: proxy,
    asked: () => askedOn(repo, 1),
    review: (who) => api("POST", `/repos/${repo}/pulls/1/reviews?sudo=${who}`, { event: "COMMENT", body: "Seen" }),
  },
  {
    tracker: "github",
    through: hubProxy,
    asked: async () => [...hubPull.requested_reviewers, ...hubPull.requested_teams].sort(),
    async review(who) {
      hubPull.reviews.push({ author: who, state: "COMMENTED", submitted_at: github.now() });
      hubPull.requested_reviewers = hubPull.requested_reviewers.filter((login) => login !== who);
    },
  },
])("a request for a review on $tracker", ({ tracker, through, asked, review }) => {
  const writes = () => through.requests.filter(({ path }) => path.endsWith("/requested_reviewers"));

  test("passes over the author, and warns of names that the forge refuses", async () => {
    const reviewers = [author, "nobody-at-all", `@${ana.toUpperCase()}`, ana];
    const { status, steps } = await run("ask", { tracker, reviewers, teams: ["no-team"] });
    expect([status, await asked()]).toEqual(["completed", [ana]]);
    expect(steps[0].warnings).toEqual([
      expect.stringContaining('"nobody-at-all" was not asked for a review'),
      expect.stringContaining('The team "no-team" was not asked for a review'),
    ]);
  });

  test("after an unclear reply asks nobody twice, and its undo withdraws only what it added", async () => {
    through.next("store-then-drop", ({ method }) => method === "POST");
    const seen = beforeFailure(through, async () => expect(await asked()).toEqual([ana, ben, cy, "dba"].sort()));
    const { status, steps } = await run("ask-and-fail", { tracker, reviewers: [ana, ben, cy], teams: [`@${org}/dba`] });
    await seen;
    expect(steps[0].output).toMatchObject({ reviewers: [ben, cy], teams: ["dba"] });
    expect(writes().map(({ method }) => method)).toEqual(["POST", "POST", "POST", "DELETE", "DELETE", "DELETE"]);
    expect([status, await asked()]).toEqual(["rolled_back", [ana]]);
  });

  test("asks somebody who has reviewed only with `again`", async () => {
    await review(ana);
    expect((await run("ask", { tracker, reviewers: [ana] })).steps).toMatchObject([{ outcome: "nobody_to_ask" }]);
    expect([writes(), await asked()]).toEqual([[], []]);
    await run("ask", { tracker, reviewers: [ana], again: true });
    expect(await asked()).toEqual([ana]);
  });

  test.each([
    [{ number: 2 }, `${repo}#2 is an issue, not a pull request`],
    [{ number: 9 }, `There is no pull request ${repo}#9`],
    [{ reviewers: ["nobody-at-all"] }, '"nobody-at-all" was not asked for a review'],
  ])("fails for %j", async (given, message) => {
    const { steps } = await run("ask", { tracker, reviewers: [ben], ...given });
    expect(steps).toMatchObject([{ status: "failed", error: expect.stringContaining(message) }]);
  });
});

test("a request for a review counts against the caps only when it asks somebody", async () => {
  const outcomes = [];
  for (const who of [ana, ben, cy]) {
    const id = await queueRun(stage, "capped", { tracker: "github", reviewers: [who] });
    await stage.pass(id);
    const { status, outcome } = await stage.stepOf(id);
    outcomes.push(outcome ?? status);
  }
  expect(outcomes).toEqual(["nobody_to_ask", "review_requested", "held"]);
  expect(hubPull.requested_reviewers).toEqual([ana, ben]);
});

test("a request for a review fails on a tracker that has no pull requests", async () => {
  expect((await run("ask", { tracker: "rest", reviewers: [ana] })).steps[0].error).toContain("has no pull requests");
});

describe("the issue actions on Gitea", () => {
  const pull = () => api("GET", `/repos/${repo}/pulls/1`);

  test("change a pull request, comment once after an unclear reply, and are undone", async () => {
    proxy.next("store-then-500", isCreation);
    const seen = beforeFailure(proxy, async () => {
      const changed = { title: "New", body: "Text", labels: [{ name: "db" }], assignees: [{ login: ana }] };
      expect(await pull()).toMatchObject({
        ...changed,
        state: "closed",
        due_date: expect.stringContaining("2030-01-04"),
      });
      expect(await commentsOn(repo, 1)).toEqual(["Seen", "Closed"]);
    });
    const { status, steps } = await run("change", {});
    await seen;
    expect([status, steps.flatMap(({ warnings }) => warnings)]).toEqual(["rolled_back", []]);
    expect(await pull()).toMatchObject({ title: "Change", body: "", labels: [], state: "open", due_date: null });
    expect([(await pull()).assignees ?? [], await commentsOn(repo, 1)]).toEqual([[], ["Closed"]]);
  });

  test("fail for a number that does not exist, although Gitea answers a comment there with 500", async () => {
    const { steps } = await run("ask-and-fail", { reviewers: [author] });
    expect(steps[1]).toMatchObject({
      status: "failed",
      error: expect.stringContaining("/issues/999/comments with 404"),
    });
  });

  test("leave a pull request merged that is merged before their undo", async () => {
    const merged = beforeFailure(proxy, async () => {
      await api("PATCH", `/repos/${repo}/pulls/1`, { state: "open" });
      await expect.poll(() => api("POST", `/repos/${repo}/pulls/1/merge`, { Do: "merge" })).toBeUndefined();
    });
    const { status, steps } = await run("close", {});
    await merged;
    expect([status, steps.at(-1).warnings]).toEqual(["rolled_back", [expect.stringContaining("merged")]]);
  });

  test("take a merged pull request for a closed one, which cannot be reopened", async () => {
    expect([(await run("shut", {})).status, (await pull()).title]).toEqual(["completed", "Shut"]);
    expect((await run("reopen", {})).steps[0].error).toContain("is merged, and cannot be reopened");
    expect((await run("ask", { reviewers: [ben] })).steps).toMatchObject([
      { status: "done", outcome: "already_closed" },
    ]);
  });
});

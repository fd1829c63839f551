/** What people do on the fake GitLab, as the events that its webhooks give. */
import Fastify from "fastify";
import { afterAll, beforeEach, expect, test } from "vitest";
import { webhookRoutes } from "../../../src/ingest/webhooks.ts";
import { normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { builtInTypes } from "../../support/deliveries.ts";
import { startFakeGitLab } from "../../support/fake-gitlab/index.ts";
import { freshProject } from "../../support/fake-gitlab/world.ts";

const gitlab = await startFakeGitLab();
const SIGNING_TOKEN = `whsec_${Buffer.alloc(32, 1).toString("base64")}`;
const [events, refusals] = [[], []];
const receiver = Fastify().register(
  webhookRoutes({
    eventTypes: () => builtInTypes,
    variables: { WEBHOOK_SECRET_GITLAB: SIGNING_TOKEN, WEBHOOK_SECRET_GITLAB_PREVIOUS: "the-secret" },
    publish: async (envelope) => void events.push(envelope),
    onRefused: (refused) => refusals.push(refused),
  } as any),
);
const url = `${await receiver.listen({ host: "127.0.0.1", port: 0 })}/webhooks/gitlab`;
afterAll(() => Promise.all([gitlab.close(), receiver.close()]));

const FLAGS =
  "push tag_push issues confidential_issues note confidential_note merge_requests pipeline releases project";
function addHook(parent: string, token = "the-secret") {
  const flags = Object.fromEntries(FLAGS.split(" ").map((name) => [`${name}_events`, true]));
  gitlab.hooks.push({
    id: gitlab.nextId(),
    parent,
    url,
    token,
    recent_failures: 0,
    disabled_until: 0,
    logs: [],
    ...flags,
  });
  return gitlab.hooks.at(-1);
}

let project: ReturnType<typeof freshProject>;
beforeEach(() => {
  gitlab.hooks.length = events.length = refusals.length = 0;
  project = freshProject(gitlab);
  gitlab.commit(project, { "README.md": "" });
  addHook("acme");
});

/** The attributes of the events since the last call, each with its type. */
async function received() {
  await gitlab.settled();
  expect(refusals.filter(({ reason }) => reason.includes("failed"))).toEqual([]);
  return events.splice(0).map(({ type, attributes }) => ({ type: type.replace("gitlab.", ""), ...attributes }));
}

test("each type has the attributes of its twin on GitHub", () => {
  const types = [...builtInTypes.values()].filter(({ type }) => type.startsWith("gitlab."));
  expect(types.length).toBeGreaterThan(30);
  for (const { type, attributes } of types) {
    expect(attributes, type).toEqual(builtInTypes.get(type.replace("gitlab", "github")).attributes);
  }
});

test("an issue's life", async () => {
  const ids = (...names) => names.map(gitlab.userId);
  const issue = gitlab.open(project, "issues", { title: "Slow", labels: "bug,p1", assignee_ids: ids("ben") }, "ana");
  const common = {
    repo_full_name: project.path,
    owner: "acme/platform",
    private: false,
    issue_number: 1,
    issue_body: "",
  };
  expect(await received()).toMatchObject([
    { type: "issue.assigned", assignee: "ben" },
    { type: "issue.labeled", label: "bug" },
    { type: "issue.labeled", label: "p1" },
    { type: "issue.opened", ...common, sender: "ana", author: "ana", labels: ["bug", "p1"], assignees: ["ben"] },
  ]);
  gitlab.update(issue, { description: "Very", labels: "bug,p2", assignee_ids: ids("ana") }, "ben");
  expect(await received()).toMatchObject([
    { type: "issue.assigned", assignee: "ana", author: "ana", sender: "ben" },
    { type: "issue.edited", changed: ["body"], old_title: "Slow", old_body: "", issue_body: "Very" },
    { type: "issue.labeled", label: "p2" },
    { type: "issue.unassigned", assignee: "ben" },
    { type: "issue.unlabeled", label: "p1" },
  ]);
  const { id } = gitlab.note(issue, "Me too", "cleo");
  for (const state_event of ["close", "reopen"]) gitlab.update(issue, { state_event }, "ben");
  const html_url = `${gitlab.url}/${project.path}/-/issues/1`;
  expect(await received()).toMatchObject([
    { type: "issue.commented", comment_id: id, comment_body: "Me too", is_pull_request: false, author: "", html_url },
    { type: "issue.closed", closer: "ben", html_url },
    { type: "issue.reopened" },
  ]);
});

test("a confidential issue, its comments and an internal note are private in a public project", async () => {
  const [secret, open] = [true, false].map((confidential) =>
    gitlab.open(project, "issues", { title: "A", confidential }, "ana"),
  );
  gitlab.note(secret, "One", "ana");
  gitlab.note(open, "Two", "ana", { internal: true });
  gitlab.note(open, "Three", "ana");
  expect((await received()).map((event) => event.private)).toEqual([true, false, true, true, false]);
});

test("a merge request's life", async () => {
  const first = gitlab.commit(project, { a: "1" }, "topic", "main");
  const merge = gitlab.open(
    project,
    "merge_requests",
    { title: "Draft: Fix", reviewer_ids: [gitlab.userId("ben")] },
    "ana",
  );
  expect(await received()).toMatchObject([
    {
      type: "pull_request.opened",
      pull_number: 1,
      draft: true,
      head_sha: first,
      from_fork: false,
      on_default_branch: true,
    },
    { type: "pull_request.review_requested", reviewer: "ben", team: "", requested_reviewers: ["ben"] },
  ]);
  gitlab.pushTo(merge, { a: "2" }, "ana");
  gitlab.update(merge, { title: "Fix", add_labels: "db" }, "ana");
  gitlab.review(merge, "ben", "requested_changes");
  gitlab.review(merge, "ben", "approved");
  gitlab.note(merge, "Thanks", "ana");
  gitlab.update(merge, { reviewer_ids: [0], title: "[Draft] Fix", labels: "" }, "ana");
  for (const state_event of ["close", "reopen"]) gitlab.update(merge, { state_event }, "ana");
  gitlab.merge(merge, "ben");
  expect(await received()).toMatchObject([
    { type: "pull_request.synchronized", before: first, after: project.branches.topic.id },
    { type: "pull_request.edited", changed: ["title"], old_title: "Draft: Fix" },
    { type: "pull_request.labeled", label: "db" },
    { type: "pull_request.ready_for_review", draft: false },
    { type: "pull_request.reviewed", reviewer: "ben", review_state: "changes_requested", requested_reviewers: [] },
    { type: "pull_request.reviewed", reviewer: "ben", review_state: "approved" },
    { type: "issue.commented", is_pull_request: true, issue_number: 1, author: "ana", labels: ["db"] },
    { type: "pull_request.converted_to_draft" },
    { type: "pull_request.edited" },
    { type: "pull_request.review_request_removed", reviewer: "ben" },
    { type: "pull_request.unlabeled", label: "db" },
    { type: "pull_request.closed", state: "closed" },
    { type: "pull_request.reopened", state: "open" },
    { type: "pull_request.merged", merger: "ben", merge_sha: "e".repeat(40), state: "closed" },
  ]);
});

test("a review that nobody asked for is a review, and no request", async () => {
  const merge = gitlab.open(project, "merge_requests", { title: "Fix" }, "ana");
  await received();
  gitlab.review(merge, "ben", "requested_changes");
  gitlab.review(merge, "cleo", "approved");
  gitlab.update(merge, { reviewer_ids: [0] }, "ana");
  gitlab.update(merge, { reviewer_ids: ["robot", "cleo"].map(gitlab.userId) }, "robot");
  expect((await received()).map(({ type, reviewer }) => `${type} ${reviewer}`)).toEqual([
    "pull_request.reviewed ben",
    "pull_request.reviewed cleo",
    "pull_request.review_request_removed ben",
    "pull_request.review_request_removed cleo",
    "pull_request.review_requested robot",
    "pull_request.review_requested cleo",
  ]);
});

test("asking a reviewer again, whose change is a pair of lists", async () => {
  const merge = gitlab.open(project, "merge_requests", { title: "Fix" }, "ana");
  await received();
  const reviewers = [
    [{ username: "ben", state: "approved" }],
    [{ username: "ben", state: "unreviewed", re_requested: true }],
  ];
  gitlab.announce(project, "merge_request", {
    ...gitlab.shapes.issuableHook(merge, "ana", "update"),
    changes: { reviewers },
  });
  expect(await received()).toMatchObject([{ type: "pull_request.review_requested", reviewer: "ben" }]);
});

const [NONE, OLD, NEW] = ["0", "a", "b"].map((digit) => digit.repeat(40));
const TIME = "2027-01-02 09:00:00 UTC";
const commits = [{ id: NEW, message: "Fix it", added: ["a"], modified: ["b"], removed: [] }];
const push = (ref, before, after) => ({ ref, before, after, user_username: "ana", commits, total_commits_count: 1 });
const pipeline = (more) => ({
  object_attributes: {
    id: 31,
    iid: 3,
    name: null,
    ref: "main",
    sha: NEW,
    source: "push",
    created_at: TIME,
    finished_at: TIME,
    ...more,
  },
});
const made = { created_at: TIME, path: "My_App", path_with_namespace: "acme/a/My_App", project_visibility: "internal" };

test.each([
  [
    "push",
    push("refs/heads/main", OLD, NEW),
    [
      {
        type: "push",
        on_default_branch: true,
        pusher: "ana",
        head_message: "Fix it",
        changed_files: ["a", "b"],
        all_listed: true,
      },
    ],
  ],
  ["push", push("refs/heads/a/b", NONE, NEW), [{ type: "branch.created", branch: "a/b" }, { type: "push" }]],
  ["push", push("refs/heads/old", OLD, NONE), [{ type: "branch.deleted", on_default_branch: false }]],
  ["tag_push", push("refs/tags/v1", NONE, NEW), [{ type: "tag.created", tag: "v1", sender: "ana" }]],
  ["tag_push", push("refs/tags/v1", OLD, NONE), [{ type: "tag.deleted" }]],
  [
    "release",
    { action: "create", tag: "v2.0.0-rc.1", url: "u", created_at: TIME },
    [{ type: "release.published", prerelease: true }],
  ],
  ["release", { action: "create", tag: "spring", url: "u", created_at: TIME }, [{ prerelease: false }]],
  ["release", { action: "update", tag: "v2", url: "u", created_at: TIME }, []],
  [
    "pipeline",
    pipeline({ status: "failed" }),
    [
      {
        type: "workflow.completed",
        workflow: "pipeline",
        conclusion: "failure",
        on_default_branch: true,
        run_number: 3,
        started_at: "2027-01-02T09:00:00Z",
      },
    ],
  ],
  [
    "pipeline",
    pipeline({ status: "success", source: "merge_request_event" }),
    [{ conclusion: "success", on_default_branch: false }],
  ],
  ["pipeline", pipeline({ status: "running" }), []],
  ["pipeline", pipeline({ status: "failed", source: "parent_pipeline" }), []],
  [
    "project",
    { event_name: "project_create", ...made },
    [
      {
        type: "repo.created",
        owner: "acme/a",
        repo_slug: "my-app",
        private: true,
        html_url: `${gitlab.url}/acme/a/My_App`,
      },
    ],
  ],
  ["project", { event_name: "project_destroy", ...made }, [{ type: "repo.deleted" }]],
])("a %s hook, case %#", async (trigger, payload, expected) => {
  const about = trigger !== "project" && { object_kind: trigger, project: gitlab.shapes.hookProject(project) };
  gitlab.announce(project, trigger, { ...about, ...payload });
  expect(await received()).toMatchObject(expected);
});

test("an event is the same through two hooks and a resend, and another when it is done again", async () => {
  const second = addHook(project.path);
  const issue = gitlab.open(project, "issues", { title: "A" }, "ana");
  await gitlab.settled();
  await gitlab.deliver(second, "issue", second.logs[0].request_data);
  const ids = () => new Set(events.map(({ id }) => id)).size;
  expect([events.length, ids()]).toEqual([3, 1]);

  const closing = (updated_at) => gitlab.shapes.issuableHook({ ...issue, updated_at }, "ana", "close");
  for (const time of [TIME, "2027-01-02T09:00:00.000Z", "2027-01-02T09:00:01.000Z"])
    await gitlab.deliver(second, "issue", closing(time));
  expect([events.length, ids()]).toEqual([6, 3]);
});

test("deliveries that give no event leave the hook on, and a wrong secret does not", async () => {
  const [hook, wrong] = [gitlab.hooks[0], addHook("acme", "another")];
  const broken = { object_kind: "merge_request", object_attributes: { action: "open" } };
  for (const payload of [{}, {}, {}, broken, broken]) gitlab.announce(project, "merge_request", payload);
  await gitlab.settled();
  expect([gitlab.statusOf(hook), gitlab.statusOf(wrong)]).toEqual(["executable", "temporarily_disabled"]);
  expect(hook.logs.map(({ response_status }) => response_status)).toEqual(Array(5).fill("200"));
  expect(refusals.map(({ status }) => status).sort()).toEqual([...Array(4).fill(401), ...Array(5).fill(422)]);
  expect(hook.logs[0].response_body).toContain("The mapping of gitlab.pull_request.opened failed");
});

test("a signing token proves a delivery without a secret token, and another signing token does not", async () => {
  gitlab.hooks.length = 0;
  const hooks = [SIGNING_TOKEN, `whsec_${Buffer.alloc(32, 2).toString("base64")}`].map((signing_token) =>
    Object.assign(addHook("acme", ""), { signing_token }),
  );
  gitlab.open(project, "issues", { title: "Größe" }, "ana");
  expect(await received()).toMatchObject([{ type: "issue.opened", issue_title: "Größe" }]);
  expect(hooks.map(({ logs }) => logs[0].response_status)).toEqual(["202", "401"]);
});

test("the secret is no header that a mapping can read", () => {
  const seen = builtInTypes.get("gitlab.tag.created");
  const [mapping] = seen.mappings;
  const attributes = { ...mapping.attributes, tag: 'headers.keys().join(" ")' };
  const types = new Map([[seen.type, { ...seen, mappings: [{ ...mapping, attributes }] }]]);
  const body = JSON.stringify({ object_kind: "tag_push", project: gitlab.shapes.hookProject(project), before: NONE });
  const headers = { "x-gitlab-event": "Tag Push Hook", "x-gitlab-token": "the-secret" };
  expect(normaliseDelivery({ headers, body }, types)).toMatchObject({
    envelopes: [{ attributes: { tag: "x-gitlab-event" } }],
  });
});

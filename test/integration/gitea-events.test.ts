/** Every event type, from a real Gitea: by its webhooks, and by catch-up for a service that got none of them. */
import { setTimeout as sleep } from "node:timers/promises";
import Fastify from "fastify";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { webhookRoutes } from "../../src/ingest/webhooks.ts";
import { checkWork } from "../../src/operations/doctor/work.ts";
import { explain } from "../../src/operations/explain/explain.ts";
import { overview } from "../../src/operations/overview.ts";
import { takeFromOutbox } from "../../src/routing/router.ts";
import { addWatches } from "../../src/store/watches.ts";
import { catchUpOwner, GRACE_MS } from "../../src/trackers/gitea/catch-up/round.ts";
import { builtInTypes, eventsOf as envelopesOf, recorded } from "../support/deliveries.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";
import { definitionFile } from "../support/manual.ts";
import { giteaReader, route, routeWebhooks } from "../support/routing.ts";
import { uniqueName } from "../support/servers.ts";
import { createStage } from "../support/stage.ts";
import { trackerOf } from "../support/tracker.ts";

const SECRET = "a secret";
const HOOK_EVENTS = ["repository", "create", "delete", "push", "issues", "issue_comment", "pull_request", "release"];
const { api, freshOrg, addOrgHook, url, token, user } = gitea();
const reader = giteaReader(url, token);

const sent = [];
const refused = [];
const app = Fastify().register(
  webhookRoutes({
    eventTypes: () => builtInTypes,
    variables: { WEBHOOK_SECRET_GITEA: SECRET },
    publish: async (envelope) => void sent.push({ ...envelope, arrival: new Date() }),
    onRefused: (refusal) => refused.push(refusal),
  }),
);
const PUBLIC_URL = await app.listen({ host: "127.0.0.1", port: 0 });
const files = definitionFile("idle", {}, { task: { repo: "a/b", title: "x" } });
const [org, present, away] = await Promise.all([
  freshOrg(),
  createStage(files, { PUBLIC_URL }),
  createStage(files, { PUBLIC_URL }),
]);
const hook = await addOrgHook(org, `${PUBLIC_URL}/webhooks/gitea`, SECRET, HOOK_EVENTS);
const ada = uniqueName("user");
const repo = `/repos/${org}/app`;
afterAll(async () => {
  await api("DELETE", `/orgs/${org}/hooks/${hook.id}`);
  await Promise.all([app.close(), present.remove(), away.remove()]);
});

const until = (attempt) => vi.waitFor(attempt, { timeout: 90_000, interval: 200 });
const arrives = (type) => until(() => expect(sent.map((one) => one.type)).toContain(`gitea.${type}`));
const receive = async (stage) => (await routeWebhooks(stage, reader, sent)).stored;

/** Gives how many events were new. */
async function catchUp(stage) {
  await sleep(1020 - (Date.now() % 1000));
  // As it would be once the newest webhooks have had their time.
  const clock = () => ({ now: reader.clock().now + GRACE_MS - 1000, ahead: 0 });
  const parts = { ...stage.services, reader: { ...reader, clock }, isFirst: false, downtime: null };
  await catchUpOwner(
    { ...parts, tracker: trackerOf("gitea", {}), unreadable: new Map() },
    org,
    await stage.db.watch.findMany(),
  );
  return (await route(stage, takeFromOutbox)).stored;
}

async function eventsOf(stage, types = /./) {
  const rows = await stage.db.event.findMany({ orderBy: { seq: "asc" } });
  const events = rows.map(({ type, attributes }) => ({ ...attributes, type: type.replace("gitea.", "") }));
  return events.filter(({ type }) => types.test(type));
}

/** Each event about an issue or a pull request as its type and what it says was changed. */
async function story(stage, types = /^(issue|pull_request)/) {
  return (await eventsOf(stage, types)).map((event) => {
    const { type, label, assignee, milestone, team, review_state, reviewer, changed } = event;
    return [type, label || assignee || milestone || team || review_state || reviewer || changed].join(" ").trim();
  });
}

beforeAll(async () => {
  for (const { db } of [present, away])
    await addWatches(db, [{ tracker: "gitea", name: org, at: new Date(Date.now() - 2000) }]);
  await api("POST", `/orgs/${org}/repos`, { name: "app", private: true, auto_init: true, default_branch: "main" });
  const account = { username: ada, password: "a long password", email: `${ada}@example.com` };
  await api("POST", "/admin/users", { ...account, must_change_password: false });
  const team = {
    name: "dba",
    permission: "write",
    includes_all_repositories: true,
    units: ["repo.code", "repo.pulls"],
  };
  await api("PUT", `/teams/${(await api("POST", `/orgs/${org}/teams`, team)).id}/members/${ada}`);
  const label = async (name) =>
    (await api("POST", `${repo}/labels`, { name, color: "ff0000", exclusive: name.includes("/") })).id;
  const [bug, low, high] = [await label("bug"), await label("p/low"), await label("p/high")];
  const milestone = (await api("POST", `${repo}/milestones`, { title: "v1" })).id;

  const issue = `${repo}/issues/1`;
  await api("POST", `${repo}/issues`, { title: "Grüße 🚀", body: "One", labels: [low], assignees: [user], milestone });
  for (const _twice of [1, 2]) await api("POST", `${issue}/labels`, { labels: [high] });
  await api("PUT", `${issue}/labels`, { labels: [bug] });
  await api("DELETE", `${issue}/labels`);
  const comment = await api("POST", `${issue}/comments`, { body: "Me too" });
  await api("PATCH", `${repo}/issues/comments/${comment.id}`, { body: "Not me" });
  await api("PATCH", issue, { title: "Renamed", body: "Two", assignees: [], milestone: 0, state: "closed" });
  await api("PATCH", issue, { body: "Two", state: "open" });

  const pull = `${repo}/pulls/2`;
  await api("POST", `${repo}/contents/db/1.sql`, { content: btoa("select 1"), new_branch: "fix/a" });
  await api("POST", `${repo}/pulls`, { title: "Fix", head: "fix/a", base: "main", labels: [bug], assignees: [user] });
  await api("DELETE", `${repo}/issues/2/labels/${bug}`);
  await api("PATCH", `${repo}/issues/2`, { title: "WIP: Fix", assignees: [] });
  await api("POST", `${repo}/contents/db/2.sql`, { content: btoa("select 2"), branch: "fix/a" });
  await arrives("pull_request.synchronized");
  await api("PATCH", `${repo}/issues/2`, { title: "Fix it" });
  for (const method of ["POST", "DELETE"]) await api(method, `${pull}/requested_reviewers`, { reviewers: [ada] });
  await api("POST", `${pull}/requested_reviewers`, { team_reviewers: ["dba"] });
  for (const event of ["COMMENT", "REQUEST_CHANGES", "APPROVED"])
    await api("POST", `${pull}/reviews?sudo=${ada}`, { event, body: "Well" });
  for (const state of ["closed", "open"]) await api("PATCH", `${repo}/issues/2`, { state });
  // Gitea refuses to merge until it has looked for conflicts.
  await until(() => api("POST", `${pull}/merge`, { Do: "merge", delete_branch_after_merge: true }));
  await api("POST", `${repo}/tags`, { tag_name: "v0" });
  await api("DELETE", `${repo}/tags/v0`);
  await api("POST", `${repo}/releases`, { tag_name: "v1", name: "One", target_commitish: "main" });
  for (const type of ["branch.deleted", "tag.deleted", "release.published"]) await arrives(type);
  await until(() => expect(sent.filter(({ type }) => /gitea.(push|tag.created)/.test(type))).toHaveLength(5));
}, 300_000);

const STORY = [
  ...["issue.opened", "issue.labeled p/low", `issue.assigned ${user}`, "issue.milestoned v1"],
  ...["issue.unlabeled p/low", "issue.labeled p/high", "issue.labeled bug", "issue.unlabeled p/high"],
  ...["issue.unlabeled bug", "issue.commented", "issue.edited title", `issue.unassigned ${user}`],
  ...["issue.demilestoned v1", "issue.closed", "issue.reopened"],
  ...[
    ...["opened", "labeled bug", `assigned ${user}`, "unlabeled bug", `unassigned ${user}`, "synchronized"],
    ...["edited title", "converted_to_draft", "edited title", "ready_for_review"],
    ...[`review_requested ${ada}`, `review_request_removed ${ada}`, "review_requested dba"],
    ...["reviewed commented", "reviewed changes_requested", "reviewed approved", "closed", "reopened", "merged"],
  ].map((line) => `pull_request.${line}`),
];

test("each change gives one event that says what it was, however it was made", async () => {
  await receive(present);
  expect((await story(present)).sort()).toEqual([...STORY, "issue.comment_edited", "issue.edited body"].sort());
  const events = await eventsOf(present);
  for (const expected of [
    { type: "repo.created", private: true, repo_slug: "app" },
    { type: "issue.opened", issue_title: "Grüße 🚀" },
    { type: "issue.labeled", label: "p/low", labels: ["p/low"], issue_title: "Grüße 🚀", issue_body: "One" },
    { type: "issue.unlabeled", label: "bug", labels: [] },
    { type: "issue.edited", issue_title: "Renamed", old_title: "Grüße 🚀", old_body: "One" },
    { type: "issue.comment_edited", comment_body: "Not me", old_comment_body: "Me too" },
    { type: "push", branch: "fix/a", on_default_branch: false, changed_files: ["db/1.sql"] },
    { type: "pull_request.opened", pull_number: 2, on_default_branch: true, from_fork: false, draft: false },
    { type: "pull_request.review_requested", team: "dba", reviewer: "" },
    { type: "pull_request.reviewed", sender: ada, reviewer: ada, review_state: "approved", review_body: "Well" },
    { type: "pull_request.merged", merger: user },
    { type: "tag.deleted", tag: "v0" },
    { type: "release.published", tag: "v1", release_name: "One" },
  ]) {
    expect(events).toContainEqual(expect.objectContaining({ repo_full_name: `${org}/app`, sender: user, ...expected }));
  }
  expect(await catchUp(present)).toBe(0);
});

test("a service that was away catches up with all but the edits of texts, and the webhooks then add only those", async () => {
  await catchUp(away);
  expect((await story(away)).sort()).toEqual(STORY.toSorted());
  const heads = async (stage) => (await eventsOf(stage, /synchronized/)).map(({ after }) => after);
  expect(await heads(away)).toEqual(await heads(present));
  expect(await receive(away)).toBe(2);
});

test("a rename and a transfer come from the feed, once, and with the deletions that makes all types", async () => {
  const other = await freshOrg();
  await api("POST", `/orgs/${other}/repos`, { name: "tool" });
  await api("POST", `/repos/${other}/tool/transfer`, { new_owner: org });
  await api("PATCH", `/repos/${org}/tool`, { name: "kit" });
  await api("DELETE", `${repo}/issues/1`);
  await arrives("issue.deleted");
  // The repository is so young that it also counts as created.
  expect([await catchUp(present), await catchUp(present)]).toEqual([3, 0]);
  expect(await eventsOf(present, /renamed|transferred/)).toMatchObject([
    { type: "repo.transferred", old_repo_full_name: `${other}/tool`, repo_full_name: `${org}/kit`, sender: user },
    { type: "repo.renamed", old_repo_full_name: `${org}/tool`, repo_full_name: `${org}/kit` },
  ]);
  await api("DELETE", `/repos/${org}/kit`);
  await arrives("repo.deleted");

  // This Gitea has Actions turned off. The unit tests have a recorded workflow run.
  const seen = [...sent, ...(await present.db.event.findMany())].map(({ type }) => type);
  const unseen = [...builtInTypes.keys()].filter((type) => /^gitea/.test(type) && !seen.includes(type));
  expect(unseen).toEqual(["gitea.workflow.completed"]);
  expect(refused.filter(({ reason }) => !reason.startsWith("No event type takes"))).toEqual([]);
});

test("a provisional event keeps its place, waits for a forge that is away, and stands as it is where nobody can ask", async () => {
  const proxy = await startFaultProxy(url);
  onTestFinished(() => proxy.close());
  const delivered = (number: number) =>
    ["issue-labeled", "issue-closed"].flatMap((name) =>
      envelopesOf(
        recorded(name, ({ issue, repository }) =>
          Object.assign(issue, { number, html_url: `${url}/${repository.full_name}/issues/${number}` }),
        ),
      ),
    );
  const typesOf = async (number: number) =>
    (await eventsOf(away)).filter(({ issue_number }) => issue_number === number).map(({ type }) => type);

  // This Gitea has no such repository.
  await routeWebhooks(away, reader, delivered(11));
  const put = envelopesOf(recorded("issue-labeled", ({ issue }) => Object.assign(issue, { number: 12, labels: [] })));
  await routeWebhooks(away, null, [...put, ...delivered(12)]);
  for (const number of [11, 12]) expect(await typesOf(number)).toEqual(["issue.labeled", "issue.closed"]);
  expect(await away.db.refusedDelivery.findMany({ where: { reason: { contains: "#12" } } })).toHaveLength(1);

  proxy.decide = () => ({ status: 503 });
  await routeWebhooks(away, giteaReader(proxy.url, token), delivered(13));
  expect(await typesOf(13)).toEqual(["issue.closed"]);
  await away.db.heldEvent.updateMany({ data: { due_at: new Date(), held_at: new Date(Date.now() - 90_000) } });
  const { repo: name, envelope } = await away.db.heldEvent.findFirstOrThrow();
  const shown = { type: "gitea.issue.labeled", place: `${name}#13`, reason: expect.stringContaining("503") };
  for (const id of [Object(envelope).id, `${url}/${name}/issues/13`]) {
    expect((await explain(away.store, id)).held).toMatchObject([shown]);
  }
  expect((await overview(away)).held_events).toMatchObject({ count: 1, oldest: shown });
  expect((await checkWork(away.store)).map(({ message }) => message).join()).toMatch(/held for over a minute: 1.*503/);
  await routeWebhooks(away, reader, []);
  expect([await typesOf(13), await away.db.heldEvent.count()]).toEqual([["issue.closed", "issue.labeled"], 0]);

  proxy.decide = () => ({ status: 422 });
  await routeWebhooks(away, giteaReader(proxy.url, token), delivered(14));
  expect(await typesOf(14)).toEqual(["issue.labeled", "issue.closed"]);
  expect(await away.db.refusedDelivery.count({ where: { reason: { contains: "#14 cannot be read" } } })).toBe(1);
});

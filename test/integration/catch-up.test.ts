/** What a real Gitea did while its webhooks were lost. The tests take the receiver's and the router's turns. */

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { normaliseDelivery } from "../../src/language/events/delivery.ts";
import { checkWork } from "../../src/operations/doctor/work.ts";
import { overview } from "../../src/operations/overview.ts";
import { takeFromOutbox } from "../../src/routing/router.ts";
import { trackUptime } from "../../src/store/receivers.ts";
import { addWatches, ownerOf } from "../../src/store/watches.ts";
import { createReader } from "../../src/trackers/gitea/catch-up/reader.ts";
import { catchUpOwner, GRACE_MS } from "../../src/trackers/gitea/catch-up/round.ts";
import { fence, markdown } from "../support/definitions.ts";
import { builtInTypes } from "../support/deliveries.ts";
import { gitea } from "../support/gitea.ts";
import { giteaReader, route, routeWebhooks } from "../support/routing.ts";
import { uniqueName } from "../support/servers.ts";
import { createStage } from "../support/stage.ts";
import { trackerOf } from "../support/tracker.ts";

const { api, freshOrg, addOrgHook, url, token, user } = gitea();
const EVENTS = ["repository", "create", "delete", "push", "issues", "issue_comment", "pull_request", "release"];
const FILES = {
  "activity-definitions/idle.md": markdown(
    "trigger: { type: manual }",
    fence("rule", "id: a\ntask: { repo: a/b, title: x }"),
  ),
};

/** Keeps the deliveries of each organisation, as Gitea's page of recent deliveries would. */
const deliveries = [];
const sink = createServer(async (request, response) => {
  deliveries.push({ source: "gitea", headers: request.headers, body: await text(request), arrival: new Date() });
  response.end();
});
let publicUrl;
beforeAll(async () => {
  await new Promise((resolve) => sink.listen(0, "127.0.0.1", resolve));
  publicUrl = `http://127.0.0.1:${sink.address().port}`;
});
const stages = [];
afterAll(async () => {
  sink.close();
  await Promise.all(stages.map((stage) => stage.remove()));
});

const webhooksOf = (org) =>
  deliveries
    .flatMap(({ arrival, ...delivery }) =>
      (normaliseDelivery(delivery, builtInTypes, arrival).envelopes ?? []).map((envelope) => ({
        ...envelope,
        arrival,
      })),
    )
    .filter(({ attributes }) => attributes.owner === org);
const until = (attempt) => vi.waitFor(attempt, { timeout: 90_000, interval: 200 });
const nextSecond = () => sleep(1020 - (Date.now() % 1000));

async function service(name, { since = new Date(), as = token } = {}) {
  const stage = await createStage(FILES, { PUBLIC_URL: publicUrl });
  stages.push(stage);
  const { db, store } = stage;
  await addWatches(db, [{ tracker: "gitea", name, at: since }]);
  const self = {
    ...stage,
    requests: 0,
    /** Each gives how many events were new. */
    receive: async (envelopes) => (await routeWebhooks(stage, giteaReader(url, as), envelopes)).stored,
    async round(more: any = {}) {
      await nextSecond();
      const tracker = trackerOf("gitea", { GITEA_URL: url, GITEA_TOKEN: as });
      const real = createReader(tracker, () => {
        self.requests += 1;
        return AbortSignal.timeout(60_000);
      });
      // As it would be once the newest webhooks have had their time.
      const reader = { ...real, clock: () => ({ now: real.clock().now + GRACE_MS - 1000, ahead: more.ahead ?? 0 }) };
      const parts = {
        ...stage.services,
        tracker,
        reader,
        isFirst: false,
        downtime: null,
        unreadable: new Map(),
        ...more,
      };
      for (;;) {
        const watches = await db.watch.findMany();
        if (!(await catchUpOwner(parts, ownerOf(watches[0].name), watches))) break;
        await nextSecond();
      }
      return (await route(stage, takeFromOutbox)).stored;
    },
    events: () => db.event.findMany({ orderBy: { seq: "asc" } }),
    missed: async () => (await overview(store)).missed_periods.items,
  };
  return self;
}

describe("a busy afternoon", () => {
  let org;
  let repo;
  let away;
  let present;
  let sent;

  beforeAll(async () => {
    org = await freshOrg();
    repo = `/repos/${org}/app`;
    await api("POST", `/orgs/${org}/repos`, { name: "app", private: true, auto_init: true, default_branch: "main" });
    await api("POST", `/orgs/${org}/repos`, { name: "doomed" });
    const [bug, ui] = [
      await api("POST", `${repo}/labels`, { name: "bug", color: "ff0000" }),
      await api("POST", `${repo}/labels`, { name: "ui", color: "ff0000" }),
    ];
    await api("POST", `${repo}/issues`, { title: "From before" });
    const old = await api("POST", `${repo}/releases`, { tag_name: "v0" });
    const second = uniqueName("user");
    await api("POST", "/admin/users", {
      username: second,
      password: "a long password",
      email: `${second}@example.com`,
    });
    await api("PUT", `${repo}/collaborators/${second}`, { permission: "write" });
    await addOrgHook(org, `${publicUrl}/webhooks/gitea`, "secret", EVENTS);
    [away, present] = [await service(org), await service(org)];
    await nextSecond();
    expect([await away.round(), await present.round()]).toEqual([0, 0]);

    await api("PATCH", `${repo}/releases/${old.id}`, { body: "An edit" });
    await api("POST", `${repo}/issues`, { title: "Grüße 🚀", body: "It breaks", labels: [bug.id], assignees: [user] });
    await api("POST", `${repo}/issues/2/comments`, { body: "Me too" });
    await api("POST", `${repo}/issues/2/labels`, { labels: [ui.id] });
    for (const assignees of [[user, second], []]) await api("PATCH", `${repo}/issues/2`, { assignees });
    await api("PATCH", `${repo}/issues/2`, { state: "closed" });
    await api("PATCH", `${repo}/issues/2`, { title: "Renamed" });
    await api("PATCH", `${repo}/issues/2`, { state: "open" });
    await api("PATCH", `${repo}/issues/2`, { state: "closed", body: "It breaks" });
    await api("POST", `${repo}/contents/db/1.sql`, { content: btoa("select 1"), new_branch: "fix/a" });
    await api("POST", `${repo}/pulls`, { title: "Fix", head: "fix/a", base: "main" });
    await api("POST", `${repo}/issues/3/comments`, { body: "Good" });
    await until(() => api("POST", `${repo}/pulls/3/merge`, { Do: "merge", delete_branch_after_merge: true }));
    await until(() => expect(webhooksOf(org).map(({ type }) => type)).toContain("gitea.branch.deleted"));
    await api("POST", `${repo}/tags`, { tag_name: "v1" });
    const draft = await api("POST", `${repo}/releases`, { tag_name: "v1", draft: true });
    await api("PATCH", `${repo}/releases/${draft.id}`, { draft: false });
    await api("POST", `${repo}/releases`, { tag_name: "v2", prerelease: true });
    await api("POST", `/orgs/${org}/repos`, { name: "new" });
    await api("DELETE", `/repos/${org}/doomed`);
    await until(() => expect(webhooksOf(org).length).toBe(26));
    // Without the edit of the release from before the first contact.
    sent = webhooksOf(org).filter(({ attributes }) => attributes.tag !== "v0");
  });

  test("is rebuilt as its webhooks had it, in order, and replaying them adds nothing", async () => {
    expect(await away.round({ isFirst: true })).toBe(sent.length);
    const events = await away.events();
    expect(events.filter(({ caught_up }) => !caught_up)).toEqual([]);
    const comparable = (list) =>
      list
        .map(
          ({
            type,
            attributes: { pushed_at, changed_files, all_listed, closed_at, label, assignee, ...attributes },
          }) => ({
            type,
            ...attributes,
            // A slow Gitea can assign a new issue more than a second after opening it, and that counts as a later change.
            ...(/issue\.(opened|labeled)/.test(type) && { assignees: [] }),
            // Changes within a second count as one request.
            ...(/assigned/.test(type) && { assignees: [] }),
            ...(/labeled|assigned/.test(type) && { labels: [] }),
            ...(type.endsWith("repo.deleted") && { sender: "" }),
          }),
        )
        .sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)));
    expect(comparable(events)).toEqual(comparable(sent));
    // Gitea announces the assignees of a new issue before the issue itself.
    const story = (list) =>
      list.map(({ type }) => type).filter((type) => /issue\.(?!assigned)|pull_request/.test(type));
    expect(story(events)).toEqual(story(sent));
    expect(events.filter(({ type }) => type === "gitea.push").map(({ incomplete }) => incomplete)).toEqual([
      ["changed_files"],
      ["changed_files"],
    ]);

    expect([await away.receive(webhooksOf(org)), await away.round()]).toEqual([0, 0]);
    expect(await away.missed()).toEqual([]);
  });

  test("adds nothing where the webhooks came first, and gives the same causes", async () => {
    expect([await present.receive(webhooksOf(org)), await present.round({ isFirst: true })]).toEqual([sent.length, 0]);
    const causes = async (one) => (await one.events()).map(({ id, cause }) => cause ?? id).sort();
    expect(await causes(present)).toEqual(await causes(away));
  });

  test("once it is quiet, a round costs the same few requests however many repositories there are", async () => {
    const rows = Array.from({ length: 1000 }, (_, n) => ({
      id: -n - 1,
      owner: org,
      summary: {},
      release_count: 0,
      releases: [],
      prerelease: false,
    }));
    const quiet = await service(org);
    await quiet.round();
    await quiet.db.watchedRepository.createMany({ data: rows });
    quiet.requests = 0;
    expect([await quiet.round(), quiet.requests]).toEqual([0, 4]);
  });
});

test("one repository is followed through renames and a long discussion, by a token that is no member's", async () => {
  const org = await freshOrg();
  const [username, password] = [uniqueName("user"), "a long password"];
  await api("POST", "/admin/users", {
    username,
    password,
    email: `${username}@example.com`,
    must_change_password: false,
  });
  for (const name of ["app", "other"]) await api("POST", `/orgs/${org}/repos`, { name, private: true });
  for (const name of ["app", "other"])
    await api("PUT", `/repos/${org}/${name}/collaborators/${username}`, { permission: "write" });
  const made = await fetch(`${url}/api/v1/users/${username}/tokens`, {
    method: "POST",
    headers: { authorization: `Basic ${btoa(`${username}:${password}`)}`, "content-type": "application/json" },
    body: JSON.stringify({ name: "t", scopes: ["write:issue", "read:user", "read:repository", "read:organization"] }),
  });
  const one = await service(`${org}/app`, { as: (await made.json()).sha1 });
  await nextSecond();

  await api("PATCH", `/repos/${org}/app`, { name: "renamed" });
  for (const name of ["renamed", "other"]) await api("POST", `/repos/${org}/${name}/issues`, { title: name });
  for (let n = 0; n < 52; n++) await api("POST", `/repos/${org}/renamed/issues/1/comments`, { body: `${n}` });
  await api("POST", `/orgs/${org}/rename`, { new_name: `${org}-new` });
  await one.round({ isFirst: true });
  expect(
    (await one.events()).map(
      ({ attributes }) => attributes.comment_body ?? attributes.issue_title ?? attributes.old_repo_full_name,
    ),
  ).toEqual([`${org}-new/app`, "renamed", ...Array.from({ length: 52 }, (_, n) => `${n}`)]);
});

test("what a hook leaves out stays out, and a release that is gone again is reported with its time", async () => {
  const org = await freshOrg();
  const repo = `/repos/${org}/app`;
  await api("POST", `/orgs/${org}/repos`, { name: "app", auto_init: true, default_branch: "main" });
  const hook = await addOrgHook(org, `${publicUrl}/webhooks/gitea`, "secret", ["create", "release"]);
  await api("PATCH", `/orgs/${org}/hooks/${hook.id}`, {
    events: ["create", "release"],
    branch_filter: "{main,release/*}",
  });
  // As from Forgejo, whose deliveries do not say that they come from the organisation's hook.
  const one = await service(`${org}/app`);
  await nextSecond();

  await api("POST", `${repo}/issues`, { title: "Not subscribed" });
  for (const new_branch_name of ["release/1/x", "topic"]) await api("POST", `${repo}/branches`, { new_branch_name });
  const release = await api("POST", `${repo}/releases`, { tag_name: "v1" });
  await api("DELETE", `${repo}/releases/${release.id}`);
  await expect
    .poll(
      async () =>
        (await api("GET", `${repo}/activities/feeds`)).filter(({ op_type }) => op_type === "commit_repo").length,
    )
    .toBe(4);
  await one.round();
  const refs = (events) =>
    events.flatMap(({ type, attributes }) => (type.endsWith("created") ? (attributes.branch ?? attributes.tag) : []));
  expect([refs(await one.events()), refs(webhooksOf(org))]).toEqual([["release/1/x"], ["release/1/x"]]);
  expect(await one.events()).toHaveLength(1);
  expect(await one.missed()).toEqual([
    {
      id: `${org}/app`,
      from: expect.stringMatching(/^20/),
      until: expect.stringMatching(/^20/),
      reason: expect.stringContaining("The release v1"),
    },
  ]);
  expect(JSON.stringify(await checkWork(one.store))).toContain(`Not caught up in ${org}/app`);
  expect((await one.db.watch.findMany()).map(({ name }) => name)).toEqual([org]);
});

test("a user's repositories are caught up like an organisation's, also after our clock has jumped", async () => {
  const username = uniqueName("user");
  await api("POST", "/admin/users", { username, password: "a long password", email: `${username}@example.com` });
  const repo = `/repos/${username}/app`;
  await api("POST", `/admin/users/${username}/repos`, { name: "app", auto_init: true });
  const config = { url: `${publicUrl}/webhooks/gitea`, content_type: "json" };
  await api("POST", `${repo}/hooks`, { type: "gitea", active: true, events: ["create"], config });
  const one = await service(`${username}/app`);
  await one.round();
  await nextSecond();

  for (const tag_name of ["v1", "v2"]) await api("POST", `${repo}/tags`, { tag_name });
  await expect.poll(() => webhooksOf(username).length).toBe(2);
  await one.receive(webhooksOf(username).filter(({ attributes }) => attributes.tag === "v1"));
  await one.round({ ahead: -86_400_000 });
  expect((await one.events()).map(({ attributes, caught_up }) => [attributes.tag, caught_up])).toEqual([
    ["v1", false],
    ["v2", true],
  ]);
});

test("after a backup of a release without catch-up is restored, the time until then is reported and not rebuilt", async () => {
  const org = await freshOrg();
  const one = await service(org, { since: new Date(Date.now() - 3_600_000) });
  await one.db.watch.updateMany({ data: { migrated: true } });
  await api("POST", `/orgs/${org}/repos`, { name: "app" });
  await one.db.restore.create({ data: { known_until: new Date(0), restored_at: new Date() } });
  expect([await one.round(), await one.missed()]).toMatchObject([
    0,
    [{ id: org, reason: expect.stringContaining("earlier release") }],
  ]);
});

test("a receiver that starts beside an idle one finds no downtime, and one that starts after both does", async () => {
  const { db, services, remove } = await createStage({});
  onTestFinished(remove);
  const first = trackUptime(db, services.log);
  await expect.poll(() => db.changesTo("receivers").arriving()).toBe(true);
  await expect.poll(() => db.receiver.count()).toBe(1);
  await first.reporter()();
  await nextSecond();

  const second = trackUptime(db, services.log);
  await expect.poll(second.downtime).toBeNull();
  await Promise.all([first.stop(), second.stop()]);
  await nextSecond();

  const third = trackUptime(db, services.log);
  expect(await third.downtime()).toEqual({ from_at: expect.any(Date), until_at: expect.any(Date) });
  await third.stop();
});

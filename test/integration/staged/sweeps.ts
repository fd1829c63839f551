/** Reading a whole organisation on a real Gitea, and the stale example. No webhook arrives, as during downtime. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { execaNode } from "execa";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { DAY } from "../../../src/common/duration.ts";
import { packagePath } from "../../../src/common/package-root.ts";
import { queueRuns } from "../../../src/engine/queue.ts";
import { definitionNamed } from "../../../src/store/catalogue.ts";
import { call } from "../../support/contract/world.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";
import { gitea } from "../../support/gitea.ts";
import { commentsOn } from "../../support/gitea-issues.ts";
import { addTeam, freshUser, openPull } from "../../support/gitea-pulls.ts";
import { definitionFile } from "../../support/manual.ts";
import { readContext } from "../../support/read-context.ts";
import { createStage } from "../../support/stage.ts";

const { url, user, token, api, freshOrg } = gitea();
const [proxy, org, ana, ben, cy] = await Promise.all([startFaultProxy(url), freshOrg(), ...[1, 2, 3].map(freshUser)]);
const [open, secret, old] = ["open", "secret", "old"].map((name) => `${org}/${name}`);
await api("POST", `/orgs/${org}/repos`, { name: "open" });
await api("POST", `/orgs/${org}/repos`, { name: "old" });
await api("POST", `/orgs/${org}/repos`, { name: "secret", private: true, auto_init: true, default_branch: "main" });
await addTeam(org, "writers", "write", [ana]);
await addTeam(org, "readers", "read", [ben]);
const pinned = await api("POST", `/repos/${open}/labels`, { name: "Pinned", color: "ff0000" });
const openIssue = (repo: string, title: string, more = {}) => api("POST", `/repos/${repo}/issues`, { title, ...more });
await openIssue(open, "Silent");
await openIssue(open, "Answered");
await openIssue(open, "Exempt", { labels: [pinned.id] });
await openIssue(old, "Archived");
await api("PATCH", `/repos/${old}`, { archived: true });
const pull = await openPull(secret, ana, "a.sql", "WIP: Silent change");
await openPull(secret, ana, "b.sql", "Reviewed change");
await api("POST", `/repos/${secret}/pulls/2/requested_reviewers`, { reviewers: [ben, user] });
const last = await openIssue(secret, "Secret plan");
// Gitea counts whole seconds.
await sleep(Date.parse(last.updated_at) + 1000 - Date.now());
const recent = await openIssue(open, "Recent");

const example = readFileSync("examples/stale.md", "utf8").replaceAll("org: acme", `org: ${org}`);
const list = { context_sources: [{ name: "all", type: "issues", org }] };
const titles = '{{ context.all.map(i, i.title).join(", ") }}';
const env = { GITEA_URL: proxy.url, GITEA_TOKEN: token };
const stage = await createStage(
  {
    "activity-definitions/stale.md": example,
    // The commands go by the clock, so here both periods have always run out.
    "activity-definitions/preview.md": example
      .replace("updated_before: 60d", `updated_before: '{{ now + duration("9d") }}'`)
      .replace('now - duration("7d")', 'now + duration("9d")'),
    ...definitionFile("digest", list, { task: { repo: open, title: "Digest", body: titles } }),
    ...definitionFile(
      "thanks",
      {},
      { steps: [{ action: "issue.comment", with: { repo: open, number: 2, body: "Thanks" } }] },
    ),
  },
  env,
);
afterAll(() => Promise.all([stage.remove(), proxy.close()]));
beforeEach(() => proxy.reset());

const forge = stage.services.forges.get("gitea");
const read = (source: object, ...fields: string[]) => readContext(stage.settings, source, fields);
const refs = (items: { repo: string; number: number }[]) => items.map(({ repo, number }) => `${repo}#${number}`).sort();

/** Runs a definition to its end, as if it were `now`. */
async function run(id: string, now = Date.now()) {
  const catalogue = await stage.store.catalogues.latest();
  const cause = { kind: "manual" as const, now: new Date(now).toISOString(), params: {} };
  const request = { definition: definitionNamed(catalogue, id), revision: catalogue.revision, cause };
  const [run] = await queueRuns(stage.db, [{ ...request, causeId: cause.now, label: "manual", summary: "a test" }]);
  await expect.poll(async () => (await stage.pass(run)).status).toBeDefined();
  return stage.db.activityRun.findUniqueOrThrow({ where: { id: run }, include: { steps: true } });
}

describe("lists", () => {
  test("an organisation's issues know their repository, and leave out archived ones", async () => {
    const items = await read({ type: "issues", org: org.toUpperCase() });
    expect(items.map(({ title }) => title)).toEqual(["Recent", "Secret plan", "Exempt", "Answered", "Silent"]);
    expect(items.slice(0, 2)).toMatchObject([
      { repo: open, private: false, is_pull_request: false },
      { repo: secret, private: true },
    ]);
  });

  test.each([
    [{ org, labels: ["pinned"] }, [`${open}#3`]],
    [{ org, labels: ["pinned", "absent"] }, []],
    [{ org, labels: ["absent"] }, []],
    [{ org: cy }, []],
    [{ repo: open, without_labels: ["pinned"], updated_before: recent.updated_at }, [`${open}#1`, `${open}#2`]],
    [{ repo: secret, pull_requests: true, author: ana }, [`${secret}#1`, `${secret}#2`]],
  ])("filter %# gives exactly what matches", async (keys, expected) => {
    expect(refs(await read({ type: "issues", ...keys }))).toEqual(expected);
  });

  test("an owner that does not exist is an error", async () => {
    await expect(read({ type: "issues", org: `${org}-gone` })).rejects.toThrow("There is no organisation or user");
  });

  test("an issue that is closed while the pages are read hides no other", async () => {
    let pages = 0;
    proxy.decide = ({ path, query }) => {
      if (!path.endsWith("/search")) return "pass";
      query.set("limit", "2");
      return ++pages === 2 ? "hold" : "pass";
    };
    const reading = read({ type: "issues", org });
    await expect.poll(proxy.heldCount).toBe(1);
    await api("PATCH", `/repos/${open}/issues/${recent.number}`, { state: "closed" });
    await proxy.release();
    expect((await reading).map(({ title }) => title)).toEqual(expect.arrayContaining(["Exempt", "Answered", "Silent"]));
    await api("PATCH", `/repos/${open}/issues/${recent.number}`, { state: "open" });
  });

  test.each([[{ org }], [{ repo: secret }]])(
    "pull requests cost a request each only for a costly field",
    async (place) => {
      expect(refs(await read({ type: "pull_requests", ...place }, "draft"))).toEqual([`${secret}#1`, `${secret}#2`]);
      expect(proxy.requests.filter(({ path }) => /\/pulls\/\d/.test(path))).toEqual([]);
      const [second, first] = await read(
        { type: "pull_requests", ...place },
        "draft",
        "base_branch",
        "requested_reviewers",
      );
      expect(first).toMatchObject({
        repo: secret,
        author: ana,
        draft: true,
        base_branch: "main",
        requested_reviewers: [],
      });
      expect([second.draft, second.requested_reviewers.sort()]).toEqual([false, [ben, user].sort()]);
    },
  );

  test("a digest with private titles is not written to a public repository", async () => {
    const { status, steps } = await run("digest");
    expect([status, steps[0].error]).toEqual(["failed", expect.stringContaining(`has read from ${secret}`)]);
    expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });
});

describe("permission", () => {
  const as = (account: string) => {
    proxy.decide = ({ query }) => query.set("sudo", account) ?? "pass";
  };

  test.each([
    ["an owner", secret, user, "admin"],
    ["a member of a team that writes", secret, ana.toUpperCase(), "write"],
    ["the same on a public repository", open, ana, "write"],
    ["a member of a team that reads", secret, ben, "read"],
    ["an outsider", secret, cy, "none"],
    ["an outsider on a public repository", open, cy, "read"],
    ["an account that does not exist", open, `${cy}-gone`, "none"],
  ])("of %s", async (_who, repo, user, expected) => {
    expect(await read({ type: "permission", repo, user })).toBe(expected);
  });

  test("is an error, and never a guess, where Gitea will not say", async () => {
    await expect(forge.permissionOf(`${org}/gone`, ana, call())).rejects.toThrow("404");
    as(ana);
    await expect(forge.permissionOf(secret, ben, call())).rejects.toThrow("does not tell our account");
    await api("PUT", `/repos/${secret}/collaborators/${cy}`, { permission: "admin" });
    as(cy);
    for (const member of [ana, ben])
      await expect(forge.permissionOf(secret, member, call())).rejects.toThrow("which teams");
  });
});

describe("the stale example", () => {
  const warned = [`${open}#1`, `${open}#2`, `${secret}#1`, `${secret}#2`, `${secret}#3`];
  const [forgiven, closed] = [
    [1, 3],
    [0, 2, 4],
  ].map((places) => places.map((place) => warned[place]));
  const labelled = async () =>
    refs(await read({ type: "issues", org, pull_requests: true, state: "all", labels: ["stale"] }));
  const gone = async () => refs(await read({ type: "issues", org, pull_requests: true, state: "closed" }));

  test("warns of what is idle, in public and private repositories, and only once", async () => {
    const inTwoMonths = Date.parse(recent.created_at) + 60 * DAY;
    expect(await run("stale", inTwoMonths)).toMatchObject({ status: "completed" });
    expect(await labelled()).toEqual(warned);
    expect(await commentsOn(open, 1)).toEqual([expect.stringContaining("Reply within a week")]);
    // Our own warning is no reply, and the week has not passed.
    expect(await run("stale", Date.now() + 6 * DAY)).toMatchObject({ status: "completed", steps: [] });
  });

  test("a dry run and a backtest list exactly what would be warned and closed", async () => {
    // The reply comes from the account that the service uses too.
    await api("POST", `/repos/${open}/issues/2/comments`, { body: "Still needed" });
    await api("POST", `/repos/${secret}/pulls/2/reviews?sudo=${ben}`, { event: "COMMENT", body: "Nearly" });
    const options = { cwd: stage.root, env: { ...env, DATABASE_URL: stage.settings.DATABASE_URL } };
    const cli = async (...args: string[]) =>
      (await execaNode(packagePath("bin/activity-core.js"), args, options)).stdout;
    const commands = [
      ["run", "preview", "--dry-run"],
      ["backtest", "activity-definitions/preview.md", "--since", "3d"],
    ];
    const [dryText, dryJson, backText, backJson] = await Promise.all(
      commands.flatMap((args) => [cli(...args), cli(...args, "--json")]),
    );

    const expected = [
      ...["comment", "update"].map((action) => `warn issue.${action} ${open}#${recent.number}`),
      ...forgiven.map((issue) => `forgive issue.update ${issue}`),
      ...closed.flatMap((issue) => [`close issue.close ${issue}`, `close issue.update ${issue}`]),
    ].sort();
    const lines = (steps: any[]) =>
      steps.map(({ rule, action, repo, number }) => `${rule} ${action} ${repo}#${number}`).sort();
    expect(lines(JSON.parse(dryJson).steps.map((step) => ({ ...step, ...step.with })))).toEqual(expected);
    const [tried] = JSON.parse(backJson).definitions;
    expect([lines(tried.steps.items), tried.steps.items[0].count, tried.errors]).toEqual([expected, 3, []]);

    const shown = dryText.split(/^preview \/ /m).flatMap((part) =>
      part
        .split(/^ {2}(?=issue\.)/m)
        .slice(1)
        .map((step) => {
          const [repo, number] = ["repo", "number"].map((key) => new RegExp(`${key}: (\\S+)`).exec(step)[1]);
          return { rule: part.split(":")[0], action: step.split("\n")[0], repo, number };
        }),
    );
    expect(lines(shown)).toEqual(expected);
    expect(
      backText
        .match(/\w+ +issue\.\w+ +\S+#\d+/g)
        .map((line) => line.replace(/ +/g, " "))
        .sort(),
    ).toEqual(expected);
    expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });

  test("forgives a reply and a review, however late it learns of them, and closes the rest", async () => {
    // Another definition's comment after the reply does not hide it.
    expect(await run("thanks")).toMatchObject({ status: "completed" });
    expect(await run("stale", Date.now() + 8 * DAY)).toMatchObject({ status: "completed" });
    expect([await gone(), await labelled()]).toEqual([closed, []]);
    const [reviewed] = await read({ type: "pull_requests", repo: secret }, "reviews", "requested_reviewers");
    expect(reviewed.reviews).toEqual([{ author: ben, state: "commented", submitted_at: expect.any(String) }]);
  });
});

test("a pull request's files have both names of a rename, and wait for Gitea's copy of the branch", async () => {
  await api("PATCH", `/repos/${secret}/pulls/1`, { state: "open" });
  const readme = await api("GET", `/repos/${secret}/contents/README.md`);
  const move = { branch: pull.head, from_path: "README.md", sha: readme.sha, content: readme.content };
  const { commit } = await api("PUT", `/repos/${secret}/contents/docs/README.md`, move);
  proxy.next({ status: 404 }, ({ path }) => path.includes("/git/refs/pull/"));
  expect(await forge.pullFiles({ repo: secret, number: 1 }, commit.sha, call())).toEqual([
    "README.md",
    "a.sql",
    "docs/README.md",
  ]);
  expect(proxy.requests.filter(({ path }) => path.includes("/git/refs/pull/")).length).toBeGreaterThan(1);
});

/** Issues, pull requests and permissions on the fake GitHub. */
import { readFileSync } from "node:fs";
import { afterAll, beforeEach, expect, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { causeOfEvents } from "../../../src/language/event.ts";
import { planRun } from "../../../src/language/planning/plan-run.ts";
import { contextReader } from "../../../src/worker/context/reader.ts";
import { builtIn, fence, folderWith, markdown, parse } from "../../support/definitions.ts";
import { fakeAppKey, startFakeGitHub } from "../../support/fake-github.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";
import { event, NOW } from "../../support/planning.ts";
import { readContext } from "../../support/read-context.ts";

const github = await startFakeGitHub();
const proxy = await startFaultProxy(github.url);
afterAll(() => Promise.all([proxy.close(), github.close()]));
beforeEach(() => proxy.reset());

const variables = { ...github.settings, GITHUB_API_URL: proxy.url };
const settings = loadSettings(variables, import.meta.dirname);
const read = (source: object, ...fields: string[]) => readContext(settings, source, fields);
const titles = async (source: object) => (await read({ type: "issues", ...source })).map(({ title }) => title);
const LONG_AGO = "2020-01-01T00:00:00Z";
const old = { created_at: LONG_AGO, updated_at: LONG_AGO };

test("an organisation's list goes past 1,000 results, a rate limit, and issues that leave it meanwhile", async () => {
  const repo = github.addRepo("large/app");
  // The newest 150 were imported within one second.
  const at = (index) => new Date(Date.parse(LONG_AGO) + Math.min(index, 900) * 1000).toISOString().replace(".000", "");
  const issues = Array.from({ length: 1050 }, (_, index) => github.addIssue(repo, { created_at: at(index) }));
  github.searchesLeft = 4;
  proxy.decide = () => {
    if (proxy.requests.length === 8) for (const issue of issues.slice(-20)) issue.state = "closed";
    return "pass";
  };
  const items = await read({ type: "issues", org: "large" });
  expect(items.map(({ number }) => number).sort((a, b) => a - b)).toEqual(issues.map(({ number }) => number));
  github.searchesLeft = Number.POSITIVE_INFINITY;
});

test("the search is narrowed, and what it has not caught up with is left out", async () => {
  const [app, secret] = [github.addRepo("acme/app"), github.addRepo("acme/secret", { private: true })];
  const idle = { ...old, labels: ["good first issue"] };
  github.addIssue(secret, { title: "Idle", ...idle });
  github.addIssue(app, { title: "Pull", ...idle, pull: true });
  github.addIssue(app, { title: "Exempt", ...idle, labels: ["good first issue", "pinned"] });
  github.addIssue(app, { title: "Just answered", ...idle, updated_at: github.now(), indexed: old });
  github.addIssue(app, { title: "Odd", labels: ['x" org:large label:"y'] });
  github.addIssue(github.addRepo("acme/old", { archived: true }), { title: "Archived", ...idle });
  const keys = { labels: ["Good First Issue"], without_labels: ["pinned"], updated_before: "2021-01-01T00:00:00Z" };

  expect(await titles({ org: "acme", ...keys })).toEqual(["Idle"]);
  expect(proxy.requests.find(({ query }) => query.has("q")).query.get("q")).toBe(
    'org:acme is:issue archived:false is:open label:"Good First Issue" -label:"pinned" updated:<=2021-01-01T00:00:00Z',
  );
  expect(await titles({ org: "acme", labels: ['x" org:large label:"y'] })).toEqual(["Odd"]);
  const asApp = { ...variables, GITHUB_APP_ID: github.app.id, GITHUB_APP_PRIVATE_KEY_FILE: "key.pem" };
  const both = { type: "issues", org: "acme", pull_requests: true, ...keys };
  expect(await readContext(loadSettings(asApp, folderWith({ "key.pem": fakeAppKey() })), both)).toMatchObject([
    { title: "Idle", repo: "acme/secret", private: true, is_pull_request: false },
    { title: "Pull", repo: "acme/app", private: false, is_pull_request: true },
  ]);
});

test("an `org` may be a user, and has to exist; a search that left some out is not believed", async () => {
  github.addIssue(github.addRepo(`${github.user}/notes`), { title: "Mine" });
  expect(await titles({ org: github.user })).toEqual(["Mine"]);
  await expect(titles({ org: "nobody" })).rejects.toThrow("It does not exist");
  await expect(titles({ org: "acme repo:other/app" })).rejects.toThrow("is not the name");
  const body = { total_count: 9, incomplete_results: true, items: [] };
  proxy.next({ status: 200, body }, ({ query }) => query.has("q"));
  await expect(titles({ org: "acme" })).rejects.toMatchObject({ kind: "unavailable" });
});

test("the stale sweep takes requests in proportion to the issues that it finds", async () => {
  async function requests(org: string, size: number, found: number) {
    const repos = Array.from({ length: size }, (_, n) => github.addRepo(`${org}/r${n}`, { private: n % 2 === 0 }));
    for (const repo of repos) github.addIssue(repo, { updated_at: NOW });
    for (const repo of repos.slice(-found)) github.addIssue(repo, old);
    const { definition } = parse(readFileSync("examples/stale.md", "utf8").replaceAll("org: acme", `org: ${org}`));
    proxy.reset();
    const plan = await planRun(definition, { kind: "manual", now: NOW, params: {} }, builtIn, contextReader(settings));
    expect(plan.steps).toHaveLength(found * 2);
    return proxy.requests.length;
  }
  expect(await requests("big", 2000, 10)).toBe(await requests("small", 200, 10));
  expect(await requests("busy", 200, 100)).toBeLessThan(15);
});

test.each([[{ org: "pulls" }], [{ repo: "pulls/app" }], [{ repo: "pulls/app", labels: ["db"] }]])(
  "the pull requests of %j have their reviews only when a rule reads them",
  async (place) => {
    if (!github.repos.some(({ full_name }) => full_name === "pulls/app")) {
      const repo = github.addRepo("pulls/app");
      const sent = ["CHANGES_REQUESTED", "DISMISSED"].map((state) => ({ author: "ben", state, submitted_at: NOW }));
      const reviews = [...sent, { author: github.user, state: "PENDING" }];
      github.addIssue(repo, { pull: true, draft: true, labels: ["db"], requested_reviewers: ["cy"], reviews });
      github.addIssue(repo, { labels: ["db"] });
    }
    expect(await read({ type: "pull_requests", ...place }, "draft")).toMatchObject([{ number: 1, draft: true }]);
    expect(proxy.requests.filter(({ path }) => path.includes("/pulls/1"))).toEqual([]);
    expect(
      await read({ type: "pull_requests", ...place }, "reviews", "base_branch", "requested_reviewers"),
    ).toMatchObject([
      {
        ...{ repo: "pulls/app", base_branch: "main", requested_reviewers: ["cy"] },
        reviews: ["changes_requested", "dismissed"].map((state) => ({ author: "ben", state, submitted_at: NOW })),
      },
    ]);
  },
);

test("a reply is what follows our last comment, even if it quotes that", async () => {
  const repo = github.addRepo("talk/app");
  const marked = `Stale <!-- activity-core:${"a".repeat(32)} -->`;
  const [ours, quote, plain] = [
    [github.user, marked],
    ["ana", `> ${marked}`],
    ["ana", "Hello"],
  ].map(([author, body]) => ({
    ...{ id: github.nextId(), author, body, updated_at: NOW },
  }));
  for (const comments of [[], [plain], [plain, ours], [ours, plain, ours], [ours, plain], [ours, quote]]) {
    github.addIssue(repo, { comments });
  }
  const items = await read({ type: "issues", repo: "talk/app" }, "replied");
  expect(items.flatMap(({ number, replied }) => (replied ? number : []))).toEqual([6, 5]);
});

test("nothing is listed or asked of a repository that the policy hides", async () => {
  for (const name of ["seen", "hidden"]) github.addIssue(github.addRepo(`ruled/${name}`), { title: name });
  const head = "trigger: { type: manual }\ncontext_sources: [{ name: all, type: issues, org: ruled }]";
  const rule = fence(
    "rule",
    'id: a\ntask: { repo: a/b, title: "{{ context.all.filter(i, !i.replied).map(i, i.title) }}" }',
  );
  const { definition } = parse(markdown(head, rule));
  const policy = { fault: null, sources: { [definition.source]: { read: ["ruled/seen"] } } };
  const cause = { kind: "manual", now: NOW, params: {} } as const;
  const { steps } = await planRun(definition, cause, { ...builtIn, policy }, contextReader(settings));
  expect(steps).toMatchObject([{ input: { title: "seen" } }]);
  expect(proxy.requests.filter(({ path }) => path.includes("hidden/"))).toEqual([]);
});

test("a permission is the role's base, and a token that may not ask gives an error", async () => {
  const roles = { ana: "admin", ben: "maintain", cy: "write", di: "triage", ed: "none" };
  github.addRepo("roles/secret", { private: true, roles });
  github.addRepo("roles/open", { roles });
  github.addRepo("roles/foreign", { can_push: false, roles });
  const of = (repo: string, user: string) => read({ type: "permission", repo: `roles/${repo}`, user });
  const found = await Promise.all([...Object.keys(roles), "dependabot[bot]"].map((user) => of("secret", user)));
  expect([...found, await of("open", "ed")]).toEqual(["admin", "write", "write", "read", "none", "none", "read"]);
  await expect(of("foreign", "ana")).rejects.toThrow("does not tell our account");
  await expect(of("gone", "ana")).rejects.toThrow("404");
});

test("a pull request's files are fetched when a rule reads them, also while GitHub lags and past its 3,000", async () => {
  const repo = github.addRepo("files/app");
  const commit = (changes: Record<string, string>, from = "work") => github.commit("files/app", changes, "work", from);
  github.commit("files/app", { "a.sql": "one" });
  const renaming = commit({ "a.sql": null, "b.sql": "one" }, "main");
  github.commit("files/app", { "later.md": "on main" });
  const pull = github.addIssue(repo, { pull: true, head: renaming });

  async function bodyFor(head_sha: string, body = "{{ size(event.changed_files) }} {{ event.changed_files[0] }}") {
    const rule = fence("rule", `id: a\ntask: { title: T, body: "${body}" }`);
    const { definition } = parse(
      markdown("trigger: { type: event, event_type: forge.pull_request.synchronized }", rule),
    );
    const attributes = { repo_full_name: "files/app", pull_number: pull.number, head_sha, changed_files: [] };
    const about = {
      type: "github.pull_request.synchronized",
      publisher: "github/webhook",
      incomplete: ["changed_files"],
    };
    const plan = await planRun(definition, causeOfEvents([event(attributes, about)]), builtIn, contextReader(settings));
    return plan.steps[0]?.input.body ?? plan.outcomes[0].reason;
  }
  expect([await bodyFor(renaming, "No files"), proxy.requests]).toEqual(["No files", []]);
  expect(await bodyFor(renaming)).toBe("2 a.sql");
  expect(proxy.requests).toHaveLength(2);
  expect(await bodyFor(commit({ "c.sql": "two" }))).toBe("3 a.sql");
  pull.head = commit(Object.fromEntries(Array.from({ length: 3000 }, (_, n) => [`many/${n}`, `${n}`])));
  expect(await bodyFor(pull.head)).toBe("3003 a.sql");
});

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { splitDue, withDue } from "../../../src/trackers/github/due.ts";
import { forgeContract } from "../../support/contract/forge.ts";
import { sinkContract } from "../../support/contract/sink.ts";
import { call, type ForgeWorld, failure, sinkFor, task, throughProxy } from "../../support/contract/world.ts";
import { fakeAppKey, startFakeGitHub } from "../../support/fake-github.ts";
import { isCreation, startFaultProxy } from "../../support/fault-proxy.ts";

const github = await startFakeGitHub();
const folder = mkdtempSync(join(tmpdir(), "github-app-"));
writeFileSync(join(folder, "key.pem"), fakeAppKey());
afterAll(async () => {
  await github.close();
  rmSync(folder, { recursive: true });
});
afterEach(() => {
  Object.assign(github, { remaining: 5000, creationsLeft: Number.POSITIVE_INFINITY, skewMs: 0, treeLimit: 100_000 });
});

const withToken = (url, token = github.token) => ({ ...github.settings, GITHUB_API_URL: url, GITHUB_TOKEN: token });
const asApp = (url) => ({
  ...withToken(url),
  GITHUB_APP_ID: github.app.id,
  GITHUB_APP_PRIVATE_KEY_FILE: join(folder, "key.pem"),
});
const freshRepo = (fields = {}, owner = "acme") => github.addRepo(`${owner}/repo-${github.nextId()}`, fields);

function worldOf(owner: string, settings: ForgeWorld["settings"], us: string): () => ForgeWorld {
  const repo = freshRepo({ assignable: ["ana"], milestones: ["v0", "v1"], topics: ["service"] }, owner);
  return () => ({
    url: github.url,
    settings,
    repo: repo.full_name,
    person: "ana",
    count: async (text, number) =>
      (number ? repo.issues[number - 1].comments : repo.issues).filter(({ body }) => body?.includes(text)).length,
    freshRepo: async () => freshRepo({}, owner).full_name,
    push: async (commits) =>
      commits.map(({ changes, branch, from, merges }) => github.commit(repo.full_name, changes, branch, from, merges)),
    personOpens: async (issue) => github.addIssue(repo, { ...issue, author: "ana" }).number,
    personComments: async (number, body) =>
      void repo.issues[number - 1].comments.push({
        id: github.nextId(),
        body,
        author: "ana",
        updated_at: github.now(),
      }),
    openPull: async (_branch, title, body) => void github.addIssue(repo, { title, body, author: us, pull: true }),
    deleteIssue: async (number) => void Object.assign(repo.issues[number - 1], { deleted: true }),
    async edit(name, { name: newName, ...fields }) {
      Object.assign(github.repo(name), fields);
      if (newName) github.rename(name, `${owner}/${newName}`);
    },
  });
}

describe("the sink contract", () => sinkContract(worldOf("acme", withToken, github.user)));
describe("the forge contract with a token", () => forgeContract(worldOf("acme", withToken, github.user)));
describe("the forge contract as an App", () => {
  github.installations.push("apps");
  forgeContract(worldOf("apps", asApp, `${github.app.slug}[bot]`));
});

describe("GitHub", () => {
  const the = throughProxy(worldOf("acme", withToken, github.user));
  const create = (repo, { draft, attempt } = task()) => the.sink.createIssue(repo.full_name, draft, attempt);
  const everyIssue = { state: "all", labels: [], author: null, assignee: null } as const;

  const changed = (repo, before, after) =>
    the.sink.changedFiles(repo, { before, after, onDefaultBranch: true }, call({ max: 10_000 }));

  it("waits for the reset of the hourly limit, on GitHub's clock", async () => {
    Object.assign(github, { remaining: 0, skewMs: -7_200_000 });
    const earliest = Date.now() + 1_800_000;
    const { kind, retryAt } = await failure(create(freshRepo()));
    expect(kind).toBe("unavailable");
    expect(retryAt?.getTime()).toSatisfy((time) => time >= earliest && time <= Date.now() + 1_800_000);
  });

  it("waits a minute for a secondary limit that only its message shows", async () => {
    github.creationsLeft = 0;
    const earliest = Date.now() + 60_000;
    const { kind, retryAt } = await failure(create(freshRepo(), task({ labels: ["ci"] })));
    expect([kind, the.proxy.requests.length]).toEqual(["unavailable", 1]);
    expect(retryAt?.getTime()).toSatisfy((time) => time >= earliest && time <= Date.now() + 60_000);
  });

  it("reports what is dropped in silence without write access", async () => {
    const repo = freshRepo({ can_push: false, milestones: ["v1"] });
    const { warnings } = await create(repo, task({ labels: ["ci"], assignees: [github.user], milestone: "v1" }));
    expect(warnings).toHaveLength(3);
  });

  it("keeps the existing labels when it may not create one", async () => {
    the.proxy.next({
      status: 403,
      body: { message: "You do not have permission to create labels on this repository." },
    });
    const { issue, warnings } = await create(freshRepo({ labels: ["ci"] }), task({ labels: ["ci", "new"] }));
    expect([issue.labels, warnings]).toEqual([["ci"], [expect.stringContaining('"new"')]]);
  });

  it("assigns the first ten of eleven", async () => {
    const assignees = Array.from({ length: 11 }, (_, index) => `user${index}`);
    const { issue, warnings } = await create(freshRepo({ assignable: assignees }), task({ assignees }));
    expect([issue.assignees.length, warnings]).toEqual([10, [expect.stringContaining('"user10"')]]);
  });

  it("sends no second create when the deadline passes after a refusal", async () => {
    const deadline = new AbortController();
    the.proxy.decide = (request) => {
      if (!isCreation(request)) deadline.abort();
      return "pass";
    };
    const made = task({ assignees: ["nobody"] });
    const error = await failure(
      create(freshRepo(), { ...made, attempt: { ...made.attempt, signal: deadline.signal } }),
    );
    expect([error.kind, the.proxy.requests.filter(isCreation).length]).toEqual(["unavailable", 1]);
  });

  it("writes the due date before the marker, and records why an issue was closed", async () => {
    const repo = freshRepo();
    const made = task({ due: "2027-03-01" });
    const { issue } = await create(repo, made);
    await the.sink.updateIssue(issue, { state: "closed", reason: "duplicate" }, call());
    expect(repo.issues).toMatchObject([
      { body: `Do it.\n\n**Due:** 2027-03-01 <!-- due -->\n\n${made.marker}`, state_reason: "duplicate" },
    ]);
  });

  it("gets any body back from beside its due date", () => {
    const bodies = fc
      .array(fc.constantFrom("a", " ", "\n", "\r\n", "<!--", "-->", "<!-- m -->"))
      .map((parts) => parts.join(""));
    const survives = (body) => {
      expect(splitDue(withDue(body, "2027-03-01"))).toEqual({ body, due: "2027-03-01" });
    };
    fc.assert(fc.property(bodies, survives), { seed: 1 });
  });

  it("links in the direction that was asked for", async () => {
    const repo = freshRepo();
    const [one, other] = [(await create(repo)).issue, (await create(repo)).issue];
    await the.sink.link(one, other, "sub_issue", call());
    await the.sink.link(other, one, "dependency", call());
    expect(repo.issues).toMatchObject([
      { sub_issues: [repo.issues[1].id], blocked_by: [] },
      { sub_issues: [], blocked_by: [repo.issues[0].id] },
    ]);
  });

  it("says which links an Enterprise Server lacks", async () => {
    const repo = freshRepo();
    const [one, other] = [(await create(repo)).issue, (await create(repo)).issue];
    const links = github.links.splice(0);
    onTestFinished(() => void github.links.push(...links));
    expect((await failure(the.sink.link(one, other, "sub_issue", call()))).message).toContain("no API for sub-issues");
    expect((await failure(the.sink.isLinked(one, other, "dependency", call()))).message).toContain("from 3.19");
    expect((await failure(the.sink.link({ ...one, number: 9 }, other, "sub_issue", call()))).message).toContain("404");
  });

  it("finds an issue among thousands in few requests, on a server whose clock is hours behind", async () => {
    const repo = freshRepo();
    for (let count = 0; count < 5000; count++) github.addIssue(repo, { created_at: "2020-01-01T00:00:00Z" });
    github.skewMs = -3 * 3_600_000;
    const made = task();
    await create(repo, made);
    for (let count = 0; count < 150; count++) github.addIssue(repo, {});
    await the.sink.account(call());
    the.proxy.reset();
    expect(await the.sink.findIssues(repo.full_name, made.attempt)).toMatchObject([{ number: 5001 }]);
    expect(the.proxy.requests).toHaveLength(2);
  });

  it("fails a list when a later page fails", async () => {
    const repo = freshRepo();
    for (let count = 0; count < 101; count++) github.addIssue(repo, {});
    expect(await the.sink.listIssues(repo.full_name, everyIssue, call())).toHaveLength(101);
    the.proxy.next("fail", ({ query }) => query.has("after"));
    expect((await failure(the.sink.listIssues(repo.full_name, everyIssue, call()))).kind).toBe("unavailable");
  });

  it("takes only the query from a link to another origin", async () => {
    const other = await startFaultProxy(github.url);
    the.proxy.next({ status: 200, headers: { link: `<${other.url}/x?page=2>; rel="next"` }, body: [] }, () => true);
    await the.sink.listIssues(freshRepo().full_name, everyIssue, call());
    await other.close();
    expect([other.requests, the.proxy.requests[1].query.get("page")]).toEqual([[], "2"]);
  });

  it("reads a file that is too large to come with its entry", async () => {
    const { full_name } = freshRepo();
    github.commit(full_name, { big: "x".repeat(1_100_000) });
    expect(await the.sink.readFile(full_name, "big", null, call({ max: 2_000_000 }))).toHaveLength(1_100_000);
  });

  it("lists a push in one request, and one with more files than GitHub compares in three", async () => {
    const { full_name } = freshRepo();
    const files = (length) => Object.fromEntries(Array.from({ length }, (_, index) => [`f${index}`, `${length}`]));
    const ids = [1, 299, 3001].map((length) => github.commit(full_name, files(length)));
    expect([(await changed(full_name, ids[0], ids[1])).length, the.proxy.requests.length]).toEqual([299, 1]);
    expect([(await changed(full_name, ids[1], ids[2])).length, the.proxy.requests.length]).toEqual([3001, 4]);
  });

  it("finds the difference of any two trees, however much of them GitHub lists at once", async () => {
    const path = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 3 }).map((at) => at.join("/"));
    const isFolder = (files, name) => Object.keys(files).some((other) => other.startsWith(`${name}/`));
    const tree = fc
      .dictionary(path, fc.constantFrom("x", "y"))
      .map((files) => Object.fromEntries(Object.entries(files).filter(([name]) => !isFolder(files, name))));
    const agrees = async (old, now, treeLimit) => {
      github.treeLimit = treeLimit;
      const { full_name } = freshRepo();
      const [before, after] = [github.commit(full_name, old, "one"), github.commit(full_name, now, "other")];
      const differing = Object.keys({ ...old, ...now }).filter((name) => old[name] !== now[name]);
      expect(await changed(full_name, before, after)).toEqual(differing.sort());
    };
    await fc.assert(fc.asyncProperty(tree, tree, fc.nat(12), agrees), { seed: 1, numRuns: 30 });
  });

  it("redirects a transferred issue, and announces it with `installation` only to an App's hook", async () => {
    const [from, to] = [freshRepo(), freshRepo()];
    const hookAt = (path) => ({ id: 1, path, active: true, events: ["issues"], config: {}, deliveries: [] });
    const hooks = [hookAt("/app"), hookAt("/orgs/acme")];
    github.hooks.push(...hooks);
    onTestFinished(() => void github.hooks.splice(0));
    github.addIssue(to, {});
    const { issue } = await create(from);
    await github.transferIssue(from, from.issues[0], to);
    expect(await the.sink.getIssue(issue, call())).toMatchObject({ repo: to.full_name, number: 2, body: issue.body });
    const [ofApp, ofOwner] = hooks.map(({ deliveries }) => deliveries.map(({ body }) => JSON.parse(body)));
    expect(ofOwner).toMatchObject([
      { changes: { old_issue: { number: 1 } } },
      { changes: { new_issue: { number: 2 } } },
    ]);
    expect(ofApp).toEqual(ofOwner.map((payload) => ({ ...payload, installation: expect.any(Object) })));
    expect(ofOwner[0]).not.toHaveProperty("installation");
  });

  it("is held to GitHub's description by the fake", async () => {
    expect([...github.disagreements]).toEqual([]);
    const repo = freshRepo({ topics: [7] });
    const headers = { authorization: `Bearer ${github.token}`, "content-type": "application/json" };
    const url = `${github.url}/repos/${repo.full_name}`;
    await fetch(`${url}?limit=1`, { headers });
    await fetch(`${url}/issues`, { method: "POST", headers, body: '{"title":"T","due_date":"2027-03-01"}' });
    await fetch(`${url}/nothing`, { headers });
    const found = [...github.disagreements].join("\n");
    github.disagreements.clear();
    repo.topics = [];
    expect(found).toMatch(/no parameter "limit".*topics\/0 must be string.*due_date.*no such endpoint/s);
  });

  it("lists a user's private repositories too", async () => {
    const names = [false, true].map((hidden) => freshRepo({ private: hidden }, github.user).full_name);
    github.installations.push(github.user);
    for (const sink of [the.sink, sinkFor(asApp(github.url))]) {
      expect((await sink.listRepositories(github.user, call())).map((repo) => repo.full_name)).toEqual(names);
    }
  });
});

describe("a GitHub App", () => {
  const the = throughProxy(worldOf("acme", asApp, ""));
  const create = (repo: string, { draft, attempt } = task()) => the.sink.createIssue(repo, draft, attempt);

  it("uses each owner's installation, and keeps its token", async () => {
    const repos = ["acme", "apps"].map((owner) => freshRepo({}, owner).full_name);
    for (const repo of repos) expect((await create(repo)).issue.author).toBe("activity-app[bot]");
    the.proxy.reset();
    for (const repo of repos) await create(repo);
    expect(the.proxy.requests).toHaveLength(2);
  });

  it("replaces a revoked token", async () => {
    const repo = freshRepo();
    await create(repo.full_name);
    github.appTokens.clear();
    await create(repo.full_name);
    expect(repo.issues).toHaveLength(2);
  });

  it("is unavailable, not unclear, when no token can be had", async () => {
    github.installations.push("later");
    the.proxy.next("store-then-drop", ({ path }) => path.endsWith("/access_tokens"));
    expect((await failure(create(freshRepo({}, "later").full_name))).kind).toBe("unavailable");
  });

  it("follows a repository whose owner was renamed", async () => {
    github.rename(github.addRepo("former/app").full_name, "acme/moved");
    expect((await create("former/app")).issue.repo).toBe("acme/moved");
  });

  it("follows a repository that has moved to an owner with another installation", async () => {
    const { full_name } = freshRepo();
    await create(full_name);
    github.rename(full_name, "apps/arrived");
    expect((await create(full_name)).issue).toMatchObject({ repo: "apps/arrived", number: 2 });
    the.proxy.reset();
    await create(full_name);
    expect(the.proxy.requests.filter(({ path }) => path.includes("installation"))).toEqual([]);
  });

  it("says where it is not installed", async () => {
    const error = await failure(create(freshRepo({}, "stranger").full_name));
    expect(error).toMatchObject({ kind: "permanent", message: expect.stringContaining("not installed for stranger") });
  });
});

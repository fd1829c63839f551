import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { describe, expect, it, onTestFinished } from "vitest";
import { forgeContract } from "../support/contract/forge.ts";
import { sinkContract } from "../support/contract/sink.ts";
import { type Commit, call, type ForgeWorld, failure, sinkFor, task, throughProxy } from "../support/contract/world.ts";
import { isCreation } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";

const { url, user, token, api, freshOrg } = gitea();
const org = await freshOrg();
const freshRepo = async () =>
  (await api("POST", `/orgs/${org}/repos`, { name: randomUUID(), default_branch: "main" })).full_name;
const repo = await freshRepo();
const person = await freshUser("ana");
await api("PUT", `/repos/${repo}/collaborators/${person}`, { permission: "write" });
await api("POST", `/repos/${repo}/milestones`, { title: "v1" });
await api("PUT", `/repos/${repo}/topics/service`);

const settings = (address: string, secret = token) => ({ GITEA_URL: address, GITEA_TOKEN: secret });
const labelsNamed = async (name: string) =>
  (await api("GET", `/repos/${repo}/labels?limit=50`)).filter((label) => label.name === name);

async function freshUser(name: string): Promise<string> {
  const username = `${name}-${org}`;
  await api("POST", "/admin/users", {
    username,
    email: `${username}@example.com`,
    password: randomUUID(),
    must_change_password: false,
  });
  return username;
}

async function push(commits: Commit[]): Promise<string[]> {
  const cwd = mkdtempSync(join(tmpdir(), "gitea-sink-"));
  const git = async (...args: string[]) =>
    (await execa("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], { cwd })).stdout;
  const ids: string[] = [];
  await git("init", "-b", "main");
  for (const { branch, from, merges, changes } of commits) {
    if (from)
      await git(
        "switch",
        ...(commits.some((one) => one.branch === from) ? ["-c", branch, from] : ["--orphan", branch]),
      );
    else if (ids.length > 0) await git("switch", branch);
    if (merges) await git("merge", "--no-ff", "--no-commit", merges);
    for (const [name, content] of Object.entries(changes)) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      if (content === null) rmSync(join(cwd, name), { force: true });
      else writeFileSync(join(cwd, name), content);
    }
    await git("add", "--all");
    await git("commit", "-m", "Change");
    ids.push(await git("rev-parse", "HEAD"));
  }
  await git(
    "-c",
    `http.extraHeader=Authorization: Basic ${btoa(`${user}:${token}`)}`,
    "push",
    "--all",
    `${url}/${repo}.git`,
  );
  rmSync(cwd, { recursive: true });
  return ids;
}

const world = (): ForgeWorld => ({
  url,
  settings,
  repo,
  person,
  freshRepo,
  push,
  async count(text, number) {
    const items = await api("GET", `/repos/${repo}/issues${number ? `/${number}/comments` : "?state=all&limit=5"}`);
    return items.filter(({ body }) => body.includes(text)).length;
  },
  async personOpens({ title, body, labels }) {
    const ids = await Promise.all(labels.map(async (name) => (await labelsNamed(name))[0].id));
    return (await api("POST", `/repos/${repo}/issues?sudo=${person}`, { title, body, labels: ids })).number;
  },
  personComments: (number, body) => api("POST", `/repos/${repo}/issues/${number}/comments?sudo=${person}`, { body }),
  openPull: (head, title, body) => api("POST", `/repos/${repo}/pulls`, { head, base: "main", title, body }),
  deleteIssue: (number) => api("DELETE", `/repos/${repo}/issues/${number}`),
  edit: (name, fields) => api("PATCH", `/repos/${name}`, fields),
});

describe("the forge contract", () => forgeContract(world));
describe("the sink contract", () => sinkContract(world));

describe("Gitea", () => {
  const the = throughProxy(world);
  const create = ({ draft, attempt } = task(), sink = the.sink) => sink.createIssue(repo, draft, attempt);
  const isLabelCreation = ({ method, path }) => method === "POST" && path.endsWith("/labels");

  it("uses an organisation's label instead of making one", async () => {
    await api("POST", `/orgs/${org}/labels`, { name: "Security", color: "#ff0000" });
    expect((await create(task({ labels: ["security"] }))).issue.labels).toEqual(["Security"]);
    expect(the.proxy.requests.filter(isLabelCreation)).toEqual([]);
  });

  it("leaves one label when two workers create it at once, and both issues have it", async () => {
    the.proxy.decide = (request) => (isLabelCreation(request) ? "hold" : "pass");
    const workers = [the.sink, sinkFor(settings(the.proxy.url))];
    const writes = Promise.all(workers.map((sink) => create(task({ labels: ["race"] }), sink)));
    await expect.poll(the.proxy.heldCount).toBe(2);
    await the.proxy.release();
    const written = await writes;
    expect(await labelsNamed("race")).toHaveLength(1);
    for (const { issue } of written) expect((await the.sink.getIssue(issue, call()))?.labels).toEqual(["race"]);
  });

  it("goes on when the reply to a label's creation is lost", async () => {
    the.proxy.next("store-then-drop", isLabelCreation);
    expect((await create(task({ labels: ["lost-reply"] }))).warnings).toEqual([]);
    expect(await labelsNamed("lost-reply")).toHaveLength(1);
  });

  it.each([
    ["DELETE", undefined],
    ["PATCH", { name: "something else" }],
  ])("puts a cached label right after a person's %s", async (method, body) => {
    const labels = [`stale-${method}`];
    await create(task({ labels }));
    await api(method, `/repos/${repo}/labels/${(await labelsNamed(labels[0]))[0].id}`, body);
    expect(await create(task({ labels }))).toMatchObject({ issue: { labels }, warnings: [] });
  });

  it("reports a loss, not a failure, when that repair fails", async () => {
    await create(task({ labels: ["doomed"] }));
    await api("DELETE", `/repos/${repo}/labels/${(await labelsNamed("doomed"))[0].id}`);
    the.proxy.decide = (request) => (isCreation(request) ? "pass" : "fail");
    expect((await create(task({ labels: ["doomed"] }))).warnings).toEqual([expect.stringContaining('"doomed"')]);
  });

  it("assigns a user who may only read, and keeps the others when that user is shut out", async () => {
    const reader = await freshUser("cem");
    const assignees = [reader, person];
    const { issue, warnings } = await create(task({ assignees }));
    expect(warnings).toEqual([]);
    expect((await the.sink.updateIssue(issue, { assignees }, call())).warnings).toEqual([]);

    await world().edit(repo, { private: true });
    onTestFinished(() => world().edit(repo, { private: false }));
    const made = task({ assignees });
    expect(await create(made)).toMatchObject({
      issue: { assignees: [person] },
      warnings: [expect.stringContaining(reader)],
    });
    expect(await world().count(made.marker)).toBe(1);
  });

  it("says when Gitea has cut a title of wide characters", async () => {
    const { issue, warnings } = await create(task({ title: "語".repeat(255) }));
    expect(warnings).toEqual([`The tracker shortened the title to ${issue.title.length} characters.`]);
  });

  it("makes a sub-issue block its parent", async () => {
    const [parent, child] = [(await create()).issue, (await create()).issue];
    await the.sink.link(parent, child, "sub_issue", call());
    const close = () => the.sink.updateIssue(parent, { state: "closed" }, call());
    expect(await failure(close())).toMatchObject({
      kind: "permanent",
      message: expect.stringContaining("blocked by open issues"),
    });
    await the.sink.unlink(parent, child, "sub_issue", call());
    expect((await close()).issue.state).toBe("closed");
  });

  it("follows a redirect that carries the sub-path of another ROOT_URL", async () => {
    the.proxy.next({ status: 301, headers: { location: `/git/api/v1/repos/${repo}/issues` } });
    const { draft, attempt } = task();
    expect((await the.sink.createIssue(`${org}/old`, draft, attempt)).issue.repo).toBe(repo);
  });

  const everyIssue = { state: "all", labels: [], author: null, assignee: null } as const;

  it("pages to the end on a server that gives fewer to a page than was asked for", async () => {
    const whole = await the.sink.listIssues(repo, everyIssue, call());
    const [{ sha }] = await api("GET", `/repos/${repo}/commits?limit=1&sha=fix/a%231`);
    the.proxy.decide = ({ path, query }) => {
      if (path.includes("/git/trees/")) query.set("per_page", "3");
      if (query.has("limit")) query.set("limit", path.endsWith("/issues") ? "15" : "1");
      return "pass";
    };
    expect(whole.length).toBeGreaterThan(15);
    expect(await the.sink.listIssues(repo, everyIssue, call())).toEqual(whole);
    expect(await the.sink.listRepositories(org, call())).toHaveLength(2);
    const push = { before: "0".repeat(40), after: sha };
    expect(await the.sink.changedFiles(repo, { ...push, onDefaultBranch: true }, call())).toHaveLength(4);
    expect(await the.sink.changedFiles(repo, { ...push, onDefaultBranch: false }, call())).toEqual(["README.md"]);
  });

  it("misses no issue that slips onto an earlier page when another is deleted", async () => {
    for (const [numbers, total] of [
      [[4, 3], 4],
      [[1], 3],
      [[3, 2], 3],
      [[1], 3],
    ] as const) {
      const body = numbers.map((number) => ({ number }));
      the.proxy.next({ status: 200, headers: { "x-total-count": String(total) }, body }, () => true);
    }
    expect((await the.sink.listIssues(repo, everyIssue, call())).map(({ number }) => number)).toEqual([4, 3, 2, 1]);
  });

  it("makes the issue for an account without write access, and waits while that account is locked", async () => {
    const visitor = await freshUser("ben");
    the.proxy.decide = ({ query }) => {
      query.set("sudo", visitor);
      return "pass";
    };
    const sink = sinkFor(settings(the.proxy.url));
    const { issue, warnings } = await create(
      task({ labels: ["bug", "not-yet"], assignees: [person], milestone: "v1", due: "2027-03-01" }),
      sink,
    );
    expect([issue.author, warnings.length]).toEqual([visitor, 5]);
    const updated = await sink.updateIssue(issue, { title: "B", labels: ["bug"] }, call());
    expect([updated.issue.title, updated.warnings.length]).toEqual(["B", 1]);

    the.proxy.next({
      status: 403,
      body: { message: "This account is prohibited from signing in, please contact your site administrator." },
    });
    expect((await failure(create(task(), sink))).kind).toBe("unavailable");
  });

  it("asks for the topics where a list of repositories has none, as before Gitea 1.23", async () => {
    const { topics: _, ...old } = await api("GET", `/repos/${repo}`);
    the.proxy.next({ status: 200, headers: { "x-total-count": "1" }, body: [old] }, ({ path }) =>
      path.endsWith("/repos"),
    );
    expect(await the.sink.listRepositories(org, call())).toMatchObject([{ topics: ["service"] }]);
  });

  it("takes a login before the API to mean that the issues are not public, and an outage to mean nothing", async () => {
    expect(await the.sink.hasPublicIssues(repo, call())).toBe(true);
    expect(the.proxy.requests[0].headers).not.toHaveProperty("authorization");
    for (const status of [200, 302, 401, 403]) {
      the.proxy.next({ status, headers: { location: "https://login.example/" }, body: "<html>" }, () => true);
      expect(await the.sink.hasPublicIssues(repo, call())).toBe(false);
    }
    the.proxy.decide = () => "fail";
    expect((await failure(the.sink.hasPublicIssues(repo, call()))).kind).toBe("unavailable");
  });

  it("counts a public repository of a limited organisation as private", async () => {
    await api("PATCH", `/orgs/${org}`, { visibility: "limited" });
    expect((await the.sink.getRepository(repo, call())).private).toBe(true);
  });
});

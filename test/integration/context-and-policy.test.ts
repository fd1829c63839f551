import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { execa } from "execa";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { overview } from "../../src/operations/overview.ts";
import { retryFailed } from "../../src/operations/run-control.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import { closeTasks } from "../../src/operations/tasks.ts";
import { startReceiver } from "../support/actions.ts";
import { BUILD_ENV, BUILD_FILES, sendBuild } from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { recorded } from "../support/deliveries.ts";
import { type FaultProxy, startFaultProxy } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";
import { commentsOn, issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";
import { polledType } from "../support/polls.ts";

const crm = await startReceiver();
const CRM_KEYS = { header: "crm-header-key", query: "crm-query-key" };
let instance: Instance;
let proxy: FaultProxy;
let service: Awaited<ReturnType<Instance["start"]>>;
let org: string;
let open: string;
let secret: string;

async function createRepo(owner: string, name: string, more = {}): Promise<string> {
  return (await gitea().api("POST", `/orgs/${owner}/repos`, { name, ...more })).full_name;
}

function addFile(repo: string, path: string, text: string | Buffer) {
  return gitea().api("POST", `/repos/${repo}/contents/${path}`, { content: Buffer.from(text).toString("base64") });
}

function sync(files: Record<string, string | null>, prune = false) {
  instance.write(files);
  return syncFiles(instance.store, loadSettings(instance.variables, instance.root), { what: "everything", prune });
}

/** Makes these the only rules that a build starts, each under its own id. */
function define(rules: Record<string, object>, { folder = "activity-definitions", head = "" } = {}) {
  const fences = Object.entries(rules).map(([id, rule]) => fence("rule", JSON.stringify({ id, ...rule })));
  const idle = markdown("trigger: { type: manual }", fence("rule", "id: r\ntask: { repo: a/b, title: T }"));
  return sync({
    "activity-definitions/own.md": idle,
    "team/theirs.md": idle,
    [`${folder}/${folder === "team" ? "theirs" : "own"}.md`]: markdown(
      `trigger: { type: event, event_type: ci.build }\n${head}`,
      ...fences,
    ),
  });
}

async function build(repo = open, job = "build") {
  const id = await sendBuild(instance, { kind: "any", repo, job });
  return { id, ...(await resultOf(id)) };
}

async function resultOf(eventId: string) {
  const [run] = await instance.finishedRunsOf(eventId);
  const errors = (run?.outcomes as any[])?.filter(({ outcome }) => outcome === "rule_eval_error") ?? [];
  const steps = (run?.steps ?? []).map((step) => [step.rule_id, step.error ?? step.outcome ?? step.status]);
  return { run, rules: Object.fromEntries([...errors.map(({ rule, reason }) => [rule, reason]), ...steps]) };
}

async function retry({ id, run }) {
  await retryFailed(instance.store, run.id);
  return (await resultOf(id)).rules;
}

const titlesIn = async (repo: string) => (await issuesIn(repo)).map((issue) => issue.title);
const file = (repo: string, path: string, more = {}) => [{ name: "f", type: "repo-file", repo, path, ...more }];

beforeAll(async () => {
  org = await gitea().freshOrg();
  open = await createRepo(org, "open");
  secret = await createRepo(org, "secret", { private: true });
  await addFile(open, "team.yaml", Buffer.from("\ufefflead: ana\r\nsize: 3\r\n", "utf16le"));
  await addFile(secret, "plan.txt", "the plan");
  proxy = await startFaultProxy(gitea().url);
  instance = await createInstance({
    files: { ...BUILD_FILES, "team/README.md": "" },
    env: {
      ...BUILD_ENV,
      GITEA_URL: proxy.url,
      GITEA_TOKEN: gitea().token,
      HTTP_ALLOWED_HOSTS: new URL(proxy.url).host,
      ACTIVITY_DEFINITION_DIRS: "team",
      CONNECTION_FORGE_URL: gitea().url,
      CONNECTION_FORGE_HEADERS: JSON.stringify({ Authorization: `token ${gitea().token}` }),
      CONNECTION_CRM_URL: `${crm.url}/v1?key=${CRM_KEYS.query}`,
      CONNECTION_CRM_HEADERS: JSON.stringify({ "X-Key": CRM_KEYS.header }),
    },
  });
  service = await instance.start();
});

beforeEach(() => proxy.reset());

afterAll(async () => {
  await instance.remove();
  await Promise.all([proxy.close(), crm.close()]);
});

describe("context", () => {
  test("each source gives its value, and one that fails takes only its own rule with it", async () => {
    await gitea().api("PUT", `/repos/${open}/topics/service`);
    await gitea().api("POST", `/repos/${open}/issues`, { title: "By hand", assignees: [gitea().user] });
    const reading = (source: object, title: string) => ({
      context_sources: [{ name: "c", ...source }],
      task: { title: `{{ ${title} }}` },
    });
    await define({
      yaml: reading({ type: "repo-file", path: "team.yaml", parse: "yaml" }, '"lead " + context.c.data.lead'),
      absent: reading({ type: "repo-file", path: "none.md" }, '"exists " + string(context.c.exists)'),
      repos: reading({ type: "repos", org, topic: "Service" }, '"repos " + context.c.map(r, r.name).join(" ")'),
      issues: reading({ type: "issues", assignee: gitea().user }, '"issues " + context.c.map(i, i.title).join(" ")'),
      http: reading({ type: "http", url: `${proxy.url}/api/v1/repos/${open}` }, '"http " + context.c.name'),
      unreadable: reading({ type: "repo-file", repo: `${org}/gone`, path: "x" }, "context.c.exists"),
      anonymous: reading({ type: "http", url: `${proxy.url}/api/v1/repos/${secret}` }, "context.c.name"),
    });
    const { rules } = await build();
    expect(await titlesIn(open)).toEqual([
      "By hand",
      "lead ana",
      "exists false",
      "repos open",
      "issues By hand",
      "http open",
    ]);
    expect(rules.unreadable).toMatch(/context source "c" failed.*404/);
    expect(rules.anonymous).toMatch(/answered 404/);
  });

  test("a rule waits out a forge that is down or rate-limited, and the pause ends with its read", async () => {
    await define({
      r: { context_sources: file(open, "team.yaml"), condition: "!context.f.exists", task: { title: "T" } },
    });
    proxy.decide = () => "rate-limit";
    const id = await sendBuild(instance, { kind: "any", repo: open });
    await expect.poll(async () => (await instance.runsOf(id))[0].waiting_for).toMatch(/rate limit/);
    const pauses = () => instance.db.trackerState.count({ where: { paused_until: { not: null } } });
    expect(await pauses()).toBe(1);

    proxy.reset();
    const { run } = await resultOf(id);
    expect(run).toMatchObject({ status: "completed", outcomes: [{ outcome: "not_matched" }] });
    expect(await pauses()).toBe(0);
  });

  test("a pause that nobody waits for any more is forgotten", async () => {
    const paused_until = new Date(Date.now() - 600_000);
    await instance.db.trackerState.create({ data: { tracker: "rest", paused_until, paused_since: paused_until } });
    await expect.poll(() => instance.db.trackerState.count({ where: { paused_until } })).toBe(0);
  });

  test("a push of 8 commits that lists 5 still fires a rule on what the first changed, and a merge does not again", async () => {
    const owner = await gitea().freshOrg();
    const repo = await createRepo(owner, "app", { auto_init: true, default_branch: "main" });
    const rule = `id: r
condition: event.changed_files.exists(path, path.startsWith("db/"))
task: { title: "{{ event.commits_count }} commits, {{ size(event.changed_files) }} files" }`;
    const trigger = "trigger: { type: event, event_type: gitea.push }";
    await sync({ "activity-definitions/own.md": markdown(trigger, fence("rule", rule)) });
    await gitea().addOrgHook(owner, `${instance.url}/webhooks/gitea`, SECRET, ["push"]);

    const git = execa({ cwd: instance.root, env: { HOME: instance.root } });
    const remote = Object.assign(new URL(`${gitea().url}/${repo}.git`), { username: gitea().token });
    await git`git clone ${remote.href} clone`;
    for (const path of ["db/schema.sql", ..."abcdefg"]) {
      instance.write({ [`clone/${path}`]: path });
      await git`git -C clone add .`;
      await git`git -C clone -c user.name=tester -c user.email=tester@example.com commit -m ${path}`;
    }
    await git`git -C clone push`;

    await expect.poll(() => titlesIn(repo)).toEqual(["8 commits, 8 files"]);
    const event = await instance.db.event.findFirstOrThrow({ where: { incomplete: { has: "changed_files" } } });
    expect((event.attributes as any).changed_files).not.toContain("db/schema.sql");

    // A branch from before that push is updated from main, and then merged. Its update lists db/schema.sql again.
    const inClone = (words: string) =>
      git`git -C clone -c user.name=tester -c user.email=tester@example.com ${words.split(" ")}`;
    await inClone("switch -c docs HEAD~8");
    instance.write({ "clone/README.md": "Changed" });
    for (const words of [
      "commit -am docs",
      "merge main -m update",
      "switch main",
      "merge --no-ff docs -m done",
      "push",
    ])
      await inClone(words);
    const runs = () =>
      instance.db.activityRun.findMany({
        where: { definition_id: "own", summary: { contains: repo }, finished_at: { not: null } },
        orderBy: { seq: "asc" },
      });
    await expect.poll(runs).toHaveLength(2);
    expect((await runs())[1].outcomes).toMatchObject([{ reason: expect.stringContaining('is ["README.md"]') }]);
  });
});

describe("private text", () => {
  test("a private file or list stays out of a public issue, and the other rules go on", async () => {
    const list = [{ name: "all", type: "repos", org }];
    const before = await titlesIn(open);
    await define({
      file: { context_sources: file(secret, "plan.txt"), task: { title: "{{ context.f.text }}" } },
      inside: { context_sources: file(secret, "plan.txt"), task: { repo: secret, title: "{{ context.f.text }}" } },
      list: { context_sources: list, task: { title: '{{ context.all.map(r, r.name).join(" ") }}' } },
      public: { context_sources: list, task: { title: "{{ size(context.all.filter(r, !r.private)) }} public" } },
    });
    const built = await build();
    const refused = expect.stringContaining(`${secret}, which is private, so it cannot write to the public ${open}`);
    expect(built.rules).toEqual({ file: refused, inside: "created", list: refused, public: "created" });
    expect(await titlesIn(open)).toEqual([...before, "1 public"]);

    await sync({ "policy.yaml": `sources:\n  activity-definitions:\n    private_to_public: [${open}]` });
    expect(Object.values(await retry(built))).toEqual(Array(4).fill("created"));
    expect(await titlesIn(open)).toEqual([...before, "1 public", "the plan", "open secret"]);
    await sync({ "policy.yaml": null }, true);
  });

  test("a private repository's event may write there unasked, and close a public issue in silence", async () => {
    const trigger = "trigger: { type: event, event_type: gitea.issue.opened }";
    const deliver = async (...rules: string[]) => {
      await sync({ "activity-definitions/own.md": markdown(trigger, ...rules.map((rule) => fence("rule", rule))) });
      const delivery = recorded("issue-opened", ({ repository, issue }) => {
        Object.assign(repository, { full_name: secret, private: true });
        issue.title = randomUUID();
      });
      const [run] = await instance.deliver(delivery);
      return run.steps.map((step) => step.outcome ?? step.status);
    };
    expect(await deliver("id: home\ntask: { title: T }")).toEqual(["created"]);
    expect(proxy.requests.filter(({ path }) => path.endsWith(secret))).toEqual([]);
    expect(
      await deliver(
        `id: open\ntask: { repo: ${open}, key: k, title: T }`,
        `id: silent\nresolve: { repo: ${open}, key: k }`,
        `id: loud\nresolve: { repo: ${open}, key: k, comment: Done }`,
      ),
    ).toEqual(["failed", "nothing_open", "failed"]);
  });
});

describe("connections", () => {
  const PRIVATE = (name) => expect.stringContaining(`read from the connection ${name}, which is private`);

  /** All that is stored of runs, events and sources, and the log. */
  async function expectNoKey() {
    const tables = ["activity_runs", "task_spawn_log", "events", "polls", "source_readers"];
    const rows = await Promise.all(
      tables.map((table) => instance.db.$queryRawUnsafe(`SELECT t::text FROM ${table} t`)),
    );
    expect(JSON.stringify(rows) + service.output()).not.toMatch(new RegExp(Object.values(CRM_KEYS).join("|")));
  }

  test("read pages and feeds with a login, into private issues only, and show no key", async () => {
    crm.answer = ({ url, headers }) => ({
      status: url.includes("refusing") ? 401 : 200,
      body: [headers["x-key"], url],
    });
    const reading = (source: object, title: string, repo = secret) => ({
      context_sources: [{ name: "c", type: "http", ...source }],
      task: { repo, title: `{{ ${title} }}` },
    });
    const pages = { connection: "forge", path: `api/v1/orgs/${org}/repos?limit=1`, pages: "link" };
    const feed = (format) => ({ connection: "forge", path: `${open}.${format}`, parse: "feed" });
    const isWhole = `context.c.exists(e, e.title.endsWith("created repository ${open}") && e.url.endsWith("${open}") && has(e.published_at))`;
    await define({
      pages: reading(pages, '"repos " + context.c.map(r, r.name).join(" ")'),
      atom: reading(feed("atom"), `"atom " + string(${isWhole})`),
      rss: reading(feed("rss"), `"rss " + string(${isWhole})`),
      leak: reading(pages, "size(context.c)", open),
      echo: reading({ connection: "crm", path: "echo" }, "context.c[0]"),
      refused: reading({ connection: "crm", path: "refusing" }, "context.c"),
    });
    const { rules } = await build();
    expect(rules).toMatchObject({ leak: PRIVATE("forge"), refused: expect.stringContaining("answered 401") });
    const titles = [expect.stringMatching(/^repos.* open.* secret/), "atom true", "rss true", "[hidden]"];
    expect(await titlesIn(secret)).toEqual(expect.arrayContaining(titles));
    await expectNoKey();
  });

  test("are polled into private events, and one that fails is reported until it works again", async () => {
    const failing = async () => (await overview(instance.store)).failing_sources.items;
    const old = { id: 1, name: "Old" };
    crm.answer = () => ({ body: [old] });
    const rule = (id, repo) => fence("rule", JSON.stringify({ id, task: { repo, title: "Polled {{ event.name }}" } }));
    await sync({
      "event-types/polled.md": polledType({ source: "crm", poll: { connection: "crm", path: "deals", every: "1s" } }),
      "activity-definitions/deals.md": markdown(
        "trigger: { type: event, event_type: polled.0 }",
        rule("kept", secret),
        rule("leak", open),
      ),
    });
    await expect.poll(() => instance.db.polledId.count()).toBe(1);

    crm.answer = ({ url }) => ({ status: 500, body: url });
    await expect.poll(failing).toMatchObject([{ reason: "deals at the connection crm answered 500" }]);
    crm.answer = ({ headers }) => ({ body: [{ id: 2, name: "New", key: headers["x-key"] }, old] });
    const events = () => instance.db.event.findMany({ where: { type: "polled.0" } });
    await expect.poll(events).toMatchObject([{ attributes: { name: "New" } }]);
    expect((await resultOf((await events())[0].id)).rules).toEqual({ kept: "created", leak: PRIVATE("crm") });
    await expect.poll(failing).toEqual([]);
    await expectNoKey();
    await sync({ "event-types/polled.md": null, "activity-definitions/deals.md": null }, true);
  });
});

describe("the policy", () => {
  const policy = (entry: string) => ({ "policy.yaml": `sources:\n  ./team: { ${entry} }\n` });

  test("refuses single reads and writes, hides events, and retry finishes a run once it allows more", async () => {
    await sync(policy(`read: [${open}], write: [${open.toUpperCase()}]`));
    const link = { number: 1, other: 1, other_repo: "{{ event.job }}" };
    await define(
      {
        home: { task: { title: "Home" } },
        away: { task: { repo: "{{ event.job }}", title: "Away" } },
        link: { steps: [{ action: "issue.link", with: link }] },
        peek: {
          context_sources: file("{{ event.job }}", "plan.txt"),
          task: { repo: "{{ event.job }}", title: "{{ context.f.text }}" },
        },
      },
      { folder: "team" },
    );
    const built = await build(open, secret);
    const write = expect.stringContaining(`does not let ./team write to ${secret}`);
    const read = expect.stringContaining(`does not let ./team read ${secret}`);
    expect(built.rules).toEqual({ home: "created", away: write, link: write, peek: read });
    // Catch-up reads hooks and timelines in the background, whatever the definitions do.
    const asked = proxy.requests.filter(({ path }) => !/\/(hooks|timeline)$/.test(path));
    expect(asked.filter(({ path }) => path.includes(secret))).toEqual([]);
    expect((await build(secret)).run).toBeUndefined();

    await sync(policy(`read: [${org}/*], write: [${org}/*]`));
    expect(await retry(built)).toEqual({ home: "created", away: "created", link: "linked", peek: "created" });
  });

  test("governance.repos narrows it, and its caps win over the definition's", async () => {
    await sync(policy("max_tasks_per_run: 1"));
    const rules = {
      a: { task: { repo: "{{ event.job }}", title: "A" } },
      b: { task: { title: "B" } },
      c: { task: { title: "C" } },
    };
    await define(rules, { folder: "team", head: `governance: { repos: [${open}] }` });
    const id = await sendBuild(instance, { kind: "any", repo: open, job: secret });
    const steps = async () => (await instance.runsOf(id))[0].steps.map((step) => step.error ?? step.status);
    await expect.poll(steps).toEqual([expect.stringContaining("governance.repos"), "done", "held"]);
  });

  test("does not stop a rollback, or the closing of what was made", async () => {
    await sync(policy("actions: [issue.create]"));
    const steps = [
      { action: "issue.create", with: { title: "Taken back" } },
      { action: "issue.comment", with: { number: 1, body: "No" } },
    ];
    const since = new Date();
    const { problems } = await define(
      { undone: { steps, rollback: "compensate" }, kept: { task: { title: "Cleaned up" } } },
      { folder: "team" },
    );
    expect(problems).toMatchObject([{ severity: "error", message: expect.stringContaining("use issue.comment") }]);
    expect((await build()).run.status).toBe("rolled_back");

    await closeTasks(instance.store, { definition: "theirs", since });
    const lastTwo = async () => (await issuesIn(open)).slice(-2).map(({ title, state }) => `${title}: ${state}`);
    await expect.poll(lastTwo).toEqual(["Taken back: closed", "Cleaned up: closed"]);
  });

  test("a broken or lost file allows nothing new, and a broken first one nothing at all", async () => {
    await sync(policy("write: []"));
    await define({ r: { task: { title: "At last" } } }, { folder: "team" });
    expect(await sync(policy("writ: ['*']"))).toMatchObject({ kept: ["policy.yaml"], changes: [] });
    expect(await sync({ "policy.yaml": "" })).toMatchObject({ kept: ["policy.yaml"], changes: [] });
    expect(await sync({ "policy.yaml": null })).toMatchObject({ problems: [{ file: "policy.yaml" }], changes: [] });
    expect((await build()).rules.r).toMatch(/does not let .\/team write/);

    instance.write({ "newcomer/README.md": "" });
    const settings = loadSettings({ ...instance.variables, ACTIVITY_DEFINITION_DIRS: "team:newcomer" }, instance.root);
    await syncFiles(instance.store, settings, { what: "everything" });
    expect((await instance.store.catalogues.latest()).policy.sources["./newcomer"].actions).toEqual([]);

    expect(await sync({}, true)).toMatchObject({ problems: [], changes: [{ kind: "policy", change: "removed" }] });
    await sync(policy("writ: []"));
    const built = await build();
    expect(built.rules.r).toMatch(/nothing is allowed until policy.yaml is mended.*line 2/);
    await sync({ "policy.yaml": "sources: {}" });
    expect(await retry(built)).toEqual({ r: "created" });
  });
});

describe("the SECURITY.md example of 0.1.0", () => {
  let owner: string;
  const states = async (repo: string) => (await issuesIn(repo)).map((issue) => issue.state);

  beforeAll(async () => {
    owner = await gitea().freshOrg();
    const example = readFileSync("test/releases/examples/0.1.0/examples/security-policy.md", "utf8").replaceAll(
      "acme",
      owner,
    );
    expect((await sync({ "activity-definitions/security-policy.md": example })).problems).toEqual([]);
  });

  async function round(day: string) {
    await instance.json("backfill", "security-policy", "--from", day, "--to", day);
    const where = { lineage: "security-policy", status: { not: "completed" } };
    await expect.poll(() => instance.db.activityRun.findMany({ where })).toEqual([]);
  }

  test("keeps one issue open in private and public repositories by its calendar", async () => {
    const repos = [await createRepo(owner, "open"), await createRepo(owner, "secret", { private: true })];
    await round("2025-01-01");
    expect(await Promise.all(repos.map(states))).toEqual([["open"], ["open"]]);
    await addFile(repos[0], "SECURITY.md", "Write to us.");
    await round("2025-02-01");
    expect(await Promise.all(repos.map(states))).toEqual([["closed"], ["open"]]);
  });

  test("opens it for a new repository, and closes it on the push that brings the file", async () => {
    await gitea().addOrgHook(owner, `${instance.url}/webhooks/gitea`, SECRET);
    const repo = await createRepo(owner, "new", { private: true, auto_init: true });
    await expect.poll(() => states(repo), { interval: 500 }).toEqual(["open"]);
    await addFile(repo, "SECURITY.md", "Write to us.");
    await expect.poll(() => states(repo), { interval: 500 }).toEqual(["closed"]);
    expect(await commentsOn(repo, 1)).toEqual(["SECURITY.md is there now."]);
  });
});

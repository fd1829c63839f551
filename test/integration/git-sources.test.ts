import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { listRepositories } from "../../src/operations/repositories/list.ts";
import { syncRepository } from "../../src/operations/repositories/sync.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import { migrate } from "../../src/store/database.ts";
import { fence, markdown } from "../support/definitions.ts";
import { gitea } from "../support/gitea.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";

const definition = (title: string, head = "") =>
  markdown(
    `${head}\ntrigger: { type: event, event_type: gitea.push }`,
    fence("rule", `id: r\ntask: { title: "${title}" }`),
  );

function git(folder: string, ...args: string[]) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  return execFileSync("git", ["-C", folder, ...identity, ...args], { encoding: "utf8" }).trim();
}

describe("a local repository", () => {
  let instance: Instance;
  let repo: string;

  beforeAll(async () => {
    instance = await createInstance({ env: { ACTIVITY_DEFINITION_REPOS: "team=./team#main:rules" } });
    await migrate(instance.db, String(instance.variables.DATABASE_URL));
    repo = join(instance.root, "team");
    git(instance.root, "init", "-q", "-b", "main", repo);
  });
  afterAll(() => instance.remove());

  function commit(files: Record<string, string | null>) {
    instance.write(Object.fromEntries(Object.entries(files).map(([name, text]) => [`team/${name}`, text])));
    git(repo, "add", "-A");
    git(repo, "commit", "-qm", "Change");
    return git(repo, "rev-parse", "HEAD");
  }

  const settings = (more = {}) => loadSettings({ ...instance.variables, ...more }, instance.root);
  const sync = (options = {}, more = {}) =>
    syncFiles(instance.store, settings(more), { what: "everything", ...options });
  const messages = async (...args: Parameters<typeof sync>) =>
    (await sync(...args)).problems.map(({ file, message }) => `${file}: ${message}`);
  const stored = (id: string) => instance.db.activityDefinition.findUnique({ where: { id } });
  const state = async () => (await listRepositories(instance.store)).items[0];

  /** Takes the events that have been raised since the last call. */
  async function raised() {
    const rows = await instance.db.outboxEvent.findMany({ orderBy: { seq: "asc" } });
    await instance.db.outboxEvent.deleteMany();
    return rows.map(({ envelope }: any) => ({ type: envelope.type, ...envelope.attributes }));
  }

  test("its definitions get the prefix and the commit, and the policy knows its name", async () => {
    const first = commit({
      "rules/a.md": `\ufeff${definition("A", "owner: ana").replaceAll("\n", "\r\n")}`,
      "rules/grüße/B.MD": definition("B", "id: b"),
      "rules/README.md": "Not a definition",
      "docs/other.md": "Nor this",
    });
    instance.write({ "policy.yaml": "sources: { team: { max_tasks_per_run: 60 } }" });
    expect((await sync({ dryRun: true })).changes).toContainEqual({
      kind: "definition",
      name: "team.a",
      change: "added",
    });
    expect(await state()).toBeUndefined();

    expect(await messages()).toEqual([]);
    expect(await stored("team.b")).toMatchObject({
      status: "active",
      source: "team",
      file: "grüße/B.MD",
      commit: first,
    });
    expect((await sync()).changes).toEqual([]);
    expect(readdirSync(join(instance.root, ".activity-core/repositories"))).toEqual([]);
  });

  test("a broken file keeps its last good version, and raises one event and one recovery", async () => {
    const broken = commit({ "rules/a.md": "---\n: [\n", "rules/new.md": definition("{{ event.nope }}", "owner: ben") });
    await sync();
    commit({ "rules/a.md": "---\nstill: [\n" });
    expect((await sync()).kept).toEqual(["team.a"]);
    expect((await raised()).sort((a, b) => a.file.localeCompare(b.file))).toMatchObject([
      { type: "definition.broken", source: "team", file: "rules/a.md", definition_id: "team.a", owner: "ana" },
      { type: "definition.broken", file: "rules/new.md", owner: "ben", commit: broken, line: 7 },
    ]);
    expect(await state()).toMatchObject({ status: "broken" });

    commit({ "rules/a.md": definition("A"), "rules/new.md": null });
    await sync();
    expect((await raised()).map(({ type }) => type)).toEqual(["definition.mended", "definition.mended"]);
  });

  test("links, submodules and oversized files are not read", async () => {
    instance.write({ "outside/secret.md": definition("Outside") });
    symlinkSync(join(instance.root, "outside/secret.md"), join(repo, "rules/link.md"));
    symlinkSync("../../outside", join(repo, "rules/folder"));
    mkdirSync(join(repo, "rules/module"));
    git(repo, "update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},rules/module`);
    commit({ "rules/big.md": "x".repeat(1024 * 1024 + 1) });
    expect(await messages()).toEqual([
      expect.stringMatching(/^team\/big.md: .*larger than 1 MiB/),
      expect.stringMatching(/^team\/link.md: this is a link/),
      expect.stringMatching(/^team\/folder: links and submodules/),
      expect.stringMatching(/^team\/module: links and submodules/),
    ]);
    expect(await instance.db.activityDefinition.count()).toBe(2);
    git(repo, "reset", "-q", "--hard", "HEAD~");
    expect(await messages()).toEqual([]);
  });

  test("too much text, a missing folder, branch or repository all deactivate nothing", async () => {
    const large = Array.from({ length: 33 }, (_, index) => [`rules/${index}.md`, "x".repeat(1024 * 1024)]);
    commit(Object.fromEntries(large));
    expect(await messages()).toEqual([expect.stringContaining("more than 32 MiB")]);
    commit({ rules: null });
    expect(await messages()).toEqual([expect.stringContaining("has no folder rules")]);
    git(repo, "reset", "-q", "--hard", "HEAD~2");
    const elsewhere = { ACTIVITY_DEFINITION_REPOS: "team=./team#mian:rules" };
    expect(await messages({}, elsewhere)).toEqual([expect.stringContaining("no branch mian")]);

    renameSync(repo, `${repo}-away`);
    expect(await messages({ prune: true })).toEqual([expect.stringContaining("cannot be read")]);
    expect((await instance.cli(["repositories"])).stdout).toMatch(/team +unreachable[\s\S]*cannot be read since/);
    expect(await instance.db.activityDefinition.count({ where: { status: "active" } })).toBe(2);
    renameSync(`${repo}-away`, repo);
    await syncRepository(instance.store, settings(), "team");
    expect(await state()).toMatchObject({ status: "synced", error: null });
  });

  test("a slow process does not put an older commit over a newer one", async () => {
    // This git stops after its clone, until the test lets it go on.
    const bin = join(instance.root, "bin");
    const real = execFileSync("which", ["git"], { encoding: "utf8" }).trim();
    const pause = `if [ "$1" = clone ]; then touch ${bin}/cloned; until [ -e ${bin}/go ]; do sleep 0.1; done; fi`;
    mkdirSync(bin);
    writeFileSync(join(bin, "git"), `#!/bin/sh\n${real} "$@" || exit\n${pause}\n`);
    chmodSync(join(bin, "git"), 0o755);

    commit({ "rules/a.md": definition("Older") });
    const slow = syncRepository(instance.store, settings({ PATH: `${bin}:${process.env.PATH}` }), "team");
    await expect.poll(() => readdirSync(bin)).toContain("cloned");
    const newer = commit({ "rules/a.md": definition("Newer") });
    await syncRepository(instance.store, settings(), "team");
    writeFileSync(join(bin, "go"), "");
    expect((await slow).changes).toEqual([]);
    expect(await stored("team.a")).toMatchObject({ commit: newer });
  });

  test("a deleted file is deactivated, and an entry that is taken out needs --prune", async () => {
    commit({ "rules/a.md": null });
    expect((await sync()).changes).toEqual([{ kind: "definition", name: "team.a", change: "deactivated" }]);
    instance.write({ "policy.yaml": "sources: {}" });
    const unlisted = { ACTIVITY_DEFINITION_REPOS: "" };
    expect(await messages({}, unlisted)).toEqual([expect.stringContaining("--prune")]);
    expect(await stored("team.b")).toMatchObject({ status: "active" });
    expect(await messages({ prune: true }, unlisted)).toEqual([]);
    expect([await stored("team.b"), await state()]).toMatchObject([{ status: "inactive" }, undefined]);
  });
});

describe("a private repository on Gitea", () => {
  let instance: Instance;
  let service: Awaited<ReturnType<Instance["start"]>>;
  let repo: string;

  async function add(file: string, text: string): Promise<string> {
    const path = `/repos/${repo}/contents/activity-definitions/${file}`;
    return (await gitea().api("POST", path, { content: Buffer.from(text).toString("base64") })).commit.sha;
  }

  beforeAll(async () => {
    const { url, token, api, freshOrg, addOrgHook } = gitea();
    const org = await freshOrg();
    repo = (await api("POST", `/orgs/${org}/repos`, { name: "rules", private: true })).full_name;
    await add("first.md", definition("First"));
    instance = await createInstance({
      files: { "policy.yaml": `sources: { team: { write: ["${org}/*"] } }` },
      env: {
        ...{ GITEA_URL: url, GITEA_TOKEN: token, ISSUE_SINK: "null", LOG_LEVEL: "debug" },
        ACTIVITY_DEFINITION_REPOS: `team=${url}/${repo}.git`,
        ACTIVITY_DEFINITION_POLL_SECONDS: "3600",
      },
    });
    service = await instance.start();
    await addOrgHook(org, `${instance.url}/webhooks/gitea`, SECRET, ["push"]);
  });
  afterAll(() => instance.remove());

  test("a push goes live without waiting for the poll, and runs record their commit", async () => {
    const first = await instance.db.activityDefinition.findUniqueOrThrow({ where: { id: "team.first" } });
    const commit = await add("second.md", definition("Second"));
    await expect.poll(() => instance.db.activityDefinition.count({ where: { id: "team.second", commit } })).toBe(1);
    expect(await instance.db.activityRun.findFirst()).toMatchObject({
      definition_id: "team.first",
      commit: first.commit,
    });
  });

  test("the token is in no command line, log or row", async () => {
    const real = execFileSync("which", ["git"], { encoding: "utf8" }).trim();
    const bin = join(instance.root, "bin");
    instance.write({ "bin/git": `#!/bin/sh\necho "$@" >> ${bin}/calls\nexec ${real} "$@"\n` });
    chmodSync(join(bin, "git"), 0o755);
    const { url, token } = gitea();
    const env = { PATH: `${bin}:${process.env.PATH}`, GITEA_URL: "" };
    const inAddress = `team=${url.replace("//", `//bot:${token}@`)}/${repo}.git`;
    const synced = await instance.cli(["sync-activity-definitions"], { ...env, ACTIVITY_DEFINITION_REPOS: inAddress });
    expect(synced.code, synced.stdout).toBe(0);

    const calls = readFileSync(join(bin, "calls"), "utf8");
    expect(calls).toContain("clone");
    const seen = [calls, synced.stdout, service.output(), JSON.stringify(await instance.db.definitionRepo.findMany())];
    expect(seen.join()).not.toContain(token);
    expect((await instance.cli(["sync-activity-definitions"], env)).stdout).toContain("needs a login");
  });

  test("check --server holds a team's checkout to the live policy", async () => {
    const elsewhere = definition("T").replace("task: {", "task: { repo: other/app,");
    instance.write({ "checkout/activity-definitions/x.md": elsewhere });
    const checkout = join(instance.root, "checkout");
    git(checkout, "init", "-q");
    git(checkout, "remote", "add", "origin", `git@${new URL(gitea().url).hostname}:${repo}.git`);

    const args = ["check", "checkout", "--server", instance.url];
    const refused = await instance.cli(args);
    expect(refused).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/x.md:7.*other\/app[\s\S]*as the source team/),
    });
    expect((await instance.cli([...args, "--source", "activity-definitions"])).code).toBe(0);
    expect((await instance.cli(args, { ACTIVITY_API_TOKEN: "wrong" })).stderr).toContain("401");
  });
});

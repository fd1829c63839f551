/** Syncs that would double issues or switch definitions off by mistake. */
import { execFileSync } from "node:child_process";
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { syncRepository } from "../../src/operations/repositories/sync.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import { BUILD_FILES } from "../support/builds.ts";
import { command } from "../support/command.ts";
import { folderWith } from "../support/definitions.ts";
import { startFakeRest } from "../support/fake-rest.ts";
import { definitionFile } from "../support/manual.ts";
import { createStage } from "../support/stage.ts";
import { queueRun } from "../support/steps.ts";

type Files = Record<string, string | null>;

const keyed = (id: string, { head = {}, title = "Disk is full", key = "disk {{ 1 + 1 }}" } = {}) =>
  definitionFile(id, head, { task: { repo: "acme/app", title, key } });
const plain = (id: string, title = id) => definitionFile(id, {}, { task: { repo: "acme/app", title } });
const without = (id: string) => ({ [`activity-definitions/${id}.md`]: null });

function write(root: string, files: Files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    if (text === null) rmSync(join(root, name));
    else writeFileSync(join(root, name), text);
  }
}

async function project(files: Record<string, string>) {
  const tracker = await startFakeRest();
  const stage = await createStage(files, tracker.settings);
  onTestFinished(async () => void (await Promise.all([stage.remove(), tracker.close()])));
  const DATABASE_URL = String(stage.settings.DATABASE_URL);
  const syncAt = (root: string, options = {}, env = {}) =>
    syncFiles(stage.store, loadSettings({ DATABASE_URL, ...env }, root), { what: "everything", ...options });
  return {
    ...{ ...stage, syncAt, DATABASE_URL },
    /** Changes files, syncs, and gives the problems. */
    async sync(changes: Files, root = stage.root) {
      write(root, changes);
      return (await syncAt(root)).problems.map(({ message }) => message);
    },
    /** Runs a definition, and gives the number of issues on the tracker. */
    async fire(id: string) {
      expect(await stage.pass(await queueRun(stage as any, id))).toMatchObject({ status: "completed" });
      return tracker.issues.length;
    },
    async active() {
      const rows = await stage.db.activityDefinition.findMany({ where: { status: "active" }, orderBy: { id: "asc" } });
      return rows.map(({ id }) => id);
    },
  };
}

describe("a rename without renamed_from", () => {
  test("is recognised when the definition does the same, in one sync or in two, and back again", async () => {
    const { sync, fire, active } = await project({ ...keyed("a"), ...plain("other") });
    expect(await fire("a")).toBe(1);
    const steps: [string, ...Files[]][] = [
      ["b", { ...without("a"), ...keyed("b", { head: { name: "Disks", owner: "ops" } }) }],
      ["c", without("b"), keyed("c")],
      ["d", keyed("d"), without("c")],
      ["e", { ...without("d"), "activity-definitions/e.md": "---\nbroken" }, keyed("e")],
      ["a", { ...without("e"), ...keyed("a") }],
    ];
    for (const [id, ...syncs] of steps) {
      for (const changes of syncs) await sync(changes);
      expect([await active(), await fire(id)]).toEqual([[id, "other"], 1]);
    }
  });

  test("with an edit is refused until the file says what it is, and the old definition goes on", async () => {
    const { sync, fire, active } = await project(keyed("a"));
    await fire("a");
    const edited = (id: string, head = {}) => keyed(id, { head, title: `Title of ${id}`, key: "disk {{1+1}}" });
    expect(await sync({ ...without("a"), ...edited("b") })).toEqual([expect.stringContaining('"renamed_from: [a]"')]);
    expect([await sync({}), await active(), await fire("a")]).toMatchObject([{ length: 1 }, ["a"], 1]);
    expect(await sync(edited("b", { renamed_from: ["a"] }))).toEqual([]);
    expect([await active(), await fire("b")]).toEqual([["b"], 1]);

    const again = await sync({ ...without("b"), ...edited("c", { renamed_from: ["a"] }) });
    expect(again).toEqual([expect.stringContaining('"renamed_from: [a, b]"')]);
    expect(await sync(edited("c", { renamed_from: [] }))).toEqual([]);
    expect([await active(), await fire("c")]).toEqual([["c"], 2]);
  });

  test("is not guessed between two copies, and not seen where the key differs or nothing is open", async () => {
    const { sync, fire, active } = await project({ ...keyed("a"), ...keyed("idle", { key: "idle" }) });
    await fire("a");
    expect(await sync({ ...without("a"), ...keyed("x"), ...keyed("y") })).toHaveLength(2);
    expect(await active()).toEqual(["a", "idle"]);
    const unrelated = { ...keyed("x", { key: "memory" }), ...keyed("y", { key: "idle", title: "Edited" }) };
    expect(await sync({ ...without("idle"), ...unrelated })).toEqual([]);
    expect(await active()).toEqual(["x", "y"]);
  });

  test("in a git source is recognised or refused too, in the words of that repository", async () => {
    const { root, store, settings, db, syncAt, fire, active } = await project({});
    const repo = join(root, "team");
    const git = (...args: string[]) =>
      execFileSync("git", ["-C", repo, "-c", "user.name=Test", "-c", "user.email=test@example.com", ...args]);
    mkdirSync(repo);
    git("init", "-q");
    function commit(files: Files) {
      write(repo, files);
      git("add", "-A");
      git("commit", "--no-gpg-sign", "-qm", "Change");
    }
    const follow = (files: Files) => {
      commit(files);
      return syncRepository(store, settings, "team");
    };
    commit(keyed("a"));
    await syncAt(root, {}, { ACTIVITY_DEFINITION_REPOS: `team=${repo}` });
    await fire("team.a");
    await follow({ ...without("a"), ...keyed("b") });
    expect(await fire("team.b")).toBe(1);

    const { problems } = await follow({ ...without("b"), ...keyed("c", { title: "Edited" }) });
    expect(problems).toMatchObject([{ file: "team/c.md", message: expect.stringContaining('"renamed_from: [b]"') }]);
    expect(await active()).toEqual(["team.b"]);
    expect(JSON.stringify((await db.outboxEvent.findMany()).map((row) => row.envelope))).toContain("definition.broken");

    await follow({ ...without("c"), ...plain("rest") });
    const moved = async (renamed_from?: string[]) => {
      write(root, keyed("moved", { head: renamed_from ? { renamed_from } : {} }));
      return (await syncAt(root, {}, { ACTIVITY_DEFINITION_REPOS: `team=${repo}` })).problems;
    };
    const refused = [{ message: expect.stringMatching(/team\.b.*another source/) }];
    expect([await moved(), await moved(["team.b"]), await moved([])]).toMatchObject([refused, refused, []]);
    await fire("moved");
    write(root, { ...without("moved"), ...plain("stays") });
    commit(keyed("moved", { title: "Moved" }));
    expect((await syncAt(root, {}, { ACTIVITY_DEFINITION_REPOS: `team=${repo}` })).problems).toContainEqual(
      expect.objectContaining({ file: "team/moved.md", message: expect.stringContaining("as moved, ") }),
    );
    expect(await active()).toEqual(["stays", "team.rest"]);

    const elsewhere = await syncAt(folderWith({}), {}, { ACTIVITY_DEFINITION_REPOS: `team=${repo}#:docs` });
    expect(elsewhere.problems).toMatchObject([{ message: expect.stringContaining("repository team=") }]);
  });
});

describe("a second checkout", () => {
  const REFUSED = [expect.stringContaining("--prune")];

  test("with other files changes nothing without --prune", async () => {
    const { db, active, DATABASE_URL } = await project({ ...plain("a"), ...BUILD_FILES });
    // Its one definition even does the same as the first's.
    const other = folderWith(plain("x", "a"));
    const cli = (...args: string[]) => command(other, { DATABASE_URL }, ...args);
    expect(await cli("sync-activity-definitions")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/synced from .*activity-project-.*event type ci\.build, definition a;.*--prune/),
    });
    expect(await cli("sync-event-types")).toMatchObject({ code: 1 });
    expect([await active(), await db.catalogueRevision.count()]).toEqual([["a"], 1]);
    expect(await cli("sync-activity-definitions", "--prune")).toMatchObject({ code: 0 });
    expect(await active()).toEqual(["x"]);
  });

  test("may delete what it had, and not what it has yet to pull", async () => {
    const { sync, active } = await project({ ...plain("a"), ...plain("b") });
    const second = folderWith({ ...plain("a"), ...plain("b") });
    expect(await sync({}, second)).toEqual([]);
    expect(await sync({ ...without("b"), ...plain("c") })).toEqual([]);
    expect(await sync({}, second)).toEqual(REFUSED);
    expect(await active()).toEqual(["a", "c"]);
    expect(await sync({ ...without("a"), ...without("b"), ...plain("c") }, second)).toEqual([]);
    // A checkout that is known may replace its only definition.
    expect(await sync({ ...without("c"), ...plain("d") }, second)).toEqual([]);
    expect(await active()).toEqual(["d"]);
  });

  test("that is new may remove a few definitions but not most, whatever its path", async () => {
    const files = (ids: string) => Object.assign({}, ...[...ids].map((id) => plain(id)));
    const { root, db, sync, syncAt, active } = await project(files("abcde"));
    const release = folderWith(files("abcd"));
    expect(await sync({}, release)).toEqual([]);

    await db.checkout.updateMany({ data: { host: "another-host" } });
    await syncAt(release, { what: "event types" });
    expect(await sync({ ...without("b"), ...without("c"), ...without("d") }, release)).toEqual(REFUSED);

    rmSync(root, { recursive: true });
    await db.checkout.updateMany({ data: { host: hostname() } });
    expect(await sync({}, folderWith(files("ax")))).toEqual(REFUSED);
    expect(await active()).toEqual([..."abcd"]);
  });

  test("is not a moved folder, a new container or the first sync after an upgrade", async () => {
    const { root, db, sync, syncAt, active } = await project({
      ...plain("a"),
      ...plain("b"),
      ...plain("c"),
      ...plain("d"),
    });
    const moved = join(folderWith({}), "moved");
    renameSync(root, moved);
    expect(await sync(without("a"), moved)).toEqual([]);

    await db.checkout.updateMany({ data: { host: "an-earlier-container" } });
    expect(await sync(without("b"), moved)).toEqual([]);

    await db.checkout.deleteMany();
    expect(await sync({}, folderWith(plain("x")))).toEqual(REFUSED);
    await syncAt(moved, { what: "event types" });
    expect(await sync(without("c"), moved)).toEqual([]);
    expect(await active()).toEqual(["d"]);
  });
});

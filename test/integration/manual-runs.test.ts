import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { setPaused } from "../../src/operations/definitions.ts";
import { decideHeld } from "../../src/operations/held-steps.ts";
import { cancelRun, retryFailed } from "../../src/operations/run-control.ts";
import { listRuns, showRun } from "../../src/operations/runs.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import { createToken, revokeToken } from "../../src/operations/tokens.ts";
import { migrate } from "../../src/store/database.ts";
import { ADMIN, authenticate } from "../../src/store/tokens.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { definitionFile, ended, queue, quiet, runByHand } from "../support/manual.ts";

const repo = "acme/app";
const task = (title: string) => ({ task: { repo, title } });
const calling = (id: string, params = {}) => ({ id: "call", action: "definition.run", with: { id, params } });
const yearly = { trigger: { type: "cron", cron: "0 0 1 7 *" } };
const keyed = { task: { repo, title: "Chore", key: "{{ params.key }}" } };
const chore = (id: string, head = {}) =>
  definitionFile(id, { ...yearly, params: { key: { type: "string", default: "a" } }, ...head }, keyed);

let instance: Instance;
const sync = async () => {
  const report = await syncFiles(instance.store, loadSettings({}, instance.root), { what: "everything" });
  expect(report.problems.filter(({ severity }) => severity === "error")).toEqual([]);
  return report;
};
let service: Promise<unknown> | undefined;
/** The first test that needs a worker starts it, so that each also passes by itself. */
async function startWorker() {
  service ??= instance.start([], { WORKER_CONCURRENCY: "1" });
  await service;
}
const runCount = () => instance.db.activityRun.count();
const newest = (definition_id: string) =>
  instance.db.activityRun.findFirst({ where: { definition_id }, orderBy: { seq: "desc" } });

beforeAll(async () => {
  const params = { n: { type: "integer", minimum: 0 }, stage: { enum: ["test", "live"], default: "test" } };
  const param_checks = [{ condition: "params.n < 10", message: "{{ params.n }} is a lot", severity: "warning" }];
  instance = await createInstance({
    files: {
      ...definitionFile("share", { params, param_checks }, task("{{ 100 / params.n }} for {{ params.stage }}")),
      ...definitionFile("a-plain", {}, task("A")),
      ...definitionFile("z-plain", {}, task("Z")),
      ...definitionFile("draft", { status: "draft" }, task("Draft")),
      ...definitionFile("capped", { governance: { max_tasks_per_run: 1 } }, task("One"), task("Two")),
      ...definitionFile(
        "parent",
        { params: { child: { type: "string" }, with: { type: "object", default: {} } } },
        {
          steps: [
            { ...calling(""), with: { id: "{{ params.child }}", params: "{{ params.with }}" } },
            { action: "issue.create", with: { repo, title: "It {{ steps.call.output.status }}" } },
          ],
        },
      ),
      ...definitionFile(
        "fan",
        { governance: { max_tasks_per_run: 1 } },
        { for_each: "[1, 2]", steps: [calling("a-plain")] },
      ),
      ...definitionFile("again", {}, { steps: [calling("again")] }),
    },
  });
  await migrate(instance.db, instance.variables.DATABASE_URL as string);
  await sync();
});

afterAll(() => instance.remove());

describe("with no worker", () => {
  test("a run is refused rather than left behind, and a dry run writes nothing, also for a draft", async () => {
    const [waited, dry] = await Promise.all([
      instance.cli(["run", "a-plain"]),
      instance.json("run", "draft", "--dry-run"),
    ]);
    expect(waited).toMatchObject({ code: 1, stderr: expect.stringContaining("No worker is running") });
    expect(dry.tasks).toMatchObject([{ repo, title: "Draft" }]);
    await expect(queue(instance, "draft")).rejects.toThrow("only an active definition runs");
    await expect(queue(instance, "shar")).rejects.toThrow("Did you mean share?");
    await expect(queue(instance, "a-plain", {}, { priority: 101 })).rejects.toThrow("from 0 to 100");
    await expect(queue(instance, "a-plain", {}, { idempotencyKey: "" })).rejects.toThrow("is empty");
    expect(await runCount()).toBe(0);
  });

  test("every line of a batch is checked before any runs", async () => {
    instance.write({ "bad.jsonl": '{"n": 1}\r\n\r\n{"n": -1, "stag": "live"}\r\nnonsense\r\n' });
    const { code, stderr } = await instance.cli(["run", "share", "--batch", "bad.jsonl", "--async"]);
    expect([code, stderr.trim().split("\n").slice(1)]).toEqual([
      2,
      [
        'bad.jsonl:3: unknown param "stag"; did you mean "stage"?',
        "bad.jsonl:3: n must be >= 0 (it is -1)",
        expect.stringContaining("bad.jsonl:4: this is not JSON"),
      ],
    ]);
    expect(await runCount()).toBe(0);
  });

  test("priority orders the backlog across definitions, and equals take turns", async () => {
    const low = await queue(instance, "a-plain", {}, { priority: 0 });
    const [a1, a2] = [await queue(instance, "a-plain"), await queue(instance, "a-plain")];
    const z = await queue(instance, "z-plain");
    const high = await queue(instance, "a-plain", {}, { priority: 80 });
    const highest = (await instance.json("run", "z-plain", "--async", "--priority", "100")).id;
    await startWorker();
    await quiet(instance);
    const runs = await instance.db.activityRun.findMany({ orderBy: { started_at: "asc" } });
    expect(runs.map((run) => run.id)).toEqual([highest, high, z, a1, a2, low]);
  });
});

describe("run", () => {
  beforeAll(startWorker);

  test("waits, prints the result, and exits with 1 when the run fails", async () => {
    const [fine, failed] = await Promise.all([
      instance.cli(["run", "share", "--param", "n=20", "--param", "stage=live", "--json"]),
      instance.cli(["run", "share", "--param", "n=0"]),
    ]);
    expect(fine).toMatchObject({ code: 0, stderr: "warning: 20 is a lot\n" });
    expect(JSON.parse(fine.stdout)).toMatchObject({ status: "completed", steps: [{ input: { title: "5 for live" } }] });
    expect(failed).toMatchObject({ code: 1, stdout: expect.stringMatching(/: failed\n.*zero/s) });
  });

  test("one idempotency key is one run, also at the same moment and after a pause", async () => {
    const ask = (params) => queue(instance, "share", params, { idempotencyKey: "monday" });
    const ids = await Promise.all([ask({ n: 2 }), ask({ n: "2" }), ask({ n: 2, stage: "test" })]);
    await setPaused(instance.store, "share", "ana");
    expect(new Set([...ids, await ask({ n: 2 })]).size).toBe(1);
    await expect(ask({ n: 3 })).rejects.toMatchObject({
      kind: "conflict",
      message: expect.stringContaining("other params"),
    });
    await expect(queue(instance, "share", { n: 2 })).rejects.toThrow("activity-core resume share");
    await setPaused(instance.store, "share", null);
    expect((await ended(instance, ids[0])).status).toBe("completed");
  });

  test("a batch stops at a failure if asked to, and with its key goes on where it stopped", async () => {
    const batch = async (lines: number[], ...more: string[]) => {
      instance.write({ "runs.jsonl": lines.map((n) => JSON.stringify({ n })).join("\n") });
      const args = ["run", "share", "--batch", "runs.jsonl", "--idempotency-key", "b", "--json", ...more];
      const { code, stdout, stderr } = await instance.cli(args);
      return { code, stderr, ...JSON.parse(stdout) };
    };
    const first = await batch([1, 0, 1], "--max-parallel", "1", "--fail-fast");
    expect(first).toMatchObject({ code: 1, totals: { completed: 1, failed: 1, not_started: 1 } });
    expect(first.stderr).toContain("[2/3] line 2: failed");
    const second = await batch([4, 1, 1]);
    expect(second).toMatchObject({ code: 0, totals: { completed: 3 } });
    expect(second.items.map(({ id }) => id === first.items[0].id)).toEqual([false, true, false]);
  });
});

describe("definition.run", () => {
  beforeAll(startWorker);

  test("waits for its child without holding the only worker, and gives its status", async () => {
    const parent = await ended(
      instance,
      await queue(instance, "parent", { child: "share", with: { n: "4" } }, { priority: 70 }),
    );
    const child = await newest("share");
    expect(child).toMatchObject({ chain: ["parent"], priority: 70, cause: { params: { n: 4 } } });
    expect(parent.steps).toMatchObject([{ output: { run_id: child?.id } }, { input: { title: "It completed" } }]);
  });

  test("fails with its child, and with params that the child refuses", async () => {
    const [failed, refused] = await Promise.all([
      runByHand(instance, "parent", { child: "share", with: { n: 0 } }),
      runByHand(instance, "parent", { child: "share" }),
    ]);
    expect(failed).toMatchObject({ status: "failed", error: expect.stringMatching(/share failed: .*zero/) });
    expect(failed.steps).toMatchObject([{ output: { status: "failed" } }, { status: "not_run" }]);
    expect(refused.error).toContain("n is required");
  });

  test("run stops waiting when a child waits for a person, and cancelling the parent cancels the child", async () => {
    const { code, stdout, stderr } = await instance.cli(["run", "parent", "--param", "child=capped", "--json"]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("once a person has acted")]);
    const { id } = await cancelRun(instance.store, JSON.parse(stdout).id);
    await quiet(instance);
    expect([(await showRun(instance.store, id)).status, (await newest("capped"))?.status]).toEqual([
      "cancelled",
      "cancelled",
    ]);
  });

  test("a child inherits the token, which is checked at each attempt; retry goes down to the same child", async () => {
    const { token } = await createToken(instance.store, ADMIN, { name: "ci", scopes: ["run"] });
    const caller = (await authenticate(instance.store, {}, token)) as typeof ADMIN;
    const reader = { ...caller, scopes: ["read" as const] };
    await expect(queue(instance, "a-plain", {}, { caller: reader })).rejects.toMatchObject({ kind: "forbidden" });
    const id = await queue(instance, "parent", { child: "capped" }, { caller });
    await expect.poll(() => instance.db.ledgerStep.count({ where: { status: "held" } })).toBe(1);
    await revokeToken(instance.store, ADMIN, "ci");
    await decideHeld(instance.store, "capped", "release");
    expect((await ended(instance, id)).status).toBe("failed");
    const child = await newest("capped");
    expect(child).toMatchObject({ token_id: caller.tokenId, error: expect.stringContaining("has been revoked") });

    // No command takes a revocation back. Here it stands for any cause that has been mended.
    await instance.db.apiToken.updateMany({ data: { revoked_at: null } });
    await retryFailed(instance.store, id);
    expect((await ended(instance, id)).status).toBe("completed");
    expect(await newest("capped")).toMatchObject({ id: child?.id, status: "completed" });
  });

  test("counts against the caps", async () => {
    const id = await queue(instance, "fan");
    const statuses = async () => (await showRun(instance.store, id)).steps.map((step) => step.status);
    await expect.poll(statuses).toEqual(["done", "held"]);
    await decideHeld(instance.store, id, "discard");
  });

  test("a definition that runs itself is stopped, with the chain in the error", async () => {
    const run = await runByHand(instance, "again");
    expect(run.error).toContain(`nested more than 8 deep: ${Array(10).fill("again").join(" → ")}.`);
    expect(await instance.db.activityRun.count({ where: { definition_id: "again", status: "failed" } })).toBe(10);
  });
});

describe("renamed_from", () => {
  beforeAll(startWorker);

  const outcome = async (id: string, key = "a") => (await runByHand(instance, id, { key })).steps[0]?.outcome;
  const history = async (definition: string) => (await listRuns(instance.store, { definition })).items.length;
  const calendar = (definition_id: string) =>
    instance.db.schedule.findFirstOrThrow({ where: { definition_id, next_at: { not: null } } });
  const rename = (from: string, to: string, head = {}) => {
    instance.write({ [`activity-definitions/${from}.md`]: null, ...chore(to, head) });
    return sync();
  };

  /** Makes a file differ from the one before, and say that it is new. */
  const another = (key: string) => ({ renamed_from: [], params: { key: { type: "string", default: key } } });

  test("carries over keyed issues, history, the calendar's position and a pause", async () => {
    instance.write(chore("one"));
    await sync();
    expect(await outcome("one")).toBe("created");
    const { cursor } = await calendar("one");
    await rename("one", "two", { renamed_from: ["one"] });
    expect([await outcome("two"), await history("two"), (await calendar("two")).cursor]).toEqual([
      "repeated",
      2,
      cursor,
    ]);

    await setPaused(instance.store, "two", "ana");
    await rename("two", "three", { renamed_from: ["two"] });
    expect((await sync()).changes).toEqual([]);
    await expect(queue(instance, "three")).rejects.toThrow("is paused");
    await setPaused(instance.store, "three", null);
  });

  test("added a sync late, it also keeps what was done under the new id", async () => {
    instance.write(chore("first"));
    await sync();
    expect(await outcome("first")).toBe("created");
    await rename("first", "four", another("b"));
    expect(await outcome("four", "b")).toBe("created");
    const { cursor } = await calendar("four");
    await rename("four", "four", { renamed_from: ["first"] });
    expect([await outcome("four", "a"), await outcome("four", "b"), await history("four")]).toEqual([
      "repeated",
      "repeated",
      4,
    ]);
    expect(await calendar("four")).toMatchObject({ cursor, temporal_id: "activity-schedule-four" });

    await rename("four", "five", another("c"));
    await setPaused(instance.store, "five", "ben");
    await rename("five", "five", { renamed_from: ["four"] });
    await expect(queue(instance, "five")).rejects.toThrow("is paused");
  });

  test("a new file that takes an old id starts afresh, and can be renamed in its turn", async () => {
    instance.write(chore("old"));
    await sync();
    await outcome("old");
    await rename("old", "new", { renamed_from: ["old"] });
    await rename("new", "new");

    instance.write(chore("old"));
    await sync();
    expect(await outcome("old")).toBe("created");
    await rename("old", "six", { renamed_from: ["old"] });
    expect([await outcome("six"), await history("six")]).toEqual(["repeated", 2]);
  });
});

/** Keyed issues on the fake GitHub: their order, their text, their transfer, and a ledger that is lost or put back. */

import { randomUUID } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { DAY, HOUR } from "../../../src/common/duration.ts";
import { keyIdOf } from "../../../src/engine/steps.ts";
import { waitingFor } from "../../../src/engine/waits.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { routeEvents } from "../../../src/routing/route.ts";
import { createDatabase } from "../../../src/store/database.ts";
import { markerOf } from "../../../src/trackers/ledger/marker.ts";
import { BUILD_FILES, buildDefinition } from "../../support/builds.ts";
import { eventsOf, fromGithub, githubIssue } from "../../support/deliveries.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { isCreation, startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile, onEvents } from "../../support/manual.ts";
import { createStage } from "../../support/stage.ts";

const github = await startFakeGitHub();
const proxy = await startFaultProxy(github.url);
const example = (name: string) => ({ [`activity-definitions/${name}`]: readFileSync(`examples/${name}`, "utf8") });
const task = {
  title: "{{ event.job }} {{ event.parts.join() }}",
  body: "At {{ event.parts.join() }}",
  key: "{{ event.job }}",
};
const comment = { action: "issue.comment", with: { number: 1, body: "Hello" } };
const stage = await createStage(
  {
    ...BUILD_FILES,
    ...example("broken-main.md"),
    ...example("release-follow-up.md"),
    ...buildDefinition("keyed", task, { head: 'renamed_from: [earlier]\ngovernance: { repos: ["acme/*"] }' }),
    ...buildDefinition("quiet", { ...task, on_closed: "ignore" }),
    ...buildDefinition("weekly", { ...task, on_repeat: "replace" }),
    ...buildDefinition("dated", { ...task, order: "{{ timestamp(event.parts[0]) }}" }),
    ...buildDefinition("asking", { ...task, order: "{{ 1 }}" }, { head: "governance: { approval: always }" }),
    ...buildDefinition("plain", { title: "Plain" }),
    ...definitionFile(
      "greet",
      { ...onEvents("ci.build"), governance: { repos: ["acme/*"] } },
      { condition: 'event.kind == "greet"', steps: [comment] },
    ),
    ...definitionFile("follow", onEvents("task.closed"), { condition: "false", task: { title: "Closed" } }),
  },
  { ...github.settings, GITHUB_API_URL: proxy.url },
);
const { db, services } = stage;
/** The connection of the worker's process. */
let workerDb = db;
let repo: ReturnType<typeof github.addRepo>;

afterAll(() => Promise.all([workerDb.$disconnect(), stage.remove(), github.close(), proxy.close()]));
beforeEach(() => {
  proxy.reset();
  repo = github.addRepo(`acme/${randomUUID()}`);
});

/** Routes the event, gives its runs one turn, and gives what each of their steps came to. */
async function deliver(envelope, changes = {}) {
  const { runs } = await routeEvents(db, await services.catalogues.latest(), [{ envelope, chain: [] }]);
  for (const { run } of runs) await stage.pass(run, { db: workerDb, ...changes });
  const where = { run_id: { in: runs.map(({ run }) => run) } };
  const steps = await db.ledgerStep.findMany({ where, orderBy: { seq: "asc" } });
  return steps.map((step) => step.outcome ?? step.error ?? waitingFor(step)).join();
}

function build(fields = {}, time = Date.now()) {
  const attributes = {
    repo_full_name: repo.full_name,
    kind: "keyed",
    job: "disk",
    ok: false,
    parts: ["81%"],
    ...fields,
  };
  const timestamp = new Date(time).toISOString();
  return { id: randomUUID(), type: "ci.build", version: 1, publisher: "ci", timestamp, attributes };
}
const fire = (fields = {}, time?: number) => deliver(build(fields, time));
const resolve = (fields = {}, time?: number) => fire({ ...fields, ok: true }, time);
const states = () => repo.issues.map(({ state }) => state);
const hook = (event: string, payload: object) => deliver(eventsOf(fromGithub(event, payload))[0]);

const TABLES = "events activity_runs task_spawn_log tracker_writes issue_keys task_states searched_repos found_issues";

/** Gives a function that puts the ledger back to this moment, as a disk's snapshot would, and starts another worker. */
async function snapshot() {
  const copies = TABLES.split(" ").map((table) => [table, `${table}_${randomUUID().slice(0, 8)}`]);
  for (const [table, copy] of copies) await db.$executeRawUnsafe(`CREATE TABLE ${copy} AS TABLE ${table}`);
  return async () => {
    await db.$executeRawUnsafe(`TRUNCATE ${TABLES.replaceAll(" ", ", ")} CASCADE`);
    for (const [table, copy] of copies) await db.$executeRawUnsafe(`INSERT INTO ${table} TABLE ${copy}`);
    if (workerDb !== db) await workerDb.$disconnect();
    workerDb = createDatabase(String(stage.settings.DATABASE_URL));
  };
}
const loseEverything = await snapshot();

describe("order", () => {
  test("an order in 2072 does not silence later causes", async () => {
    const dated = (time: string) => fire({ kind: "dated", parts: [time] });
    expect(await dated("2072-01-01T00:00:00Z")).toBe("created");
    expect(await dated(new Date(Date.now() - HOUR).toISOString())).toBe("stale");
    expect(await resolve({ kind: "dated" })).toBe("resolved");
  });

  test("nor does a stored one", async () => {
    await fire();
    await db.issueKey.updateMany({ data: { last_order: Date.now() + DAY, last_scale: null } });
    expect(await resolve()).toBe("resolved");
  });

  test("a task that waits for approval is outdated by a later cause only, whatever its scale", async () => {
    const waiting = () => db.approvalTask.count({ where: { status: "pending" } });
    await fire({ kind: "asking" });
    await resolve({ kind: "asking" }, Date.now() - HOUR);
    expect(await waiting()).toBe(1);
    await resolve({ kind: "asking" });
    expect(await waiting()).toBe(0);
  });

  test("a renamed workflow file begins at run 1, while older runs stay stale", async () => {
    const start = Date.now() - DAY;
    const run = (run_number: number, path: string, conclusion: string, hour: number) =>
      hook("workflow_run", {
        action: "completed",
        workflow: { name: "build", path },
        workflow_run: {
          ...{
            id: 9000 + hour,
            name: "build",
            path,
            run_number,
            conclusion,
            event: "push",
            html_url: "https://x.example",
          },
          ...{ head_branch: "main", head_repository: { full_name: repo.full_name } },
          ...{ created_at: new Date(start + hour * HOUR), run_started_at: new Date(), updated_at: new Date() },
        },
        repository: { full_name: repo.full_name, private: false, default_branch: "main" },
      });
    expect(await run(412, "ci.yml", "success", 2)).toBe("nothing_open");
    expect(await run(411, "ci.yml", "failure", 1)).toBe("stale");
    expect(await run(1, "build.yml", "failure", 4)).toBe("created");
    expect(await run(413, "ci.yml", "success", 3)).toBe("stale");
    expect(await run(2, "build.yml", "success", 5)).toBe("resolved");
  });

  test("a backport replaces no newer release, also after the ledger was lost", async () => {
    const [app] = [github.addRepo("acme/app"), github.addRepo("acme/cli")];
    const release = async (tag_name: string) => {
      const repository = { id: 1, full_name: "acme/sdk", private: false };
      const release = { id: github.nextId(), tag_name, html_url: "https://x.example" };
      return (await hook("release", { action: "published", release, repository })).split(",")[0];
    };
    const outcomes = [await release("v3.0.0"), await release("v2.9.1"), await release("v3.0.0")];
    await loseEverything();
    outcomes.push(await release("v2.10.0"), await release("nightly"), await release("v3.0.1"));
    expect(outcomes).toEqual(["created", "stale", "repeated", "stale", "stale", "replaced"]);
    expect(app.issues.map(({ state }) => state)).toEqual(["closed", "open"]);
  });
});

describe("a reopened issue", () => {
  const comments = () => repo.issues[0].comments.map(({ body }) => body.split("\n\n<!--")[0]);

  test("shows the new text each time, and keeps what people added", async () => {
    await fire();
    repo.issues[0].body = `I am on it.\r\n\r\n${repo.issues[0].body}`;
    for (const level of ["97%", "99%", "99%"]) {
      await resolve();
      expect(await fire({ parts: [level] })).toBe("reopened");
      expect(repo.issues).toMatchObject([
        { title: `disk ${level}`, body: expect.stringMatching(`^I am on it.\n\nAt ${level}\n\n_Seen`) },
      ]);
    }
    expect(comments().filter((text) => text !== "Green again.")).toEqual([
      "This is back: disk 97%\n\nAt 97%",
      "This is back: disk 99%\n\nAt 99%",
    ]);
  });

  test("keeps a text that a person has rewritten, and has the new one in a comment", async () => {
    await fire();
    Object.assign(repo.issues[0], { title: "Mine", body: repo.issues[0].body?.replace("81%", "81% (logs)") });
    await resolve();
    await fire({ parts: ["97%"] });
    expect(repo.issues).toMatchObject([
      { state: "open", title: "Mine", body: expect.stringMatching(/^At 81% \(logs/) },
    ]);
    expect(comments().at(-1)).toBe("This is back: disk 97%\n\nAt 97%");
  });
});

const tasksClosed = async () =>
  (await db.outboxEvent.findMany())
    .map(({ envelope }: any) => `${envelope.attributes.repo_full_name}#${envelope.attributes.issue_number}`)
    .filter((name) => name.startsWith(repo.full_name));

function closeByHand(where: typeof repo, number: number) {
  const { title, body, author } = Object.assign(where.issues[number - 1], { state: "closed" });
  const issue = githubIssue({ number, title, body, user: { login: author }, updated_at: new Date() });
  return hook("issues", { action: "closed", issue, repository: { full_name: where.full_name, private: false } });
}

describe("with no word of what happened", () => {
  test("to a lost ledger, keys go on and no cause writes twice, also after a rename", async () => {
    const causes = [build({ kind: "plain" }), build({ kind: "greet" }), build({ kind: "weekly" })];
    causes.push(build({ kind: "weekly", parts: ["next"] }, Date.now() + 1));
    for (const cause of causes) await deliver(cause);
    for (const job of ["disk", "disk", "cpu"]) await fire({ job });
    await loseEverything();
    github.rename(repo.full_name, `${repo.full_name}-renamed`);
    proxy.reset();

    expect([await fire(), await resolve({ job: "cpu" })]).toEqual(["repeated", "resolved"]);
    for (const cause of causes) await deliver(cause);
    expect(states()).toEqual(["open", "closed", "open", "open", "closed"]);
    expect(proxy.requests.filter(isCreation)).toMatchObject([{ body: expect.stringContaining("Green again") }]);
    expect(repo.issues[3].body).toContain("Seen 3 times");
    await closeByHand(repo, 4);
    expect(await tasksClosed()).toContain(`${repo.full_name}#4`);
  });

  test("to a ledger that was put back, what was resolved, dismissed or made since stays so", async () => {
    for (const job of ["resolved", "dismissed"]) await fire({ kind: "quiet", job });
    const putBack = await snapshot();
    const repeat = build({ kind: "quiet", job: "resolved" });
    await deliver(repeat);
    await resolve({ kind: "quiet", job: "resolved" });
    repo.issues[1].state = "closed";
    await fire({ kind: "quiet", job: "made" });
    await putBack();

    expect(await deliver(repeat)).toBe("stale");
    const outcomes = [];
    for (const job of ["resolved", "dismissed", "made"]) outcomes.push(await fire({ kind: "quiet", job }));
    expect(outcomes).toEqual(["reopened", "ignored", "repeated"]);
  });

  test("a definition whose rename only the ledger knew finds its issues", async () => {
    const file = (id: string) => `${stage.root}/activity-definitions/${id}.md`;
    const sync = () => syncFiles(stage.store, stage.settings, { what: "everything" });
    const [text] = Object.values(buildDefinition("before", task));
    writeFileSync(file("before"), text);
    await sync();
    await fire({ kind: "before" });
    renameSync(file("before"), file("after"));
    expect((await sync()).renamed).toMatchObject([{ from: "before", to: "after" }]);
    const both = async () => [await fire({ kind: "before" }), await fire({ kind: "before", job: "cpu" })];
    expect(await both()).toEqual(["repeated", "created"]);

    await loseEverything();
    await db.$executeRaw`TRUNCATE activity_definitions, catalogue_entries CASCADE`;
    await db.$executeRaw`INSERT INTO catalogue_revisions (reason) VALUES ('lost')`;
    await sync();
    expect(await db.activityDefinition.findUnique({ where: { id: "after" } })).toMatchObject({ lineage: "after" });
    expect(await both()).toEqual(["repeated", "repeated"]);
  });

  test("a closing that is reported again gives the same task event", async () => {
    await fire({ kind: "plain" });
    const putBack = await snapshot();
    const { title, body } = repo.issues[0];
    const repository = { full_name: repo.full_name, private: false };
    const closed = { action: "closed", issue: githubIssue({ number: 1, title, body }), repository };
    await hook("issues", closed);
    await putBack();
    await hook("issues", closed);
    const [second, first] = await db.outboxEvent.findMany({ orderBy: { seq: "desc" }, take: 2 });
    expect(second.envelope).toMatchObject({ type: "task.closed", id: (first.envelope as any).id });
  });

  test("a cause from a slow clock resolves an issue that is younger than its time", async () => {
    await fire({}, Date.now() - 2 * HOUR);
    await loseEverything();
    expect(await resolve({}, Date.now() - HOUR)).toBe("resolved");
  });

  test("markers without the repository's number are found under former names, behind any number of pages", async () => {
    const old = repo.full_name;
    const markers = (lineage: string, key: string) =>
      [keyIdOf(lineage, "github", old, key), randomUUID().replaceAll("-", "")].map(markerOf).join("\n\n");
    github.addIssue(repo, { body: `See https://github.example/${old}/actions/runs/1\n\n${markers("keyed", "disk")}` });
    github.addIssue(repo, { body: markers("earlier", "cpu") });
    github.addIssue(repo, {
      body: `${markerOf(keyIdOf("keyed", "github", old, "disk"))}\n\nDuplicate of #1`,
      state: "closed",
    });
    github.addIssue(repo, { body: markers("keyed", "disk"), author: "somebody" });
    for (let count = 0; count < 400; count++) github.addIssue(repo, { state: "closed" });
    github.rename(old, `${old}-renamed`);

    // Each page takes two thirds of the time-out.
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    proxy.decide = ({ path }) => {
      if (path.endsWith("/issues")) vi.advanceTimersByTime(2000);
      return "pass";
    };
    expect(await deliver(build(), { timeoutMs: 3000 })).toBe("repeated");
    expect(await resolve({ job: "cpu" })).toBe("resolved");
    expect(states().slice(0, 2)).toEqual(["open", "closed"]);
  });

  test("nothing is made while the search fails, and a search that succeeded is not repeated", async () => {
    const isListing = ({ method, path }) => method === "GET" && path.endsWith("/issues");
    proxy.decide = (request) => (isListing(request) ? "fail" : "pass");
    expect(await fire({ kind: "plain" })).toContain("500");
    expect(repo.issues).toEqual([]);

    await loseEverything();
    await db.trackerState.deleteMany();
    proxy.reset();
    for (const kind of ["plain", "keyed", "plain"]) expect(await fire({ kind })).toBe("created");
    expect(proxy.requests.filter(isListing)).toHaveLength(1);
  });
});

describe("a transferred issue", () => {
  async function transferTo(name: string, reported: boolean) {
    const target = github.addRepo(name);
    github.addIssue(target, { author: "somebody" });
    const { transferred } = await github.transferIssue(repo, repo.issues[0], target);
    if (reported) await hook("issues", transferred);
    return target;
  }

  test.each([true, false])("takes its task and its key along (reported: %s)", async (reported) => {
    await fire();
    const target = await transferTo(`${repo.full_name}-ops`, reported);
    expect([await fire(), await resolve(), await fire()]).toEqual(["repeated", "resolved", "reopened"]);
    await closeByHand(target, 2);
    expect(await tasksClosed()).toEqual(Array(2).fill(`${target.full_name}#2`));
    expect([await fire(), await fire(), repo.issues.length]).toEqual(["created", "repeated", 2]);
  });

  test.each([true, false])("raises task.closed without a key too (reported: %s)", async (reported) => {
    await fire({ kind: "plain" });
    const target = await transferTo(`${repo.full_name}-ops`, reported);
    await closeByHand(target, 2);
    expect(await tasksClosed()).toEqual([`${target.full_name}#2`]);
  });

  test("is written to only if the policy allows its new repository", async () => {
    await fire();
    const target = await transferTo(`other/${randomUUID()}`, false);
    proxy.reset();
    const refused = expect.stringMatching(`^Refused: .*${target.full_name}`);
    expect([await fire(), await resolve()]).toEqual([refused, refused]);
    expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
    target.issues[1].state = "closed";
    expect(await fire()).toBe("created");
  });

  test("that we cannot read any more counts as gone, and the step says so", async () => {
    await fire();
    const target = await transferTo(`${repo.full_name}-ops`, true);
    target.hidden = true;
    expect(await fire()).toBe("created");
    const { warnings } = await db.ledgerStep.findFirstOrThrow({ orderBy: { seq: "desc" } });
    expect(warnings).toEqual([expect.stringContaining(`transferred to ${target.full_name}`)]);
  });

  test("gets no comment from a plain step either, where the policy forbids that", async () => {
    github.addIssue(repo, {});
    const target = await transferTo(`other/${randomUUID()}`, false);
    expect(await fire({ kind: "greet" })).toMatch(/^Refused/);
    expect(target.issues[1].comments).toEqual([]);
  });

  test("is named with its repository by the issue that replaces it", async () => {
    await fire({ kind: "weekly" });
    const target = await transferTo(`${repo.full_name}-ops`, false);
    expect(await fire({ kind: "weekly" })).toBe("replaced");
    expect([repo.issues[1].body, target.issues[1].state]).toEqual([
      expect.stringContaining(`Follows ${target.full_name}#2.`),
      "closed",
    ]);
  });
});

test("a task that has no key follows a rename of its repository", async () => {
  await fire({ kind: "plain" });
  github.rename(repo.full_name, `${repo.full_name}-renamed`);
  await closeByHand(repo, 1);
  expect(await tasksClosed()).toEqual([`${repo.full_name}#1`]);
});

test("a time in the future, from the tracker's clock, hides no later change of a task", async () => {
  await fire();
  await resolve();
  await fire();
  await db.taskState.updateMany({ data: { state_at: new Date(Date.now() + DAY) } });
  await closeByHand(repo, 1);
  expect(await tasksClosed()).toHaveLength(2);
});

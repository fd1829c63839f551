/** `while`, `on_repeat: refresh`, the `tasks` source and items that fail alone, on the fake GitHub. */

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { retry } from "../../../src/engine/control.ts";
import { pruneAll } from "../../../src/engine/upkeep/prune.ts";
import { rehearseManualRun, startManualRun } from "../../../src/operations/manual-runs.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { definitionFile } from "../../support/manual.ts";
import { createStage } from "../../support/stage.ts";

const github = await startFakeGitHub();
let list: object[] = [];
const server = createServer((_request, response) => response.end(JSON.stringify(list)));
await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
const host = `127.0.0.1:${server.address().port}`;

/** Each test has a list of its own, by its param. */
const head = {
  params: { of: { type: "string" } },
  context_sources: [{ name: "list", type: "http", url: `http://${host}/?of={{ params.of }}` }],
};
const plain = { repo: "{{ item.repo }}", title: "{{ item.name }}: {{ 10 / item.n }}", body: "{{ item.body }}" };
const task = { ...plain, key: "{{ item.name }}", while: "item.n != 100", on_repeat: "refresh" };
const each = (task: object) => ({ for_each: "context.list", task });
const report = (definition: string) => [
  { params: head.params, context_sources: [{ name: "tasks", type: "tasks", definition }] },
  { task: { repo: "{{ params.of }}", title: "Report", body: "{{ context.tasks.map(t, [t.key, t.state, t.title]) }}" } },
];
const stage = await createStage(
  {
    ...definitionFile("plain", head, each(plain)),
    ...definitionFile("follow", head, each(task)),
    ...definitionFile("asking", { ...head, governance: { approval: "always" } }, each(task)),
    ...definitionFile("watched", head, each(task)),
    ...definitionFile("report", ...report("watched")),
    "team/theirs.md": Object.values(definitionFile("theirs", ...report("watched")))[0],
    "policy.yaml": 'sources: { team: { read: ["acme/*"], write: ["acme/*"] } }',
  },
  { ...github.settings, HTTP_ALLOWED_HOSTS: host, ACTIVITY_DEFINITION_DIRS: "team" },
);
const { db, store } = stage;
let repo: ReturnType<typeof github.addRepo>;
let of: string;

afterAll(() => Promise.all([stage.remove(), github.close(), server.close()]));
beforeEach(() => {
  of = `acme/${randomUUID()}`;
  repo = github.addRepo(of);
});

const item = (name: string, n = 1, more = {}) => ({ repo: repo.full_name, name, n, body: "", ...more });
const states = () => Object.fromEntries(repo.issues.map(({ title, state }) => [title, state]));

/** Gives the run's id, and what each of its steps came to. */
async function run(definition: string, items: object[]) {
  list = items;
  const { id } = await startManualRun(store, { definition, params: { of }, caller: ADMIN });
  const { error } = await stage.pass(id);
  const steps = await db.ledgerStep.findMany({ where: { run_id: id }, orderBy: { seq: "asc" } });
  return { id, error, did: steps.map((step) => step.outcome ?? step.status).join() };
}
const follow = async (...items: object[]) => (await run("follow", items)).did;

test("a retry gives the corrected item its issue, and one that has changed no second", async () => {
  const { id, error, did } = await run("plain", [item("a"), item("b", 0)]);
  expect([did, error]).toEqual(["created", expect.stringMatching(/for the item .*division by zero/)]);
  list = [item("b", 5), item("a", 2)];
  await retry(db, id);
  expect(await stage.pass(id)).toMatchObject({ status: "completed" });
  expect(Object.keys(states())).toEqual(["a: 10", "b: 2"]);
});

describe("while", () => {
  test("closes what is fine or gone, also after pruning, and a dry run shows that", async () => {
    expect(await follow(item("a"), item("b"), item("c"), item("d", 100))).toBe("created,created,created");
    await pruneAll(db, new Date(Date.now() + 1000));
    list = [item("a"), item("b", 100), item("d", 100)];
    const dry = await rehearseManualRun(store, stage.settings, { definition: "follow", params: { of }, caller: ADMIN });
    expect(dry.resolves.map(({ key }) => key)).toEqual(["b", "c"]);
    expect(await follow(...list)).toBe("unchanged,resolved,resolved");
    expect(await follow(...list)).toBe("unchanged");
    await pruneAll(db, new Date(Date.now() + 1000));
    expect(await follow(item("c"))).toBe("reopened,resolved");
    expect(await follow()).toBe("resolved");
    expect(states()).toEqual({ "a: 10": "closed", "b: 10": "closed", "c: 10": "closed" });
  });

  test("does not take a renamed repository for one that has left", async () => {
    await follow(item("a"), item("b"));
    github.rename(of, `${of}-new`);
    const renamed = { repo: `${of}-new` };
    expect(await follow(item("a", 1, renamed), item("b", 100, renamed))).toBe("unchanged,resolved");
    expect(await follow()).toBe("resolved");
  });

  test("withdraws a task that still waits for approval", async () => {
    const first = await run("asking", [item("a")]);
    expect(first.did).toBe("waiting_for_approval");
    expect((await run("asking", [])).did).toBe("nothing_open");
    expect(await db.approvalTask.findMany({ where: { approval: { run_id: first.id } } })).toMatchObject([
      { status: "outdated" },
    ]);
    expect((await run("asking", [])).did).toBe("");
  });
});

describe("refresh", () => {
  const body = (text: string, n = 1) => follow(item("a", n, { body: text }));

  test("writes only what has changed, and keeps ticks and notes", async () => {
    await body("- [ ] one\n- [ ] two");
    const [issue] = repo.issues;
    const edited = `Mine\n\n${issue.body}`.replace("[ ] two", "[x] two ").replaceAll("\n", "\r\n");
    issue.body = edited;
    expect([await body("- [ ] one\n- [ ] two"), issue.body]).toEqual(["unchanged", edited]);
    expect(await body("- [ ] two\n- [ ] three", 2)).toBe("refreshed");
    await pruneAll(db, new Date(Date.now() + 1000));
    expect(await body("- [ ] two\n- [ ] four", 2)).toBe("refreshed");
    expect(issue).toMatchObject({
      title: "a: 5",
      body: expect.stringMatching(/^Mine\n\n- \[x\] two\n- \[ \] four\n\n<!--/),
      comments: [],
    });
  });

  test("leaves a rewritten text, and comments once for each change", async () => {
    await body("At 81%");
    const [issue] = repo.issues;
    issue.body = "It is the logs.";
    const outcomes = [await body("At 81%", 2), await body("At 97%", 2), await body("At 97%", 2)];
    expect(outcomes).toEqual(["refreshed", "commented", "unchanged"]);
    expect(issue).toMatchObject({
      title: "a: 5",
      body: "It is the logs.",
      comments: [{ body: expect.stringMatching(/^This has changed: a: 5\n\nAt 97%/) }],
    });
  });

  test("goes on with a text that was too long for the tracker", async () => {
    const long = "word ".repeat(14_000);
    expect([await body(`1 ${long}`), await body(`1 ${long}`), await body(`2 ${long}`)]).toEqual([
      "created",
      "unchanged",
      "refreshed",
    ]);
    expect(repo.issues[0].body).toMatch(/^2 word/);
  });
});

test("tasks shows what the policy lets a definition read, and keeps private ones out of public issues", async () => {
  const secret = github.addRepo(`vault/${randomUUID()}`, { private: true });
  const hidden = item("s", 1, { repo: secret.full_name });
  await run("watched", [item("a"), item("b"), hidden]);
  // No webhook tells of this.
  repo.issues[1].state = "closed";
  await run("watched", [item("a", 2), hidden]);

  expect((await run("theirs", [])).did).toBe("created");
  expect(repo.issues[2].body).toMatch(/^a, open, a: 5, b, closed, b: 10\n/);
  expect((await run("report", [])).error).toContain(`${secret.full_name}, which is private`);
  of = secret.full_name;
  await run("report", []);
  expect(secret.issues[1].body).toContain("s, open, s: 10");
});

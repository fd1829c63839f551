/** What an approval says that a task would do is what the task then does, and saying it changes nothing. */
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { decide } from "../../../src/console/decisions.ts";
import { gistOf, previewApproval } from "../../../src/operations/approval-preview.ts";
import { decideApproval } from "../../../src/operations/approvals.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { routeEvents } from "../../../src/routing/route.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { BUILD_FILES, buildDefinition } from "../../support/builds.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";
import { createStage } from "../../support/stage.ts";

const github = await startFakeGitHub();
const proxy = await startFaultProxy(github.url);
const head = "governance: { approval: always }";
const keyed = { title: "{{ event.job }}", body: "About {{ event.job }}", key: "key" };
const only = (action: string, input: object) => ({ head, rule: { task: undefined, steps: [{ action, with: input }] } });
const stage = await createStage(
  {
    ...BUILD_FILES,
    ...Object.assign(
      {},
      ...["update", "comment", "ignore", "replace", "refresh"].map((on_repeat) =>
        buildDefinition(on_repeat, { ...keyed, on_repeat }, { head }),
      ),
    ),
    ...buildDefinition("carry", { ...keyed, on_repeat: "replace", carry_over: true }, { head }),
    ...buildDefinition("rewrite", {}, only("issue.update", { number: 1, body: "New\nStays\nEnd" })),
    ...buildDefinition("twice", keyed, { head, rule: { for_each: "event.parts" } }),
    ...buildDefinition("plain", { title: "{{ event.job }}" }, { head }),
    ...buildDefinition("remark", {}, only("issue.comment", { number: 1, body: "Once", once: true })),
    ...buildDefinition("retitle", {}, only("issue.update", { number: 1, title: "{{ event.job }}" })),
    ...buildDefinition("close", {}, only("issue.close", { number: 1, comment: "Enough" })),
  },
  { ...github.settings, GITHUB_API_URL: proxy.url },
);
const { db, store, settings } = stage;
let repo: ReturnType<typeof github.addRepo>;

afterAll(() => Promise.all([stage.remove(), github.close(), proxy.close()]));
beforeEach(() => {
  proxy.reset();
  repo = github.addRepo(`acme/${randomUUID()}`);
});

/** Gives the run, which waits for approval. */
async function ask(kind: string, job: string, more = {}): Promise<string> {
  const attributes = { repo_full_name: repo.full_name, kind, job, ok: false, parts: [], ...more };
  const envelope = {
    id: randomUUID(),
    type: "ci.build",
    version: 1,
    publisher: "ci",
    timestamp: new Date().toISOString(),
    attributes,
  };
  const { runs } = await routeEvents(db, await store.catalogues.latest(), [{ envelope, chain: [] }]);
  await stage.pass(runs[0].run);
  return runs[0].run;
}

const effectOf = async (run: string, options = {}) =>
  (await previewApproval(store, settings, run, options)).tasks[0].steps[0].effect;
const writesSent = () => proxy.requests.filter(({ method }) => method !== "GET");
const ledger = () =>
  Promise.all([db.issueKey.findMany({ orderBy: { id: "asc" } }), db.ledgerStep.findMany({ orderBy: { id: "asc" } })]);

/** Previews and approves, holds the one to the other, and gives the outcome. */
async function approve(run: string) {
  const before = await ledger();
  proxy.reset();
  const effect = await effectOf(run);
  expect([writesSent(), await ledger()]).toEqual([[], before]);

  await decideApproval(store, ADMIN, run, { verdict: "approve" });
  await stage.pass(run);
  const step = await stage.stepOf(run);
  expect(effect.outcome).toBe(step.outcome ?? step.status);
  const sent = writesSent().map(({ body }) => JSON.parse(body));
  expect(sent).toHaveLength(effect.writes.length);
  for (const [index, { kind, fields }] of effect.writes.entries()) {
    const { title, body, state } = sent[index];
    expect([title, state]).toEqual([fields.title, { close: "closed", reopen: "open" }[kind]]);
    if (fields.body) expect(body.replace(/\s*<!--.*-->/g, "")).toBe(fields.body);
    else expect(body ?? "").toContain(fields.added_to_body ?? "");
  }
  return effect.outcome;
}

async function outcomesOf(...builds: [kind: string, job: string, more?: object][]) {
  const outcomes = [];
  for (const build of builds) outcomes.push(await approve(await ask(...build)));
  return outcomes;
}

test.each([
  ["update", "repeated"],
  ["comment", "commented"],
  ["ignore", "ignored"],
  ["replace", "replaced"],
])("on_repeat: %s", async (kind, outcome) => {
  expect(await outcomesOf([kind, "first"], [kind, "second"])).toEqual(["created", outcome]);
});

test("a refresh, a resolve and a reopening", async () => {
  const outcomes = await outcomesOf(
    ["refresh", "a"],
    ["refresh", "b"],
    ["refresh", "b"],
    ["refresh", "", { ok: true }],
    ["refresh", "c"],
  );
  expect(outcomes).toEqual(["created", "refreshed", "unchanged", "resolved", "reopened"]);
});

test("a task that a later one has overtaken, and a resolve whose issue a person has closed", async () => {
  const older = await ask("update", "older");
  await outcomesOf(["update", "newer"]);
  expect(await approve(older)).toBe("stale");
  const overtaken = await ask("update", "", { ok: true });
  await outcomesOf(["update", "again"]);
  expect(await approve(overtaken)).toBe("stale");
  const resolving = await ask("update", "", { ok: true });
  repo.issues[0].state = "closed";
  expect(await approve(resolving)).toBe("nothing_open");
});

test("steps that name an issue", async () => {
  const kinds = ["close", "plain", "remark", "remark", "retitle", "close", "close"];
  expect(await outcomesOf(...kinds.map((kind) => [kind, kind] as [string, string]))).toEqual(
    "failed created commented already_commented updated closed already_closed".split(" "),
  );
});

test("a key is followed through its repository's rename", async () => {
  await outcomesOf(["update", "before"]);
  const renamed = `${repo.full_name}-renamed`;
  github.rename(repo.full_name, renamed);
  expect(await outcomesOf(["update", "after", { repo_full_name: renamed }])).toEqual(["repeated"]);
});

test("the second task of one key is marked", async () => {
  const { tasks } = await previewApproval(store, settings, await ask("twice", "same", { parts: ["a", "b"] }));
  expect(tasks.map((task) => task.steps[0].effect.warnings)).toEqual([[], [expect.stringContaining("same key")]]);
});

test("a tracker that does not answer gives no guess, and a refresh asks it nothing new", async () => {
  await outcomesOf(["update", "first"]);
  const run = await ask("update", "second");
  await effectOf(run);
  proxy.reset();
  expect((await effectOf(run, { reuse: true })).outcome).toBe("repeated");
  expect(proxy.requests).toEqual([]);
  proxy.decide = () => "fail";
  expect(await effectOf(run)).toMatchObject({
    outcome: null,
    summary: expect.stringContaining("could not be read"),
    writes: [],
  });
});

test("only those who may approve get an existing issue's body, and have the tracker read afresh", async () => {
  const caller = { ...ADMIN, scopes: ["read"] };
  await outcomesOf(["carry", "first"]);
  repo.issues[0].body = `- [ ] Secret\nStays\nOld\n\n${repo.issues[0].body}`;
  const [rewriting, replacing] = [await ask("rewrite", ""), await ask("carry", "second")];
  for (const run of [rewriting, replacing]) {
    expect(JSON.stringify(await effectOf(run, { caller: ADMIN }))).toContain("Secret");
    proxy.reset();
    const effect = await effectOf(run, { caller });
    expect(JSON.stringify(effect)).not.toMatch(/Secret|Stays/);
    expect([effect.warnings, proxy.requests]).toEqual([[expect.stringContaining("scope approve")], []]);
  }
  expect((await effectOf(rewriting, { caller })).writes[0].fields).toEqual({ added_to_body: "New\nEnd" });
});

test("Approve says so when it could not check that the task still does what was shown", async () => {
  await outcomesOf(["update", "first"]);
  const id = await ask("update", "second");
  const [task] = (await previewApproval(store, settings, id)).tasks;
  proxy.decide = () => "fail";
  const visit = { store, settings, caller: ADMIN, id, fields: { "seen-1": gistOf(task) } };
  expect(await decide(visit, "approve")).toMatchObject({
    message: "Approved task 1.",
    warning: expect.stringContaining("not checked that task 1 still does what you were shown"),
  });
});

test("what the policy has forbidden since is shown as refused, and its issue is not read", async () => {
  await outcomesOf(["plain", "Secret"]);
  const run = await ask("retitle", "New title");
  const setPolicy = (text: string) => {
    writeFileSync(join(stage.root, "policy.yaml"), `sources:\n  ./activity-definitions: ${text}\n`);
    return syncFiles(store, settings, { what: "everything" });
  };
  await setPolicy('{ repos: ["other/*"] }');
  onTestFinished(async () => void (await setPolicy('{ repos: ["*/*"] }')));
  proxy.reset();
  expect(await effectOf(run)).toMatchObject({
    outcome: "failed",
    summary: expect.stringContaining("Refused"),
    issue: null,
  });
  expect(proxy.requests).toEqual([]);
  expect(await approve(run)).toBe("failed");
});

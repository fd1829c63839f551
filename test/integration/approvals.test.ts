import { userInfo } from "node:os";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { decideApproval, listApprovals, showApproval } from "../../src/operations/approvals.ts";
import { decideHeld } from "../../src/operations/held-steps.ts";
import { cancelRun } from "../../src/operations/run-control.ts";
import { createToken, revokeToken } from "../../src/operations/tokens.ts";
import { ADMIN, authenticate, recheckToken } from "../../src/store/tokens.ts";
import { BUILD_ENV, BUILD_FILES, type Build, buildDefinition, outcomesOf, sendBuild } from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { gitea } from "../support/gitea.ts";
import { commentsOn, freshRepo, issuesIn } from "../support/gitea-issues.ts";
import { API_TOKEN, createInstance, type Instance } from "../support/instance.ts";

let instance: Instance;
let org: string;
let repo: string;

const always = (more = "") => ({ head: `governance: { approval: always, ${more} }` });
const perPart = (title: string) =>
  buildDefinition("parts", { title }, { ...always(), rule: { for_each: "event.parts" } });
const withCleanup = {
  task: undefined,
  steps: [
    { id: "open", action: "issue.create", with: { title: "Main" } },
    { action: "issue.comment", with: { number: "{{ steps.open.output.number }}", body: "Then" } },
  ],
  always: [{ action: "issue.create", with: { title: "Cleanup" } }],
};

const notCountedFirst = {
  task: undefined,
  for_each: "event.parts",
  steps: [
    { action: "issue.update", with: { number: 1, title: "Updated" } },
    { action: "issue.comment", with: { number: 1, body: "{{ item }}" } },
  ],
};

beforeAll(async () => {
  org = await gitea().freshOrg();
  instance = await createInstance({
    env: { ...BUILD_ENV, GITEA_URL: gitea().url, GITEA_TOKEN: gitea().token },
    files: {
      ...BUILD_FILES,
      ...perPart("{{ item }}"),
      ...buildDefinition("keyed", { title: "Fails", key: "{{ event.job }}" }, always()),
      ...buildDefinition("guarded", { title: "Guarded" }, always("approvers: [Ana]")),
      ...buildDefinition("steps", {}, { ...always(), rule: withCleanup }),
      ...buildDefinition("brief", {}, { ...always("approval_expires: 1s"), rule: withCleanup }),
      ...buildDefinition("late", {}, { head: "governance: { max_tasks_per_run: 1 }", rule: notCountedFirst }),
      "activity-definitions/listener.md": markdown(
        "trigger: { type: event, event_type: approval.requested }\ngovernance: { approval: always }",
        fence(
          "rule",
          `id: tell
condition: event.definition_id in ["guarded", "listener"]
task: { repo: acme/ops, title: "{{ event.approval_id }}", assignees: "{{ event.approvers }}" }`,
        ),
      ),
    },
  });
  await instance.start();
});

beforeEach(async () => {
  repo = await freshRepo(org);
});

afterAll(() => instance.remove());

async function waiting(build: Build) {
  const eventId = await sendBuild(instance, { repo, ...build });
  const [{ id: run }] = await instance.runsOf(eventId);
  const listed = async () => (await listApprovals(instance.store, { run })).items;
  await expect.poll(listed).toHaveLength(1);
  return { ...(await listed())[0], ended: async () => (await instance.finishedRunsOf(eventId))[0] };
}

const decide = (id: string, verdict: "approve" | "reject", caller = ADMIN) =>
  decideApproval(instance.store, caller, id, { verdict });
const titles = async () => (await issuesIn(repo)).map((issue) => issue.title);

test("single tasks are decided once each, for the plan that was shown", async () => {
  const { id, tasks, ended } = await waiting({ kind: "parts", parts: ["a", "b", "c"] });
  instance.write(perPart("Changed {{ item }}"));
  await instance.json("sync-activity-definitions");
  expect((await instance.cli(["approvals", id])).stdout).toMatch(
    /2\. open: pending\n {3}issue.create in gitea.*title: b/s,
  );

  expect(await instance.json("reject", id, "--task", "2", "--reason", "Not needed")).toMatchObject({
    status: "pending",
    changed: [tasks[1].id],
  });
  await decide(tasks[2].id, "approve");
  await expect.poll(titles).toEqual(["c"]);
  const decided = await decide(id, "approve");
  expect(decided).toMatchObject({
    status: "approved",
    changed: [tasks[0].id],
    tasks: [
      { status: "approved", decided_by: "admin", decided_at: expect.any(String) },
      { status: "rejected", decided_by: userInfo().username, reason: "Not needed" },
      { status: "approved" },
    ],
  });
  expect([(await ended()).status, await titles()]).toEqual(["completed", ["c", "a"]]);

  expect(await decide(id, "approve")).toMatchObject({ changed: [], decided_at: decided.decided_at });
  expect(await instance.cli(["approve", tasks[1].id])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("rejected by"),
  });
  await expect(decideApproval(instance.store, ADMIN, id, { verdict: "reject", tasks: ["4"] })).rejects.toThrow(
    "no task 4",
  );

  // Cleaning up is the operator's own act.
  await instance.json("tasks", "close", "--definition", "parts", "--since", "1h");
  await expect.poll(async () => (await issuesIn(repo)).map((issue) => issue.state)).toEqual(["closed", "closed"]);
});

test("of two opposite decisions at once, one counts", async () => {
  const { id, ended } = await waiting({ kind: "parts", parts: ["a"] });
  const [yes, no] = await Promise.allSettled([decide(id, "approve"), decide(id, "reject")]);
  expect([yes.status, no.status].sort()).toEqual(["fulfilled", "rejected"]);
  await ended();
  expect(await titles()).toHaveLength(yes.status === "fulfilled" ? 1 : 0);
});

test("a rule's steps and its cleanup are one task", async () => {
  const rejected = await waiting({ kind: "steps" });
  expect(rejected.tasks).toMatchObject([{ steps: [{ deferred: false }, { deferred: true }, { phase: "always" }] }]);
  await decide(rejected.id, "reject");
  expect([(await rejected.ended()).status, await titles()]).toEqual(["cancelled", []]);

  const approved = await waiting({ kind: "steps" });
  await decide(approved.run_id, "approve");
  await approved.ended();
  expect([await titles(), await commentsOn(repo, 1)]).toEqual([["Main", "Cleanup"], ["Then"]]);
});

test("what nobody decides expires whole, and a cancelled run waits for nobody", async () => {
  const brief = await waiting({ kind: "brief" });
  expect((await brief.ended()).steps.map((step) => step.status)).toEqual(["expired", "expired", "expired"]);
  await expect(decide(brief.id, "approve")).rejects.toThrow("Nothing has changed. Task 1 was already expired.");

  const cancelled = await waiting({ kind: "steps" });
  await cancelRun(instance.store, cancelled.run_id);
  await cancelled.ended();
  await expect(decide(cancelled.id, "approve")).rejects.toThrow("Task 1 was already cancelled.");
  expect(await titles()).toEqual([]);
});

test("a keyed task that was resolved meanwhile is not opened, and closing an issue needs approval", async () => {
  const stale = await waiting({ kind: "keyed" });
  expect(await outcomesOf(instance, { kind: "keyed", repo, ok: true })).toEqual(["nothing_open"]);
  expect(await decide(stale.id, "approve")).toMatchObject({ status: "outdated", changed: [] });
  await stale.ended();
  expect(await titles()).toEqual([]);

  const fresh = await waiting({ kind: "keyed" });
  const earlier = new Date(Date.now() - 3_600_000).toISOString();
  await outcomesOf(instance, { kind: "keyed", repo, ok: true, at: earlier });
  await decide(fresh.id, "approve");
  await fresh.ended();
  const closing = await waiting({ kind: "keyed", ok: true });
  expect(await issuesIn(repo)).toMatchObject([{ state: "open", comments: 0 }]);
  await decide(closing.id, "approve");
  await closing.ended();
  expect(await issuesIn(repo)).toMatchObject([{ state: "closed", comments: 1 }]);
});

test("only an approver's token decides, and the listener that is told cannot loop", async () => {
  const { id, ended } = await waiting({ kind: "guarded" });
  const make = (name: string, ...scopes: string[]) => createToken(instance.store, ADMIN, { name, scopes });
  const [ben, reader] = [await make("ben", "admin"), await make("ana", "read")];
  const refusal = async (args: string[], env = {}) => {
    const { code, stderr } = await instance.cli(["approve", id, ...args], env);
    return `${code} ${stderr}`;
  };
  expect(await refusal([])).toMatch(/^1 .*is not among the approvers/);
  expect(await refusal(["--token", ben.token])).toMatch(/^1 .*ben is not among the approvers/);
  expect(await refusal(["--token", reader.token])).toMatch(/^1 .*does not have the scope approve/);
  await instance.json("tokens", "revoke", "ana");
  expect(await refusal([], { ACTIVITY_API_TOKEN: reader.token })).toMatch(/^1 .*unknown or revoked/);

  const ana = await instance.json("tokens", "create", "ana", "--scopes", "read,approve");
  expect((await instance.cli(["approve", id], { ACTIVITY_API_TOKEN: ana.token })).code).toBe(0);
  expect(await showApproval(instance.store, id)).toMatchObject({ status: "approved", decided_by: "ana" });
  await ended();
  expect(await titles()).toEqual(["Guarded"]);

  const told = async () => (await listApprovals(instance.store, { definition: "listener" })).items;
  await expect.poll(told).toMatchObject([{ tasks: [{ title: id, steps: [{ input: { assignees: ["Ana"] } }] }] }]);
  const [own] = await told();
  expect(await instance.db.outboxEvent.count()).toBe(0);
  expect(await instance.db.event.count({ where: { id: `approval-${own.id}` } })).toBe(0);
});

test("tokens are stored hashed, and end when revoked", async () => {
  const { store } = instance;
  const variables = { ACTIVITY_API_TOKEN: API_TOKEN };
  const { id, token } = await createToken(store, ADMIN, { name: "ci", scopes: ["publish"] });
  const caller = { name: "ci", scopes: ["publish" as const], tokenId: id };
  expect([await authenticate(store, variables, token), await recheckToken(store, id)]).toEqual([caller, caller]);
  expect(await authenticate(store, variables, API_TOKEN)).toEqual(ADMIN);
  expect([await authenticate(store, variables, "wrong"), await authenticate(store, {}, "")]).toEqual([null, null]);
  expect(Object.values(await store.db.apiToken.findUniqueOrThrow({ where: { id } })).join()).not.toContain(token);

  const create = (name: string, scopes: string[], by = ADMIN) => createToken(store, by, { name, scopes });
  await expect(create("CI", ["read"])).rejects.toThrow("already");
  await expect(create("Admin", ["read"])).rejects.toThrow("Choose another");
  await expect(create("a b", ["read"])).rejects.toThrow("A token's name");
  await expect(create("x", ["write"])).rejects.toThrow("must be one of");
  await expect(create("x", ["admin"], caller)).rejects.toThrow("does not have the scope admin");

  await revokeToken(store, ADMIN, "CI");
  expect(await authenticate(store, { ACTIVITY_API_TOKEN: token }, token)).toBeNull();
  expect(await recheckToken(store, id)).toBeNull();
});

test("a comment is capped wherever it stands, and waits for an approval that the policy has asked for since", async () => {
  await gitea().api("POST", `/repos/${repo}/issues`, { title: "Old" });
  const eventId = await sendBuild(instance, { repo, kind: "late", parts: ["a", "b"] });
  const [{ id: run }] = await instance.runsOf(eventId);
  const comments = () => instance.db.ledgerStep.findMany({ where: { run_id: run, action: "issue.comment" } });
  const statuses = async () => (await comments()).map((step) => step.status).sort();
  await expect.poll(statuses).toEqual(["done", "held"]);

  instance.write({ "policy.yaml": "sources:\n  ./activity-definitions: { approval: always }\n" });
  await instance.cli(["sync-activity-definitions"]);
  await decideHeld(instance.store, run, "release");
  await expect.poll(statuses).toEqual(["done", "waiting_for_approval"]);
  expect(await commentsOn(repo, 1)).toHaveLength(1);

  await decide(run, "approve");
  expect((await instance.finishedRunsOf(eventId))[0].status).toBe("completed");
  expect(await commentsOn(repo, 1)).toHaveLength(2);
});

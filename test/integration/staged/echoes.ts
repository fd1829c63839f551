/** Changes to issues and pull requests on a real Gitea, and what the echoes of our writes start. */
import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { contextReader } from "../../../src/worker/context/reader.ts";
import { startReceiver } from "../../support/actions.ts";
import { builtInTypes } from "../../support/deliveries.ts";
import { gitea } from "../../support/gitea.ts";
import { freshRepo } from "../../support/gitea-issues.ts";
import { definitionFile } from "../../support/manual.ts";
import { giteaReader, routeWebhooks } from "../../support/routing.ts";
import { uniqueName } from "../../support/servers.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const { url, user, token, api, freshOrg, addOrgHook } = gitea();
const [receiver, org] = await Promise.all([startReceiver(), freshOrg()]);
const other = uniqueName("user");
await api("POST", "/admin/users", { username: other, password: "a long password", email: `${other}@example.com` });
const hook = await addOrgHook(org, receiver.url, "secret", ["issues", "pull_request"]);

const params = { repo: { type: "string" }, who: { type: "array", items: { type: "string" }, default: [] } };
const write = { repo: "{{ params.repo }}", assignees: ["{{ params.who }}"] };
const first = { repo: write.repo, number: 1 };
const on = (event_type: string[], echoes = true) => ({ trigger: { type: "event", event_type, echoes } });
const CHANGES = ["gitea.issue.opened", "gitea.issue.assigned", "gitea.issue.unassigned"];
const note = { condition: 'event.issue_title == "T"', task: { title: "Seen" } };
const stage = await createStage(
  {
    ...definitionFile("open", { params }, { task: { ...write, title: "T" } }),
    ...definitionFile("assign", { params }, { steps: [{ action: "issue.update", with: { ...write, number: 1 } }] }),
    ...definitionFile(
      "change",
      { params: { repo: params.repo } },
      {
        steps: [
          { action: "issue.update", with: { ...first, title: "WIP: Ours", body: "Ours\r\n", add_labels: ["p/high"] } },
          { action: "issue.comment", with: { ...first, body: "Ours" } },
          { action: "pull_request.request_review", with: { ...first, reviewers: [other] } },
          { action: "issue.update", with: { ...first, labels: [], state: "closed" } },
        ],
      },
    ),
    ...definitionFile("watch", on(CHANGES), note),
    ...definitionFile("people-only", on(CHANGES, false), note),
    ...definitionFile(
      "tell",
      { params: { repo: params.repo }, context_sources: [{ name: "a", type: "issue", repo: write.repo, number: 1 }] },
      { task: { repo: `${org}/inner`, title: "Secret {{ context.a.title }}" } },
    ),
    ...definitionFile("pass-on", on(["gitea.issue.opened"]), {
      condition: 'event.issue_title.startsWith("Secret")',
      task: { repo: `${org}/inner`, title: "{{ event.issue_title }}" },
    }),
  },
  { GITEA_URL: url, GITEA_TOKEN: token },
);
const { db } = stage;
afterAll(async () => {
  await api("DELETE", `/orgs/${org}/hooks/${hook.id}`);
  await Promise.all([stage.remove(), receiver.close()]);
});

async function run(definition: string, given: object) {
  const id = await queueRun(stage, definition, given);
  await expect.poll(() => stage.pass(id)).toMatchObject(COMPLETED);
}

/** Routes the next deliveries, and gives the runs that each has started. */
async function route(count: number, order = (envelopes) => envelopes) {
  await expect.poll(() => receiver.requests.length).toBe(count);
  const envelopes = receiver.requests
    .splice(0)
    .flatMap(
      ({ headers, body }) =>
        (normaliseDelivery({ source: "gitea", headers, body }, builtInTypes) as any).envelopes ?? [],
    );
  const routed = await routeWebhooks(stage, giteaReader(url, token), order(envelopes));
  const runs = await db.activityRun.findMany({ where: { id: { in: routed.runs.map((one) => one.run) } } });
  return { echoes: routed.echoes, runs };
}

async function started(count: number, order?) {
  const { runs } = await route(count, order);
  return runs
    .map(({ chain, definition_id, summary }) => `${[...chain, definition_id].join(" > ")} ${summary.split(" ")[0]}`)
    .sort();
}

test("each of our assignments is an echo, in any order, and the same change by a person is not", async () => {
  const repo = await freshRepo(org);
  await api("PUT", `/repos/${repo}/collaborators/${other}`, { permission: "write" });
  const longestFirst = (all) => all.toSorted((a, b) => b.attributes.assignees.length - a.attributes.assignees.length);

  await run("open", { repo, who: [user, other, "nobody-here"] });
  expect(await started(3, longestFirst)).toEqual([
    "open > watch gitea.issue.assigned",
    "open > watch gitea.issue.assigned",
    "open > watch gitea.issue.opened",
  ]);
  await run("assign", { repo, who: [] });
  expect(await started(2, (all) => longestFirst(all).reverse())).toEqual(
    Array(2).fill("assign > watch gitea.issue.unassigned"),
  );

  // Under the service's own account.
  await api("PATCH", `/repos/${repo}/issues/1`, { assignees: [user] });
  expect(await started(1)).toEqual(["people-only gitea.issue.assigned", "watch gitea.issue.assigned"]);

  await run("assign", { repo, who: [other] });
  expect(await started(2)).toEqual(["assign > watch gitea.issue.assigned", "assign > watch gitea.issue.unassigned"]);
});

test("a run on an echo keeps the writer's private reads, and its own write does not start it again", async () => {
  const vault = (await api("POST", `/orgs/${org}/repos`, { name: "vault", private: true })).full_name;
  await api("POST", `/orgs/${org}/repos`, { name: "inner", private: true });
  await api("POST", `/repos/${vault}/issues`, { title: "plans" });
  await route(1);

  await run("tell", { repo: vault });
  const { runs } = await route(1);
  expect(runs).toMatchObject([
    { definition_id: "pass-on", chain: ["tell"], private_reads: [expect.stringContaining(vault)] },
  ]);
  expect(await stage.pass(runs[0].id)).toMatchObject(COMPLETED);
  expect(await route(1)).toEqual({ echoes: 1, runs: [] });

  // The migration gives the same to the echoes that an earlier release has stored.
  const origins = async () =>
    (await db.event.findMany({ orderBy: { seq: "asc" } })).map(({ chain, private_reads }) => [
      chain,
      new Set(private_reads.map((read) => JSON.parse(read))),
    ]);
  const routed = await origins();
  await db.event.updateMany({ data: { chain: [], private_reads: [] } });
  const migration = readFileSync("prisma/migrations/0032_echoes.sql", "utf8");
  await db.$executeRawUnsafe(migration.slice(migration.indexOf("UPDATE events")));
  expect(await origins()).toEqual(routed);
});

test("the source `issue` reads a pull request too, and names one that is missing", async () => {
  const repo = (await api("POST", `/orgs/${org}/repos`, { name: "code", auto_init: true, default_branch: "main" }))
    .full_name;
  await api("POST", `/repos/${repo}/contents/a`, { content: btoa("a"), new_branch: "fix" });
  await api("POST", `/repos/${repo}/pulls`, { title: "Fix", head: "fix", base: "main", assignees: [user] });
  const read = (number: string) =>
    contextReader(stage.settings).fetchContext({ name: "a", type: "issue", tracker: null, repo, number });
  expect(await read("1")).toMatchObject({ number: 1, title: "Fix", state: "open", author: user, assignees: [user] });
  await expect(read("2")).rejects.toThrow(`${repo} has no issue or pull request #2`);
  await expect(read("../1")).rejects.toThrow("is not an issue's number");
});

test("each of our changes to a pull request is an echo, and the same change by a person is not", async () => {
  const repo = `${org}/code`;
  const pull = `/repos/${repo}/issues/1`;
  await api("PUT", `/repos/${repo}/collaborators/${other}`, { permission: "write" });
  for (const name of ["p/low", "p/high"])
    await api("POST", `/repos/${repo}/labels`, { name, color: "ff0000", exclusive: true });
  await api("POST", `${pull}/labels`, { labels: ["p/low"] });
  await route(3);

  async function events(deliveries: number) {
    const { seq } = await db.event.findFirstOrThrow({ orderBy: { seq: "desc" } });
    await route(deliveries);
    const rows = await db.event.findMany({ where: { seq: { gt: seq } } });
    const verb = (type: string) => type.split(".")[2];
    return rows.map(({ type, echo_of }) => `${verb(type)} by ${echo_of ? "us" : "a person"}`).sort();
  }
  const verbs = "closed commented converted_to_draft edited edited labeled review_requested unlabeled unlabeled";
  await run("change", { repo });
  expect(await events(7)).toEqual(verbs.split(" ").map((verb) => `${verb} by us`));

  // Under the service's own account.
  await api("PATCH", pull, { title: "Fix", body: "", state: "open" });
  await api("POST", `${pull}/labels`, { labels: ["p/low"] });
  await api("DELETE", `/repos/${repo}/pulls/1/requested_reviewers`, { reviewers: [other] });
  expect((await events(5)).filter((line) => line.endsWith("us"))).toEqual([]);
  await api("PATCH", pull, { title: "WIP: Ours", body: "Ours" });
  await api("POST", `${pull}/labels`, { labels: ["p/high"] });
  await api("POST", `${pull}/comments`, { body: "Ours" });
  await api("POST", `/repos/${repo}/pulls/1/requested_reviewers`, { reviewers: [other] });
  await api("PUT", `${pull}/labels`, { labels: [] });
  await api("PATCH", pull, { state: "closed" });
  expect(await events(7)).toEqual(verbs.split(" ").map((verb) => `${verb} by a person`));
});

/** The examples for a whole organisation, on a real Gitea. Only their periods and names are changed. */
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { rehearseManualRun } from "../../src/operations/manual-runs.ts";
import { ADMIN } from "../../src/store/tokens.ts";
import { gitea } from "../support/gitea.ts";
import { commentsOn, issuesIn } from "../support/gitea-issues.ts";
import { addFile, addTeam, askedOn, freshUser, openPull } from "../support/gitea-pulls.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";
import { runByHand } from "../support/manual.ts";

const { api, freshOrg, addOrgHook, url, token } = gitea();
const [org, ana, author, reader] = await Promise.all([freshOrg(), freshUser(), freshUser(), freshUser()]);
const [open, closed, ops] = ["open", "closed", "ops"].map((name) => `${org}/${name}`);

function example(name: string, changes: Record<string, string> = {}) {
  let text = readFileSync(`examples/${name}.md`, "utf8").replace(/```test.*/s, "");
  for (const [from, to] of Object.entries(changes)) text = text.replaceAll(from, to);
  return { [`activity-definitions/${name}.md`]: text };
}

let instance: Instance;
let hook: { id: number };

beforeAll(async () => {
  const files = {
    ...example("review-nudge", { "for: 2 working days": "for: 2s" }),
    ...example("migration-checklist", { "[ana]": `[${ana}]` }),
    ...example("label-command"),
    ...example("weekly-digest", { acme: org }),
    "activity-definitions/leak.md": readFileSync("examples/weekly-digest.md", "utf8")
      .replace(/```test.*/s, "")
      .replace("repo: acme/ops", "repo: acme/open")
      .replaceAll("acme", org),
  };
  async function fillOrganisation() {
    const code = { auto_init: true, default_branch: "main" };
    await api("POST", `/orgs/${org}/repos`, { name: "open", ...code });
    await api("POST", `/orgs/${org}/repos`, { name: "closed", private: true, ...code });
    await api("POST", `/orgs/${org}/repos`, { name: "ops", private: true });
    await addTeam(org, "developers", "write", [ana, author]);
    await api("POST", `/repos/${open}/issues`, { title: `Ask @${reader} about #1` });
    await api("POST", `/repos/${closed}/issues`, { title: "Secret" });
  }
  instance = await createInstance({ files, env: { GITEA_URL: url, GITEA_TOKEN: token } });
  await Promise.all([instance.start(), fillOrganisation()]);
  hook = await addOrgHook(org, `${instance.url}/webhooks/gitea`, SECRET, ["issue_comment", "pull_request"]);
});

afterAll(async () => {
  await api("DELETE", `/orgs/${org}/hooks/${hook.id}`);
  await instance.remove();
});

const labelsOn = async (repo: string, number: number) =>
  (await api("GET", `/repos/${repo}/issues/${number}/labels`)).map(({ name }) => name).sort();
const commentsWith = async (words: string, repo: string, number: number) =>
  (await commentsOn(repo, number)).filter((text) => text.includes(words));

/** Waits until a definition's runs for this many events of a repository are over, and expects that none has failed. */
async function handled(definition_id: string, repo: string, count: number, expect) {
  async function statuses() {
    const events = await instance.db.event.findMany({
      where: { attributes: { path: ["repo_full_name"], equals: repo } },
    });
    const event_seqs = { hasSome: events.map(({ seq }) => seq) };
    const runs = await instance.db.activityRun.findMany({
      where: { definition_id, event_seqs, finished_at: { not: null } },
    });
    return runs.map(({ status }) => status);
  }
  await expect.poll(statuses).toHaveLength(count);
  expect(await statuses()).toEqual(Array(count).fill("completed"));
}

test.concurrent("a migration that a later push brings gets a label, a checklist and a reviewer, once", async ({
  expect,
}) => {
  const { number, head } = await openPull(closed, author, "notes.md", "WIP: Orders");
  await handled("migration-checklist", closed, 1, expect);
  expect(await labelsOn(closed, number)).toEqual([]);

  for (const [index, path] of ["migrations/1.sql", "migrations/2.sql"].entries()) {
    await addFile(closed, path, { branch: head });
    await handled("migration-checklist", closed, 2 + index, expect);
    expect([await labelsOn(closed, number), await askedOn(closed, number)]).toEqual([["database"], [ana]]);
    expect(await commentsWith("- [ ] It can be undone", closed, number)).toHaveLength(1);
  }

  // As a draft it has had no nudge. Now its wait begins.
  expect(await commentsWith("has waited", closed, number)).toEqual([]);
  await api("PATCH", `/repos/${closed}/pulls/${number}?sudo=${author}`, { title: "Orders" });
  await expect
    .poll(() => commentsWith("has waited", closed, number))
    .toEqual([expect.stringContaining(`review. @${ana}`)]);
});

test.concurrent("a pull request that has had a review gets no nudge", async ({ expect }) => {
  // It is reviewed as a draft, so that a slow machine does not make the reviewer late.
  const { number } = await openPull(open, author, "migrations/1.sql", "WIP: Index");
  await expect.poll(() => askedOn(open, number)).toEqual([ana]);
  await api("POST", `/repos/${open}/pulls/${number}/reviews?sudo=${ana}`, { event: "APPROVED" });
  await api("PATCH", `/repos/${open}/pulls/${number}?sudo=${author}`, { title: "Index" });
  await handled("review-nudge", open, 2, expect);
  expect(await commentsOn(open, number)).toEqual([expect.stringContaining("This changes the database")]);
});

test.concurrent("a command works only with write access, and the digest lists what it has labelled", async ({
  expect,
}) => {
  const say = (repo: string, who: string, body: string) =>
    api("POST", `/repos/${repo}/issues/1/comments?sudo=${who}`, { body });
  await say(open, reader, "/add-label urgent");
  await say(closed, ana, "/add-label bug, needs design\r\nSeen twice.");
  await Promise.all([open, closed].map((repo) => handled("label-command", repo, 1, expect)));
  expect([await labelsOn(open, 1), await labelsOn(closed, 1)]).toEqual([[], ["bug", "needs design"]]);
  expect(await commentsOn(open, 1)).toContain(`@${reader}, only people with write access can use \`/add-label\`.`);

  const refusalsOf = async (definition: string) =>
    (
      await rehearseManualRun(instance.store, loadSettings({ ...instance.variables }, instance.root), {
        definition,
        caller: ADMIN,
      })
    ).refusals;
  expect(await refusalsOf("weekly-digest")).toEqual([]);
  expect(await refusalsOf("leak")).toMatchObject([{ reason: expect.stringContaining(closed), unless_private: null }]);

  for (const _week of [1, 2]) expect(await runByHand(instance, "weekly-digest")).toMatchObject({ status: "completed" });
  const digests = await issuesIn(ops);
  expect(digests.map(({ state }) => state)).toEqual(["closed", "open"]);
  expect(digests[1].body.split("\n").slice(0, 6)).toEqual([
    "### No label (1)",
    `- ${open}#1 Ask @\u200b${reader} about #\u200b1`,
    "### bug (1)",
    `- ${closed}#1 Secret`,
    "### needs design (1)",
    `- ${closed}#1 Secret`,
  ]);
  const referencesFor = async (who: string) =>
    ((await api("GET", `/repos/${open}/issues/1/timeline?sudo=${who}`)) ?? []).filter(
      ({ type }) => type === "issue_ref",
    );
  // The reference is live, and shows only to those who may read the digest.
  expect([(await referencesFor(ana)).length, await referencesFor(reader)]).toEqual([2, []]);
});

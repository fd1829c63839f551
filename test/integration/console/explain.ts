import { afterAll, expect, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { sendBuild } from "../../support/builds.ts";
import {
  addToProject,
  follow,
  instance,
  newPage,
  open,
  press,
  signIn,
  textOf,
  titleOf,
} from "../../support/console.ts";
import { fromGithub, githubIssue } from "../../support/deliveries.ts";
import { startFakeRest } from "../../support/fake-rest.ts";
import { gitea } from "../../support/gitea.ts";
import { freshRepo } from "../../support/gitea-issues.ts";
import { definitionFile, onEvents } from "../../support/manual.ts";

const rest = await startFakeRest({ minimal: true });
afterAll(rest.close);

const OWNER = `${"platform-".repeat(6)}team@example-co.com`;
const task = { title: "Look", repo: "acme/ops" };
const onBuild = onEvents("ci.build");
const onIssue = onEvents("github.issue.opened", "gitea.issue.opened");
addToProject(
  {
    ...definitionFile(
      "deploys",
      { ...onIssue, owner: OWNER },
      { condition: 'event.issue_title == "Deploy failed"', task: { ...task, tracker: "null" } },
    ),
    ...definitionFile("stepless", onBuild, {
      condition: 'event.kind == "stepless"',
      steps: [{ id: "report", action: "issue.create", condition: 'event.job == "deploy"', with: task }],
    }),
    ...definitionFile("to-rest", onBuild, { condition: 'event.kind == "to-rest"', task: { ...task, tracker: "rest" } }),
  },
  { ...rest.settings, ISSUE_SINK: "null,gitea,rest" },
);

function issueDelivery(repo: string, number: number, title: string, action = "opened") {
  const repository = { name: repo, full_name: repo, owner: { login: "acme" }, private: false, default_branch: "main" };
  const issue = githubIssue({ number, title, html_url: `https://github.example/${repo}/issues/${number}` });
  return fromGithub("issues", { action, issue, repository });
}

async function sendIssue(...about: Parameters<typeof issueDelivery>): Promise<string> {
  const { event_id } = (await instance.send(issueDelivery(...about))).body;
  await instance.finishedRunsOf(event_id);
  return event_id;
}

const explanationOf = (id: string) => open(`explain?${new URLSearchParams({ q: id })}`);
const rowOf = (page, definition: string) => page.getByRole("row", { name: new RegExp(`^${definition} `) }).innerText();

test("values are shown exactly as they are, in the console and by the command", async () => {
  const titles = ["Deploy  failed", "`Deploy` `failed`"];
  for (const title of titles) await sendIssue("acme/exact", 1, title);
  const said = titles.map((title) => `event.issue_title == "Deploy failed" is false: event.issue_title is "${title}"`);
  const shown = await textOf(await explanationOf("acme/exact#1"));
  const { stdout } = await instance.cli(["explain", "https://github.example/acme/exact/issues/1"]);
  for (const text of said)
    expect([shown, stdout]).toEqual([expect.stringContaining(text), expect.stringContaining(text)]);
  expect((await instance.cli(["events", "--repo", "acme/exact", "--number", "1"])).stdout).toContain(
    "#1 Deploy  failed",
  );
});

test("a step's false condition is named, and so is a REST issue that has no URL", async () => {
  const stepless = await sendBuild(instance, { kind: "stepless", job: "lint" });
  const toRest = await sendBuild(instance, { kind: "to-rest" });
  await Promise.all([stepless, toRest].map(instance.finishedRunsOf));
  expect(await rowOf(await explanationOf(stepless), "stepless")).toMatch(
    /Not matched\s+no step applies: report: event\.job == "deploy" is false: event\.job is "lint"/,
  );
  expect(await rowOf(await explanationOf(toRest), "to-rest")).toContain("It opened acme/ops#1.");
});

test("events show their subject and outcome, and are filtered by repository and number", async () => {
  await sendIssue("acme/listed", 1, "Deploy failed");
  await sendIssue("acme/listed", 2, "A wish");
  await sendIssue("acme/listed", 3, "A question");
  await sendIssue("acme/listed", 2, "A wish", "edited");
  await sendIssue("acme/unlisted", 2, "Elsewhere");
  const page = await open("events");
  const rows = () => page.locator("tbody tr").allInnerTexts();
  await follow(page, "acme/listed");
  expect(await rows()).toEqual(
    [
      /#2 A wish.*No trigger/s,
      /#3 A question.*Not matched/s,
      /#2 A wish.*Not matched/s,
      /#1 Deploy failed.*Created.*deploys/s,
    ].map((row) => expect.stringMatching(row)),
  );
  await page.getByLabel("Number").fill("2");
  await page.getByLabel("Type").selectOption("github.issue.opened");
  await press(page, "Filter");
  expect(await rows()).toEqual([expect.stringContaining("#2 A wish")]);
});

test("a wrong secret is not buried by harmless refusals, and is found by the issue that it claims", async () => {
  const { headers, body } = issueDelivery("acme/refused", 5, "Call this number");
  const signed = { ...headers, "x-hub-signature-256": `sha256=${"0".repeat(64)}` };
  expect((await fetch(`${instance.url}/webhooks/github`, { method: "POST", headers: signed, body })).status).toBe(401);
  const stored = (repo: string) => instance.db.refusedDelivery.count({ where: { repo } });
  await expect.poll(() => stored("acme/refused")).toBe(1);
  for (let sent = 0; sent < 60; sent++) await instance.send(issueDelivery("acme/pinned", 6, "T", "pinned"));
  await expect.poll(() => stored("acme/pinned")).toBe(60);

  const page = await open("refused");
  const top = await page.locator("section", { hasText: "Worth a look" }).innerText();
  expect(top).toContain("WEBHOOK_SECRET_GITHUB is not the sender's secret");
  expect(top).not.toContain("pinned");
  await page.getByLabel("Status").selectOption("401");
  await press(page, "Filter");
  expect(await textOf(page)).toContain("acme/refused#5");
  expect(await textOf(page)).not.toContain("pinned");

  const explained = await textOf(await explanationOf("https://github.example/acme/refused/issues/5"));
  expect(explained).toContain("Unverified: it claims to be about acme/refused#5.");
  expect(explained).not.toContain("Call this number");
});

test("56 deleted definitions do not fill an event's page", async () => {
  const files = Object.assign(
    {},
    ...Array.from({ length: 56 }, (_, index) => definitionFile(`zz-gone-${index}`, index % 2 ? onIssue : {}, { task })),
  );
  const settings = loadSettings(instance.variables, instance.root);
  for (const changes of [files, Object.fromEntries(Object.keys(files).map((name) => [name, null]))]) {
    instance.write(changes);
    await syncFiles(instance.store, settings, { what: "everything", prune: true });
  }
  const page = await explanationOf(await sendIssue("acme/tidy", 1, "Hello"));
  expect(await rowOf(page, "deploys")).toContain("Not matched");
  expect(await textOf(page)).toContain("28 deleted before it arrived");
  expect(await page.content()).not.toContain("zz-gone");
});

test("an issue of the real Gitea that we never wrote to is found by a comment's URL", async () => {
  const { api, freshOrg, addOrgHook } = gitea();
  const org = await freshOrg();
  const repo = await freshRepo(org);
  const hook = await addOrgHook(org, `${instance.url}/webhooks/gitea`, instance.variables.WEBHOOK_SECRET_GITEA, [
    "issues",
  ]);
  const { html_url } = await api("POST", `/repos/${repo}/issues`, { title: "Deploy passed" });
  await expect.poll(() => instance.db.event.count({ where: { repo, type: "gitea.issue.opened" } })).toBe(1);
  await api("DELETE", `/orgs/${org}/hooks/${hook.id}`);

  const page = await open("events");
  await page.getByRole("searchbox").fill(`${html_url}#comment-3`);
  await press(page, "Explain");
  expect(await rowOf(page, "deploys")).toContain('event.issue_title is "Deploy passed"');

  await page.getByRole("searchbox").fill("deploys");
  await press(page, "Explain");
  expect(await titleOf(page)).toBe("deploys");
});

test.each([1100, 360])("an owner of 73 characters leaves the columns readable at a width of %i", async (width) => {
  expect(OWNER).toHaveLength(73);
  const page = await signIn(
    await newPage({ viewport: { width, height: 700 } }),
    `${instance.url}/definitions?owner=${OWNER}`,
  );
  expect(await page.locator("tbody").innerText()).toContain(OWNER);
  for (const column of ["Definition", "Trigger", "Owner"]) {
    expect((await page.locator(`td[data-label=${column}] > div`).boundingBox()).width, column).toBeGreaterThan(120);
  }
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
});

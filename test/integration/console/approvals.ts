import type { Page } from "playwright-core";
import { beforeAll, expect, test } from "vitest";
import { decideApproval, listApprovals, showApproval } from "../../../src/operations/approvals.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { type Build, buildDefinition, sendBuild } from "../../support/builds.ts";
import {
  addToProject,
  instance,
  MARKUP,
  newPage,
  open,
  press,
  refresh,
  signIn,
  stepsOf,
  textOf,
  tokenWith,
} from "../../support/console.ts";
import { gitea } from "../../support/gitea.ts";
import { commentsOn, freshRepo, issuesIn } from "../../support/gitea-issues.ts";
import { API_TOKEN } from "../../support/instance.ts";

const head = "governance: { approval: always }";
const keyed = { tracker: "gitea", key: "build", title: "{{ event.job }}", body: "{{ event.parts[0] }}" };
const perPart = { rule: { for_each: "event.parts" }, head };

addToProject({
  ...buildDefinition("asks-repeat", keyed, { head }),
  ...buildDefinition(
    "asks-replace",
    { ...keyed, on_repeat: "replace", carry_over: true, body: "- [ ] {{ event.parts[0] }}" },
    { head },
  ),
  ...buildDefinition("asks-each", { title: "{{ item }}" }, perPart),
  ...buildDefinition(
    "asks-some",
    { title: "Only some" },
    { head: "governance: { approval: always, approvers: [Chosen] }" },
  ),
});

let repo: string;
beforeAll(async () => {
  repo = await freshRepo(await gitea().freshOrg());
});

async function waiting(build: Build) {
  const eventId = await sendBuild(instance, { repo, ...build });
  const [{ id: run }] = await instance.runsOf(eventId);
  const listed = async () => (await listApprovals(instance.store, { run })).items;
  await expect.poll(listed).toHaveLength(1);
  const [{ id }] = await listed();
  const decide = (verdict, ...tasks: string[]) =>
    decideApproval(instance.store, { ...ADMIN, name: "colleague" }, id, {
      verdict,
      tasks: tasks[0] ? tasks : undefined,
    });
  const decisions = async () =>
    (await showApproval(instance.store, id)).tasks.map(({ status, reason }) => [status, reason]);
  return { id, eventId, path: `approvals/${id}`, decide, decisions, ended: () => instance.finishedRunsOf(eventId) };
}

/** Has the key's issue opened, and gives it. */
async function opened(build: Build) {
  const { decide, ended } = await waiting(build);
  await decide("approve");
  await ended();
  return (await issuesIn(repo)).at(-1);
}

const task = (page: Page, number: number) => page.locator(`#task-${number}`);
const noticeOf = async (page: Page) => [
  await page.getByRole("status").innerText(),
  await page.locator(".notice.good").count(),
];

test("a task whose key has an open issue says what happens to that issue, and is not approved once that has changed", async () => {
  const issue = await opened({ kind: "asks-repeat", job: `First ${MARKUP}`, parts: ["First body"] });
  const { id, path, ended, decisions } = await waiting({
    kind: "asks-repeat",
    job: "Second title",
    parts: ["Second body"],
  });
  const page = await open(path);
  const said = `Opens no issue, since ${repo}#${issue.number} is already open`;
  expect(await textOf(page)).toContain(said);
  expect(await textOf(page)).toContain("Seen 2 times");
  expect(await task(page, 1).innerText()).not.toMatch(/Second (title|body)/);
  expect(await page.getByRole("link", { name: `${repo}#${issue.number}` }).getAttribute("href")).toBe(issue.html_url);
  expect(await page.locator("main :is(img, script)").count()).toBe(0);

  const { stdout } = await instance.cli(["approvals", id]);
  expect(stdout).toContain(said);
  expect(stdout).not.toContain("Second body");
  const reply = await fetch(`${instance.url}/api/${path}`, { headers: { authorization: `Bearer ${API_TOKEN}` } });
  expect(((await reply.json()) as any).tasks[0].steps[0]).toMatchObject({
    input: { title: "Second title" },
    effect: { outcome: "repeated", issue: { number: issue.number }, writes: [{ kind: "edit" }] },
  });

  await gitea().api("PATCH", `/repos/${repo}/issues/${issue.number}`, { state: "closed" });
  await press(page, "Approve");
  expect(await noticeOf(page)).toEqual([
    expect.stringContaining("Nothing has changed. Task 1 would now do something else"),
    0,
  ]);
  expect(await decisions()).toEqual([["pending", null]]);
  expect(await task(page, 1).innerText()).toMatch(/Opens a new issue[\s\S]*Second title[\s\S]*Second body/);
  await press(page, "Approve");
  await ended();
  expect((await issuesIn(repo)).at(-1)).toMatchObject({ number: issue.number + 1, title: "Second title" });
  expect(await commentsOn(repo, issue.number)).toEqual([]);
});

test("a task that replaces an issue shows both writes as Gitea then has them, with cuts and invisible characters", async () => {
  const old = await opened({ kind: "asks-replace", job: "Week 1", parts: ["Left over"] });
  const { path, ended } = await waiting({ kind: "asks-replace", job: "long ".repeat(80), parts: ["pay\u202e now"] });
  const page = await open(path);
  const text = await textOf(page);
  expect(text).toContain(`Replaces ${repo}#${old.number}: opens a new issue, and closes that one`);
  expect(text).toMatch(/The title had 399 characters, and was cut/);
  expect(text).toContain("invisible characters in body: U+202E");
  const [title, body] = await task(page, 1).locator(".padded > dl dd").allInnerTexts();
  expect(body).toContain("Left over");

  await press(page, "Approve");
  expect(await noticeOf(page)).toEqual(["Approved task 1.", 1]);
  await ended();
  const [closed, made] = (await issuesIn(repo)).slice(-2);
  expect(closed).toMatchObject({ number: old.number, state: "closed" });
  expect([title, body]).toEqual([made.title, made.body.replace(/\s*<!--.*-->/g, "").replace("\u202e", "⟨U+202E⟩")]);
});

test("Reject all after a colleague has approved says that nothing changed, or what did not", async () => {
  const whole = await waiting({ kind: "asks-each", parts: ["a", "b"] });
  const page = await open(whole.path);
  await page.getByLabel("Reason").last().fill("Too late");
  await whole.decide("approve");
  await press(page, "Reject all");
  expect(await noticeOf(page)).toEqual(["Nothing has changed. 2 tasks were already approved by colleague.", 0]);
  expect(await page.getByLabel("Your reason was not recorded").inputValue()).toBe("Too late");
  await expect.poll(() => stepsOf(whole.eventId)).toEqual(["done", "done"]);

  const part = await waiting({ kind: "asks-each", parts: ["a", "b", "c"] });
  await page.goto(`${instance.url}/${part.path}`);
  await part.decide("approve", "2");
  await press(page, "Reject all");
  expect(await noticeOf(page)).toEqual([
    "Rejected 2 tasks. The rest has not changed. Task 2 was already approved by colleague.",
    0,
  ]);
});

test("Approve and Reject are offered exactly when they would work, for this person", async () => {
  const { id, path } = await waiting({ kind: "asks-some" });
  const buttonsOf = (page: Page) => page.locator("main").getByRole("button").allInnerTexts();
  for (const [token, why] of [
    [API_TOKEN, "admin is not among the approvers of asks-some: Chosen"],
    [await tokenWith("onlooker", "read"), "needs a token with the scope approve"],
  ]) {
    const page = await open(path, token);
    expect(await buttonsOf(page)).toEqual([]);
    expect(await textOf(page)).toContain(why);
  }
  const page = await open(path, await tokenWith("chosen", "read", "approve"));
  expect(await buttonsOf(page)).toEqual(["Reject", "Approve"]);

  // No worker is told, so the approval is still stored as pending.
  const { expires_at } = await instance.db.approval.findUniqueOrThrow({ where: { id } });
  await instance.db.approval.update({ where: { id }, data: { expires_at: new Date(0) } });
  await page.reload();
  expect(await buttonsOf(page)).toEqual([]);
  await instance.db.approval.update({ where: { id }, data: { expires_at } });
  await page.reload();
  await press(page, "Reject");
  expect([await noticeOf(page), await buttonsOf(page)]).toEqual([["Rejected task 1.", 1], []]);
});

test("reasons typed on other tasks survive rejecting one, without script", async () => {
  const { path, decisions } = await waiting({ kind: "asks-each", parts: ["a", "b", "c"] });
  const page = await signIn(await newPage({ javaScriptEnabled: false }), `${instance.url}/${path}`);
  const second = `\nTwo lines\n</textarea>${MARKUP}`;
  await task(page, 1).getByLabel("Reason").fill("Not needed");
  await task(page, 2).getByLabel("Reason").fill(second);
  await press(page, "Reject", task(page, 1));
  expect(await task(page, 1).innerText()).toMatch(/Rejected by admin .*: Not needed$/);
  expect(await task(page, 2).getByLabel("Reason").inputValue()).toBe(second);

  await page.getByLabel("Reason").last().fill("The others too");
  await press(page, "Reject all");
  expect(await decisions()).toEqual(["Not needed", second, "The others too"].map((reason) => ["rejected", reason]));
});

test("a refresh keeps what is being typed, also when its task is decided, and a double click looks like success", async () => {
  const { path, decide, decisions } = await waiting({ kind: "asks-each", parts: ["a", "b", "c"] });
  const page = await open(path);
  await task(page, 1).getByLabel("Reason").fill("Overtaken");
  await task(page, 2).getByLabel("Reason").fill("Half a sntence");
  for (const _ of "ntence") await page.keyboard.press("ArrowLeft");
  await decide("reject", "1");
  await refresh(page);
  await expect.poll(() => task(page, 1).innerText()).toContain("Rejected by colleague");
  expect(await page.locator(".banner pre").innerText()).toBe("Overtaken");
  await page.keyboard.type("e");

  // The first answer is kept from the browser, which therefore still shows the form at the second click.
  await page.route(
    "**/commands/approve",
    async (route) => {
      await route.fetch({ maxRedirects: 0 });
      await route.fulfill({ status: 204 });
    },
    { times: 1 },
  );
  await Promise.all([
    page.waitForResponse("**/commands/approve"),
    task(page, 2).getByRole("button", { name: "Approve" }).click(),
  ]);
  await press(page, "Approve", task(page, 2));
  expect(await noticeOf(page)).toEqual(["Approved task 2.", 1]);
  expect(await decisions()).toEqual([
    ["rejected", null],
    ["approved", "Half a sentence"],
    ["pending", null],
  ]);
  await decide("reject");
});

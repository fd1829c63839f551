/** Buttons, their notices and dialogs, the states that are shown, and a run's timeline. */
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { decideApproval } from "../../../src/operations/approvals.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { cancelRun } from "../../../src/operations/run-control.ts";
import { cancelScheduled } from "../../../src/operations/schedules.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { type Build, buildDefinition, sendBuild } from "../../support/builds.ts";
import {
  addToProject,
  follow,
  instance,
  MARKUP,
  open,
  post,
  press,
  statusOf,
  stepsOf,
  textOf,
  titleOf,
  tokenWith,
} from "../../support/console.ts";
import { fence, markdown } from "../../support/definitions.ts";
import { gitea } from "../../support/gitea.ts";
import { freshRepo, issuesIn } from "../../support/gitea-issues.ts";
import { API_TOKEN } from "../../support/instance.ts";

const each = { for_each: "event.parts" };
const CAPPED = "governance: { max_tasks_per_run: 1 }";
/** The part `refused` goes to the repository in `job`, which the tests archive. */
const inGitea = {
  tracker: "gitea",
  repo: '{{ item == "refused" ? event.job : event.repo_full_name }}',
  title: "Part {{ item }}",
};
const create = (id: string, repo: string, tracker = "gitea") => ({
  id,
  action: "issue.create",
  with: { tracker, repo, title: id },
});
const runGate = (id: string) => ({ id, action: "definition.run", with: { id: "control-gate" } });
const file = (id: string, frontmatter: string, rule: object = { task: { repo: "acme/ops", title: id } }) => ({
  [`activity-definitions/${id}.md`]: markdown(frontmatter, fence("rule", JSON.stringify({ id: "only", ...rule }))),
});
const onBuild = (id: string, rule: object) =>
  file(id, "trigger: { type: event, event_type: ci.build }", { condition: `event.kind == "${id}"`, ...rule });

addToProject({
  ...buildDefinition("control-capped", inGitea, { rule: each, head: CAPPED }),
  ...buildDefinition("control-asked", inGitea, { rule: each, head: "governance: { approval: always }" }),
  ...buildDefinition("control-held", { title: "Held {{ item }}" }, { rule: each, head: CAPPED }),
  ...onBuild("control-manual", {
    rollback: "manual",
    steps: [create("first", "{{ event.repo_full_name }}"), create("second", "{{ event.job }}")],
  }),
  ...onBuild("control-cleanup", {
    steps: [create("first", "acme/ops", "null"), runGate("second")],
    always: [runGate("last")],
  }),
  ...onBuild("control-late", { wait: { for: "1s" }, task: { title: "Late" } }),
  ...file("control-gate", "trigger: { type: manual }\ngovernance: { approval: always }"),
  ...file("control-idle", "trigger: { type: manual }"),
  ...file("control-stopped", "trigger: { type: manual }\nstatus: paused"),
  ...file("control-once", "trigger: { type: scheduled, at: 2099-01-01T09:00:00Z }"),
});

const archive = (repo: string, archived: boolean) => gitea().api("PATCH", `/repos/${repo}`, { archived });

/** A repository that takes issues, and in `job` one that refuses them. */
async function repositories() {
  const org = await gitea().freshOrg();
  const [repo, job] = [await freshRepo(org), await freshRepo(org)];
  await archive(job, true);
  return { repo, job };
}

async function api(path: string, token = API_TOKEN): Promise<any> {
  return (await fetch(`${instance.url}/api/${path}`, { headers: { authorization: `Bearer ${token}` } })).json();
}

/** Sends a build, and waits until its run is in that state. */
async function runIn(state: string, build: Build) {
  const event = await sendBuild(instance, build);
  const { id } = (await instance.runsOf(event)).find((run) => run.definition_id === build.kind);
  await reaches(id, state);
  return { id, event, path: `runs/${encodeURIComponent(id)}` };
}

const runOf = (id: string, token?: string) => api(`runs/${encodeURIComponent(id)}`, token);
const reaches = (id: string, state: string) => expect.poll(async () => (await runOf(id)).state).toBe(state);

const buttonsOf = (page: Page) => page.locator(".heading button:enabled:visible").allInnerTexts();
const badgeOf = (page: Page) => page.locator(".heading .badge").innerText();
const entriesOf = async (page: Page) =>
  (await page.locator(".timeline > li").allInnerTexts()).map((text) => text.replace(/\s+/g, " "));

async function expectNotice(page: Page, tone: "good" | "waiting", text: string | RegExp) {
  expect(await page.locator(".notice").allInnerTexts()).toEqual([expect.stringMatching(text)]);
  expect(await page.locator(".notice").getAttribute("class")).toContain(tone);
}

async function confirm(page: Page, label: string) {
  await page.getByRole("button", { name: `${label}…` }).click();
  await press(page, label, page.getByRole("dialog"));
}

test("a task that Gitea refused beside held ones is retried and they are released, all shown on the timeline", async () => {
  const job = await freshRepo(await gitea().freshOrg());
  await archive(job, true);
  const parts = ["refused", "b", "c"];
  const { id, event, path } = await runIn("held", { kind: "control-capped", repo: job, job, parts });
  const page = await open(path);
  expect(await stepsOf(event)).toEqual(["failed", "held", "held"]);
  expect(await buttonsOf(page)).toEqual(["Retry", "Pause", "Cancel run…"]);
  expect(await page.locator(".callout.bad").innerText()).toContain("archived");
  const reader = await tokenWith("control-reader", "read");
  expect((await runOf(id, reader)).controls).toMatchObject({
    retry: { status: "forbidden", reason: expect.stringContaining("scope run") },
    rollback: { status: "impossible" },
  });
  expect(await buttonsOf(await open(path, reader))).toEqual([]);

  await archive(job, false);
  await press(page, "Retry");
  await expectNotice(page, "good", "1 failed step will be tried again");
  await expect.poll(async () => (await stepsOf(event))[0]).toBe("done");
  await page.reload();
  expect(await buttonsOf(page)).not.toContain("Retry");
  await press(page, "Release 2 held tasks");
  await expectNotice(page, "good", "Released 2 held tasks.");
  await reaches(id, "completed");
  const [retried, ...others] = await issuesIn(job);
  expect([retried, ...others].map(({ title }) => title)).toEqual(["Part refused", "Part b", "Part c"]);

  await page.reload();
  expect(await buttonsOf(page)).toEqual([]);
  const entries = await entriesOf(page);
  const order = [/Event ci\.build/, /Queued/, /Rules evaluated/, /Failed, until a retry.*archived.* [\d.]+m?s$/];
  order.push(/Retried by admin/, /Part refused.* Done/, /Released by admin/, /Part c.* Done/, /ended Completed/);
  const places = order.map((pattern) => entries.findIndex((entry) => pattern.test(entry)));
  expect(places, entries.join("\n")).toEqual(places.filter((place) => place >= 0).sort((a, b) => a - b));
  expect(await page.locator(".timeline a", { hasText: "Part refused" }).getAttribute("href")).toBe(retried.html_url);

  const { timeline, steps } = await runOf(id);
  const hold = timeline.find((entry) => entry.title === "Held by a cap");
  expect(Date.parse(hold.at) + hold.duration_ms).toBe(Date.parse(steps[2].decision.at));
  expect(Date.parse(steps[2].started_at)).toBeGreaterThanOrEqual(Date.parse(steps[2].decision.at));
});

test("a manual rollback offers Retry, undoes an issue in Gitea, and cannot be kept once it has begun", async () => {
  const { repo, job } = await repositories();
  const { id, path } = await runIn("waiting_for_decision", { kind: "control-manual", repo, job });
  const [page, late] = [await open(path), await open(path)];
  expect(await buttonsOf(page)).toEqual(["Retry", "Pause", "Roll back…", "Keep what was done", "Cancel run…"]);

  // The pause keeps the rollback under way for as long as the test needs.
  await press(page, "Pause");
  expect(await badgeOf(page)).toBe("Paused");
  await confirm(page, "Roll back");
  await expectNotice(page, "waiting", /1 finished step will be undone\. .* is paused/);
  expect(await buttonsOf(page)).toEqual(["Resume", "Cancel run…"]);
  await press(late, "Keep what was done");
  await expectNotice(late, "waiting", "Nothing has changed. The run is being rolled back already");

  await press(page, "Resume");
  await reaches(id, "rolled_back");
  expect(await issuesIn(repo)).toMatchObject([{ title: "first", state: "closed" }]);
});

test("Retry finishes a run that waits for a decision on its rollback, and redoes nothing", async () => {
  const { repo, job } = await repositories();
  const { id, path } = await runIn("waiting_for_decision", { kind: "control-manual", repo, job });
  const page = await open(path);
  await archive(job, false);
  await press(page, "Retry");
  await expectNotice(page, "good", "1 failed step will be tried again");
  await reaches(id, "completed");
  expect([await issuesIn(repo), await issuesIn(job)]).toMatchObject([
    [{ title: "first", state: "open" }],
    [{ title: "second" }],
  ]);
});

test("Retry redoes an approved task while another still waits for approval", async () => {
  const { repo, job } = await repositories();
  const build = { kind: "control-asked", repo, job, parts: ["refused", "later"] };
  const { id, event, path } = await runIn("waiting_for_approval", build);
  await decideApproval(instance.store, ADMIN, id, { verdict: "approve", tasks: ["1"] });
  await expect.poll(() => stepsOf(event)).toEqual(["failed", "waiting_for_approval"]);
  const page = await open(path);
  await archive(job, false);
  await press(page, "Retry");
  await expectNotice(page, "good", "1 failed step will be tried again");
  await expect.poll(() => stepsOf(event)).toEqual(["done", "waiting_for_approval"]);
  expect([await issuesIn(job), await issuesIn(repo)]).toMatchObject([[{ title: "Part refused" }], []]);
  await decideApproval(instance.store, ADMIN, id, { verdict: "approve" });
  await reaches(id, "completed");
});

test("a run with an open approval offers Retry and links to who decided, and nothing is rolled back that cannot be", async () => {
  const { repo, job } = await repositories();
  const parts = ["refused", "fine", "unwanted"];
  const { id, event, path } = await runIn("waiting_for_approval", { kind: "control-asked", repo, job, parts });
  await decideApproval(instance.store, ADMIN, id, { verdict: "approve", tasks: ["1", "2"] });
  await expect.poll(() => stepsOf(event)).toEqual(["failed", "done", "waiting_for_approval"]);
  const page = await open(path);
  expect(await buttonsOf(page)).toContain("Retry");

  await decideApproval(instance.store, { ...ADMIN, name: "ana" }, id, {
    verdict: "reject",
    tasks: ["3"],
    reason: MARKUP,
  });
  await reaches(id, "failed");
  await page.reload();
  expect(await buttonsOf(page)).toEqual(["Retry"]);
  expect(await entriesOf(page)).toContainEqual(expect.stringContaining(`Part unwanted Rejected by ana ${MARKUP}`));
  await post(page, "commands/roll-back", { id });
  await page.reload();
  await expectNotice(page, "waiting", "Nothing has changed. There is nothing to undo");
  expect(await badgeOf(page)).toBe("Failed");

  await follow(page, "Rejected by ana");
  expect(page.url()).toMatch(/\/approvals\/\w+#task-3$/);
  expect(await textOf(page)).toContain(MARKUP);
});

test("a notice is shown once, and neither an address nor the Back button makes one", async () => {
  const page = await open("definitions/control-idle?done=pause&notice=Paused");
  expect(await page.locator(".notice").count()).toBe(0);
  await press(page, "Pause");
  await expectNotice(page, "good", "control-idle is paused");
  await press(page, "Resume");
  await expectNotice(page, "good", "control-idle is active");
  await follow(page, "Actions");
  for (const move of [() => page.goBack(), () => page.goBack(), () => page.reload()]) {
    await move();
    expect(await page.locator(".notice").count()).toBe(0);
  }

  await page.goto(`${instance.url}/definitions/control-idle`);
  await setPaused(instance.store, "control-idle", "ana");
  await press(page, "Pause");
  await expectNotice(page, "waiting", "Nothing has changed. control-idle is paused already, by ana");
  await setPaused(instance.store, "control-idle", null);
});

test("the page after a double click has the notice, even if the first click's page is served in between", async () => {
  const page = await open("definitions/control-idle");
  const cookie = (await page.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
  for (const _ of [1, 2]) await post(page, "commands/pause", { id: "control-idle", press: "twice" });
  // The browser sent this request before the second click, and has given it up.
  expect(await (await fetch(page.url(), { headers: { cookie } })).text()).toContain("control-idle is paused");
  await page.reload();
  await expectNotice(page, "good", "control-idle is paused");
  await page.reload();
  expect(await page.locator(".notice").count()).toBe(0);
  await setPaused(instance.store, "control-idle", null);
});

test("resuming a definition that its file pauses says that it stays paused", async () => {
  await setPaused(instance.store, "control-stopped", "ana");
  const page = await open("definitions/control-stopped");
  await press(page, "Resume");
  await expectNotice(
    page,
    "waiting",
    "The pause by ana is lifted. control-stopped is still paused because of its file",
  );
  expect(await statusOf("control-stopped")).toBe("paused");
  expect(await buttonsOf(page)).not.toContain("Resume");
});

test("the Discard dialog names its tasks and covers the page, and buttons for all act only on what was shown", async () => {
  const held = (...parts: string[]) => runIn("held", { kind: "control-held", parts: ["free", ...parts] });
  const first = await held(MARKUP, "two");
  const page = await open("definitions/control-held");
  const release = page.getByRole("button", { name: "Release all" });
  await release.scrollIntoViewIfNeeded();
  const beneath = await release.boundingBox();
  await page.getByRole("button", { name: "Discard all…" }).click();
  const dialog = page.getByRole("dialog");
  expect(await dialog.getByRole("listitem").allInnerTexts()).toEqual([
    expect.stringContaining('Held "><img src=x'),
    expect.stringContaining("Held two"),
  ]);
  await page.mouse.click(beneath.x + beneath.width - 4, beneath.y + beneath.height / 2);
  await dialog.waitFor({ state: "hidden" });

  const second = await held("three");
  await confirm(page, "Discard all");
  await expectNotice(page, "waiting", "Discarded 2 held tasks. 1 more is still held.");
  expect(await stepsOf(first.event)).toEqual(["done", "discarded", "discarded"]);

  const third = await held("four");
  await press(page, "Release all");
  await expectNotice(page, "waiting", "Released 1 held task. 1 more is still held.");
  await reaches(second.id, "completed");
  expect(await stepsOf(third.event)).toEqual(["done", "held"]);

  // The reply to the first click is lost to the browser, as when the second click overtakes it.
  await page.route("**/commands/release", async (route) => {
    const [, response] = await Promise.all([1, 2].map(() => route.fetch({ maxRedirects: 0 })));
    await route.fulfill({ response });
  });
  await press(page, "Release all");
  await expectNotice(page, "good", /^Released 1 held task\.$/);
  expect(await instance.db.runDecision.count({ where: { run_id: third.id } })).toBe(1);
  await reaches(third.id, "completed");
});

test("Retry of a parked message from its explanation looks like success, also after a double click", async () => {
  const attributes = { repo_full_name: "acme/app", kind: "none", job: "parked", ok: true, parts: [] };
  const payload = JSON.stringify({ id: "control-parked-event", type: "ci.build", attributes });
  await instance.db.parkedMessage.create({ data: { id: "control-parked", reason: "Its type was unknown.", payload } });
  const page = await open("explain?q=control-parked");
  await page.getByRole("button", { name: "Retry" }).dblclick();
  await page.locator(".notice").waitFor();
  await expectNotice(page, "good", "control-parked is with the router again");
  expect(await titleOf(page)).toBe("Parked messages");
  await expect.poll(() => instance.db.event.count({ where: { id: "control-parked-event" } })).toBe(1);
});

test("a run whose tasks were all rejected, and a cancelled one-off, say so everywhere", async () => {
  const { id } = await runIn("waiting_for_approval", { kind: "control-asked", parts: ["a", "b", "c"] });
  await decideApproval(instance.store, ADMIN, id, { verdict: "reject" });
  await reaches(id, "rejected");
  expect(await runOf(id)).toMatchObject({ progress: { done: 0, total: 3 }, step_counts: { rejected: 3 } });
  const page = await open("runs?definition=control-asked&status=cancelled");
  expect(await page.locator("tbody tr").innerText()).toMatch(/Rejected\s+3 rejected/);
  expect((await instance.cli(["runs", id])).stdout).toMatch(/: rejected\n[\s\S]*3 tasks: rejected \(by admin\)/);

  await cancelScheduled(instance.store, "control-once");
  await page.goto(`${instance.url}/definitions/control-once`);
  expect(await badgeOf(page)).toBe("Cancelled");
  expect(await textOf(page)).toContain("the one-off was cancelled");
  expect(await page.locator("section", { hasText: "Next occurrences" }).innerText()).not.toContain("2099");
  expect((await instance.cli(["definitions", "--limit", "1000"])).stdout).toMatch(/control-once +cancelled/);
});

test("a cancelled run that is still open says so, and only a button of its own stops its cleanup", async () => {
  const { id, event, path } = await runIn("waiting", { kind: "control-cleanup" });
  const page = await open(path);
  await cancelRun(instance.store, id, { by: "ana" });
  await confirm(page, "Cancel run");
  await expectNotice(page, "waiting", "Nothing has changed. The run is being cancelled already");
  expect(await badgeOf(page)).toBe("Cancelling");
  const waitsForChild = { step_id: "last", run_id: id, status: "pending", wait_kind: "run" };
  await expect.poll(() => instance.db.ledgerStep.count({ where: waitsForChild })).toBe(1);
  await page.reload();
  await confirm(page, "Stop the cleanup");
  await expectNotice(page, "good", "Stopped the cleanup of the run. 1 step will not run.");
  await reaches(id, "cancelled");
  expect(await stepsOf(event)).toEqual(["done", "cancelled", "cancelled"]);
});

test("a run of thousands of steps has a short timeline and pages of steps, on a phone too", async () => {
  const { id, path } = await runIn("completed", { kind: "control-held", parts: [`${MARKUP}${"w".repeat(100)}`] });
  await instance.db.$executeRaw`
    INSERT INTO task_spawn_log (id, run_id, tracker, cause_id, lineage, rule_id, item, step_id, direction, phase,
                                action, rollback, leads, input, status, started_at, finished_at)
    SELECT id || n, run_id, tracker, cause_id, lineage, rule_id, n::text, step_id, direction, phase,
           action, rollback, leads, input, CASE WHEN n > 2 THEN 'done' ELSE 'skipped' END, started_at, finished_at
    FROM task_spawn_log, generate_series(1, 2001) n WHERE run_id = ${id}`;
  const page = await open(path);
  await page.setViewportSize({ width: 360, height: 700 });
  const entries = await entriesOf(page);
  expect(entries).toHaveLength(6);
  expect(entries).toContainEqual(expect.stringContaining("2,000 steps of the rule open"));
  expect(await page.locator("#steps tbody tr").count()).toBe(50);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  await follow(page, "Skipped (2)");
  expect(await page.locator("#steps tbody tr").count()).toBe(2);
});

test("the timelines of the runs that start and end a wait both have it, with its length", async () => {
  const { id } = await runIn("completed", { kind: "control-late" });
  await expect.poll(async () => (await runOf(id)).waits[0].status).toBe("elapsed");
  const [wait] = (await runOf(id)).waits;
  await reaches(wait.ending_run_id, "completed");
  const [starting, ending] = [(await runOf(id)).timeline, (await runOf(wait.ending_run_id)).timeline];
  const entry = { kind: "wait", status: "elapsed", duration_ms: 1000, subject: { type: "wait", id: wait.id } };
  expect(starting.map(({ kind }) => kind)).toEqual(["cause", "queue", "plan", "wait", "end"]);
  expect(ending.map(({ kind }) => kind)).toEqual(["cause", "wait", "queue", "plan", "step", "end"]);
  expect([starting[3], ending[1]]).toMatchObject([entry, entry]);
});

import { expect, test } from "vitest";
import { buildDefinition, sendBuild } from "../../support/builds.ts";
import {
  addToProject,
  follow,
  instance,
  MARKUP,
  newPage,
  open,
  press,
  signIn,
  statusOf,
  stepsOf,
  textOf,
  titleOf,
  tokenWith,
} from "../../support/console.ts";
import { fence, markdown } from "../../support/definitions.ts";

const perPart = { title: "Check {{ item }}", body: "First line\n<!-- hidden when rendered -->" };
const rule = { for_each: "event.parts" };

addToProject({
  ...buildDefinition("plain", { title: "{{ event.job }} failed" }),
  ...buildDefinition("reviewed", perPart, { rule, head: "governance: { approval: always }" }),
  ...buildDefinition("capped", perPart, { rule, head: "governance: { max_tasks_per_run: 1 }" }),
  ...buildDefinition("patient", { title: "Late" }, { rule: { wait: { for: "2h", key: "{{ event.job }}" } } }),
  ...buildDefinition("faulty", { title: "Check {{ event.parts[3] }}" }),
  "activity-definitions/weekly.md": markdown(
    "name: Weekly review\ntrigger: { type: cron, cron: 0 9 * * MON, timezone: Europe/Berlin }",
    `A **chore**. ${MARKUP} ![chart](http://images.example/a.png) [more](javascript:alert(1))\n\n`,
    fence("rule", "id: chore\ntask: { repo: acme/ops, title: Review }"),
  ),
});

test("before anything has happened, each list says what to do next", async () => {
  const page = await open("");
  await expect.poll(() => page.reload().then(() => textOf(page))).toContain("Nothing needs attention");
  const advice = { Events: "connect gitea", Runs: "run ID", Tasks: "simulate", Approvals: "approval: always" };
  for (const [section, command] of Object.entries({ ...advice, Waits: "for: 30m", Actions: "issue.create" })) {
    await follow(page, section);
    expect(await textOf(page)).toContain(command);
  }
});

test("the search box explains an event, whose markup stays text on the way to its run and task", async () => {
  const eventId = await sendBuild(instance, { kind: "plain", job: MARKUP });
  const [run] = await instance.finishedRunsOf(eventId);
  const page = await open("");
  const complaints = [];
  page.on("console", (entry) => complaints.push(entry.text()));
  async function expectInert() {
    expect(await textOf(page)).toContain("<img src=x");
    expect(await page.locator("main :is(img, script)").count()).toBe(0);
  }

  await page.getByRole("searchbox").fill(eventId);
  await press(page, "Explain");
  expect(await page.getByRole("row", { name: /^plain/ }).innerText()).toContain("Created");
  expect(await page.getByRole("row", { name: /^capped/ }).innerText()).toMatch(/Not matched[\s\S]*event\.kind/);
  await expectInert();
  await follow(page, "Run");
  expect(await page.getByRole("link", { name: "Open in Temporal" }).getAttribute("href")).toBe(
    `http://temporal.example/namespaces/${instance.namespace}/workflows/${encodeURIComponent(run.id)}`,
  );
  await expectInert();
  await follow(page, "Tasks");
  await expectInert();
  expect(complaints).toEqual([]);

  await page.getByRole("searchbox").fill(MARKUP);
  await press(page, "Explain");
  expect(await titleOf(page)).toBe("Not found");
  await expectInert();
});

test("a definition shows its prose, rules and occurrences, and is paused and resumed", async () => {
  const page = await open("definitions");
  await follow(page, "Weekly review");
  expect(await page.locator(".prose strong").innerText()).toBe("chore");
  expect(await page.locator(".prose :is(img, script, a)").count()).toBe(0);
  expect(await textOf(page)).toContain("acme/ops");
  expect((await textOf(page)).match(/Mon \d{4}-\d\d-\d\d 09:00/g)).toHaveLength(5);
  await press(page, "Pause");
  expect(await textOf(page)).toContain("Paused by admin");
  expect(await statusOf("weekly")).toBe("paused");
  await press(page, "Resume");
  expect(await statusOf("weekly")).toBe("active");
});

test("an approval shows what would be written, and is decided by task or as a whole", async () => {
  const eventId = await sendBuild(instance, { kind: "reviewed", parts: ["a", "b", "c"] });
  await expect.poll(() => instance.db.approval.count()).toBe(1);
  const page = await open("", await tokenWith("reviewer", "read", "approve"));
  await page
    .getByRole("link", { name: /Waiting for approval/ })
    .first()
    .click();
  await follow(page, "Check a");
  const first = page.locator("section", { hasText: "1. Check a" });
  expect(await first.innerText()).toContain(perPart.body);
  await first.getByLabel("Reason").fill("Not needed");
  await press(page, "Reject", first);
  expect(await first.innerText()).toMatch(/Rejected by reviewer .*: Not needed/);
  await press(page, "Approve all");
  await expect.poll(() => stepsOf(eventId)).toEqual(["rejected", "done", "done"]);
});

test("a held task is released, and a run is cancelled after a second click", async () => {
  const eventId = await sendBuild(instance, { kind: "capped", parts: ["x", "y", "z"] });
  await expect.poll(() => stepsOf(eventId)).toEqual(["done", "held", "held"]);
  const page = await open("tasks?status=held");
  await press(page, "Release", page.getByRole("row", { name: "Check y" }));
  await expect.poll(() => stepsOf(eventId)).toEqual(["done", "done", "held"]);
  await follow(page, "Check z");
  await page.getByRole("button", { name: "Cancel run…" }).click();
  await press(page, "Cancel run");
  expect((await instance.finishedRunsOf(eventId))[0].status).toBe("cancelled");
});

test("a wait shows wherever its run does, with its key as text, and is cancelled", async () => {
  const eventId = await sendBuild(instance, { kind: "patient", job: MARKUP + "w".repeat(100) });
  const [run] = await instance.finishedRunsOf(eventId);
  const page = await signIn(await newPage({ viewport: { width: 360, height: 700 } }), instance.url);
  const { id } = await instance.db.ruleWait.findFirstOrThrow();
  const explanations = [eventId, id].map((each) => `explain?q=${encodeURIComponent(each)}`);
  for (const path of ["", "definitions/patient", `runs/${run.id}`, ...explanations, "waits?status=waiting"]) {
    await page.goto(`${instance.url}/${path}`);
    expect(await textOf(page), path).toContain(MARKUP);
    expect(await page.evaluate("document.documentElement.scrollWidth"), path).toBe(360);
  }
  await page.getByRole("button", { name: "Cancel…" }).click();
  await press(page, "Cancel");
  await follow(page, "Clear");
  expect(await textOf(page)).toContain("It was cancelled by admin.");
});

test("a failed run is found by the filter, and retried", async () => {
  const eventId = await sendBuild(instance, { kind: "faulty" });
  const [failed] = await instance.finishedRunsOf(eventId);
  const page = await open("runs");
  await page.getByLabel("Status").selectOption("failed");
  await press(page, "Filter");
  expect(await page.locator("tbody tr").count()).toBe(1);
  await follow(page, "faulty");
  await press(page, "Retry");
  expect(await page.getByRole("status").innerText()).toContain("tried again");
  await expect.poll(async () => (await instance.runsOf(eventId))[0].finished_at > failed.finished_at).toBe(true);
});

test("a list goes on over pages with its filter", async () => {
  const ids = await Promise.all(Array.from({ length: 50 }, () => sendBuild(instance, { kind: "none" })));
  await expect.poll(() => instance.db.event.count({ where: { id: { in: ids } } })).toBe(50);
  const page = await open("events?type=ci.build");
  expect(await page.locator("tbody tr").count()).toBe(50);
  await follow(page, "Next page");
  expect(await page.getByLabel("Type").inputValue()).toBe("ci.build");
  expect(await page.locator("tbody tr").count()).toBe(
    (await instance.db.event.count({ where: { type: "ci.build" } })) - 50,
  );
  expect((await page.goto(`${instance.url}/events?cursor=%00`)).status()).toBe(400);
});

test("it works by keyboard, in the dark and on a narrow screen", async () => {
  const page = await newPage({ colorScheme: "dark", viewport: { width: 360, height: 700 } });
  await signIn(page, `${instance.url}/runs?status=failed`);
  await page.keyboard.press("Tab");
  expect(await page.locator(":focus").innerText()).toBe("Skip to content");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  expect(await page.locator(":focus").getAttribute("name")).toBe("status");
  expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(18, 20, 24)");
  for (const path of ["", "definitions/weekly", "events", "runs", "tasks", "approvals", "actions"]) {
    await page.goto(`${instance.url}/${path}`);
    expect(await page.evaluate("document.documentElement.scrollWidth"), path).toBe(360);
  }
});

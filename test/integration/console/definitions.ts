/** A definition's page: its chart, its funnel, and the form that runs it. */
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { buildDefinition, sendBuild } from "../../support/builds.ts";
import { addToProject, instance, MARKUP, open, post, press, textOf, tokenWith } from "../../support/console.ts";
import { fence, markdown } from "../../support/definitions.ts";

const params = {
  version: { type: "string", description: `Such as 2.4 ${MARKUP}`, pattern: "^\\d+\\.\\d+$" },
  suffix: { type: "string", default: "-rc" },
  notes: { type: "string", default: "One\nTwo" },
  channel: { enum: ["stable", "beta"], default: "beta" },
  days: { type: "integer", title: "Days left", maximum: 30, default: 5 },
  urgent: { type: "boolean", default: true },
  signed: { type: "boolean" },
  targets: { type: "array", items: { enum: ["linux", "mac"] }, default: ["mac"] },
  builds: { type: "array", items: { type: "integer" }, default: [1, 2] },
  names: { type: "array", items: { type: "string" }, default: ["Lee, Ana"] },
  extra: { type: "object", default: { a: 1 } },
};
const param_checks = [
  { condition: 'params.channel == "beta" || params.signed', message: "A stable release has to be signed" },
  { condition: "params.days > 1", message: "That leaves little time.", severity: "warning" },
];
const release = (more = {}) =>
  markdown(
    JSON.stringify({ trigger: { type: "manual" }, params, param_checks, ...more }),
    fence("rule", 'id: open\ntask: { repo: acme/app, title: "Release {{ params.version }}{{ params.suffix }}" }'),
  );
addToProject({
  ...buildDefinition("funnelled", { title: "Mend {{ event.job }}" }),
  "activity-definitions/form-a.md": release(),
  "activity-definitions/form-b.md": release(),
  "activity-definitions/form-draft.md": release({ status: "draft" }),
});

const control = (page: Page, name: string) => page.locator(`[name="param.${name}"]`);
const aboutOf = (page: Page, name: string) => page.locator(`[id="field-param.${name}-about"]`).innerText();
const runsOf = (lineage: string) => instance.db.activityRun.findMany({ where: { lineage } });

test("its chart and its funnel count what happened", async () => {
  for (const ok of [true, false, false]) {
    const id = await sendBuild(instance, { kind: "funnelled", job: MARKUP, ok });
    if (!ok) await instance.finishedRunsOf(id);
  }
  const page = await open("definitions/funnelled");
  expect(await page.locator(".chart").getAttribute("aria-label")).toBe("2 runs, 2 tasks, 0 failed runs");
  await page.getByText("As a table").click();
  const byDay = await page.locator(".numbers tbody td:nth-of-type(1)").allInnerTexts();
  expect(byDay.reduce((sum, runs) => sum + Number(runs), 0)).toBe(2);
  expect(await page.locator(".funnel").innerText()).toMatch(
    /Seen\s+\d+[\s\S]*event\.kind == "funnelled"[\s\S]*\t3\s+!event\.ok\s+1 stopped here[\s\S]*\t2\s+Matched\s+2[\s\S]*Tasks created\s+2/,
  );
  expect(await textOf(page)).toContain("It last acted");
  expect(await page.locator("main img, main script, .start").count()).toBe(0);
});

test("its form keeps what was typed through errors and a dry run, and gives each param its type", async () => {
  const page = await open("definitions/form-a");
  expect(await aboutOf(page, "version")).toContain(MARKUP);
  expect(await page.getByRole("spinbutton", { name: "Days left" }).inputValue()).toBe("5");
  await control(page, "version").fill("two");
  await control(page, "days").fill("31");
  await control(page, "suffix").fill("");
  await control(page, "notes").fill("\nA\nB");
  await control(page, "channel").selectOption("stable");
  await control(page, "urgent").uncheck();
  await page.getByRole("checkbox", { name: "linux" }).check();
  await control(page, "builds").fill("7\n8\n");
  await press(page, "Run");
  expect(await aboutOf(page, "version")).toContain('(it is "two")');
  expect(await aboutOf(page, "days")).toContain("must be <= 30");
  expect(await aboutOf(page, "signed")).toContain("signed is required");
  expect(await page.locator("[aria-invalid]").count()).toBe(3);

  await control(page, "version").fill("2.4");
  await control(page, "days").fill("1");
  await control(page, "signed").selectOption("no");
  await press(page, "Run");
  expect(await page.getByRole("alert").innerText()).toMatch(
    /Nothing was started\.\s+A stable release has to be signed/,
  );

  await control(page, "signed").selectOption("yes");
  await press(page, "Dry run");
  expect(await page.locator("#results").innerText()).toMatch(/That leaves little time\.[\s\S]*Release 2\.4$/);
  expect(await runsOf("form-a")).toEqual([]);

  await press(page, "Run");
  expect(await page.locator(".notice").innerText()).toBe("The run is queued. That leaves little time.");
  const [run, ...others] = await runsOf("form-a");
  expect([page.url().split("#")[0], others]).toEqual([`${instance.url}/runs/${run.id}`, []]);
  expect((run.cause as any).params).toEqual({
    ...{ version: "2.4", suffix: "", notes: "\nA\nB", channel: "stable", days: 1, urgent: false, signed: true },
    ...{ targets: ["linux", "mac"], builds: [7, 8], names: ["Lee, Ana"], extra: { a: 1 } },
  });
});

test("a double click starts one run", async () => {
  const page = await open("definitions/form-b");
  await control(page, "version").fill("3.0");
  await control(page, "signed").selectOption("yes");
  // A browser may drop the first of its two posts, so both are also sent here.
  const fields = await page.locator(".start").evaluate((form: any) => Object.fromEntries(new FormData(form)));
  const replies = await Promise.all([1, 2].map(() => post(page, "start/form-b", { ...fields, start: "true" })));
  expect(replies.map((reply) => reply.status())).toEqual([303, 303]);
  await page.getByRole("button", { name: "Run", exact: true }).dblclick();
  await page.waitForURL(/runs\//);
  expect(await runsOf("form-b")).toHaveLength(1);
});

test("a draft has only the dry run, and a reader neither", async () => {
  const enabled = (page: Page) => page.locator(".start button:enabled").allInnerTexts();
  expect(await enabled(await open("definitions/form-draft"))).toEqual(["Dry run"]);
  const reader = await open("definitions/form-a", await tokenWith("form-reader", "read"));
  expect(await enabled(reader)).toEqual([]);
  const reply = await post(reader, "start/form-a", { start: "true" });
  expect(await reply.text()).toMatch(/Nothing was started\.[\s\S]*scope run/);
});

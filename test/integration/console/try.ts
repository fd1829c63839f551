/** The page on which a definition is tried. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { HOUR } from "../../../src/common/duration.ts";
import { createTryRunner } from "../../../src/console/try/runner.ts";
import { sendBuild } from "../../support/builds.ts";
import {
  addToProject,
  follow,
  instance,
  MARKUP,
  open,
  post,
  press,
  serve,
  signIn,
  tokenWith,
} from "../../support/console.ts";
import { fence, markdown } from "../../support/definitions.ts";

const LIVE = markdown(
  "trigger: { type: event, event_type: ci.build } # a comment",
  fence("rule", 'id: open\ncondition: event.kind == "tried" && !event.ok\ntask:\n  title: "Mend {{ event.job }}"'),
  fence(
    "test",
    "name: a red build\nevent: { kind: tried, job: lint, repo_full_name: acme/app }\nexpect:\n  tasks: [{ title: Mend lint }]",
  ),
);
addToProject({ "activity-definitions/tried.md": LIVE });

const editor = (page: Page) => page.getByLabel("Definition", { exact: true });
const part = (page: Page, id: string) => page.locator(`#${id}`).innerText();

async function tryText(page: Page, text: string) {
  await editor(page).fill(text);
  await press(page, "Try it");
  expect(await editor(page).inputValue()).toBe(text);
}

async function build(job: string, ok = false) {
  const id = await sendBuild(instance, { kind: "tried", job, ok });
  await expect.poll(() => instance.db.event.count({ where: { id } })).toBe(1);
  if (!ok) await instance.finishedRunsOf(id);
  return id;
}

test("an edit of a synced definition shows its tests, an event and the backtest, and leaves no trace", async () => {
  const red = await build(MARKUP);
  await build("docs", true);
  const page = await open("definitions/tried", await tokenWith("author", "read"));
  await follow(page, "Edit and try");
  expect(await editor(page).inputValue()).toBe(LIVE);
  expect(await part(page, "tests")).toContain("1 passed");
  expect(await part(page, "backtest")).toContain("Both open and close the same issues.");

  const draft = LIVE.replace(" && !event.ok", "").replace('"Mend', '"Never stored');
  await page.getByLabel("Event", { exact: true }).fill(red);
  await tryText(page, draft);
  expect(await part(page, "problems")).toContain("No problems.");
  expect(await part(page, "tests")).toMatch(
    /a red build\s+Line 10[\s\S]*Expected\s+Mend lint\s+Got\s+Never stored lint/,
  );
  expect(await part(page, "event")).toMatch(/Matched[\s\S]*Never stored "><img/);
  expect(await page.locator("#results img, #results script").count()).toBe(0);
  expect(await part(page, "backtest")).toMatch(
    /Issues opened\s+2\s+1\s+\+1[\s\S]*Only the draft: 2[\s\S]*Only the live version: 1/,
  );

  await page.getByText("Other recent events").click();
  await press(page, "Try this one", page.locator("#event li", { hasText: "docs" }).first());
  expect(await part(page, "event")).toContain("Never stored docs");

  const holding = await instance.db.$queryRaw`
    SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'
      AND query_to_xml(format('SELECT FROM %I t WHERE t::text LIKE %L', tablename, '%Never stored%'), false, false, '')::text LIKE '%<row%'`;
  expect(holding).toEqual([]);
  expect(await instance.db.activityRun.count({ where: { lineage: "tried" } })).toBe(1);
});

test("it starts from an event's page, and problems have the lines that `check` gives for the file", async () => {
  const page = await open(`explain?q=${await build("unit", true)}`);
  await follow(page, "Try a definition on it");
  expect(await editor(page).inputValue()).toContain("event_type: ci.build");
  expect(await part(page, "event")).toContain("Follow up in acme/app");
  expect(await part(page, "backtest")).toContain("No live definition has the id draft");

  // A browser sends these line ends as CRLF.
  await tryText(page, `\n\n${LIVE.replace("event.ok", "event.okay")}</textarea>${MARKUP}`);
  expect(await part(page, "problems")).toMatch(/1 error\s+Line 8\s+Error[\s\S]*okay[\s\S]*condition: event\.kind/);
  expect(await page.locator(".editor mark").allInnerTexts()).toEqual(["8"]);
  expect(await page.locator("#tests, #backtest").count()).toBe(0);
});

test("the text outlasts a wrong field, the size limit and the end of the sign-in", async () => {
  const page = await open("try");
  await page.getByLabel("Event", { exact: true }).fill("no-such-event");
  await page.getByLabel("Backtest since").fill("lately");
  await tryText(page, LIVE);
  expect(await part(page, "tests")).toContain("1 passed");
  expect(await part(page, "event")).toContain("No stored event or delivery has the id no-such-event.");
  expect(await part(page, "backtest")).toContain("since:");

  await page.getByLabel("Context").fill("{ nope");
  await tryText(page, LIVE);
  expect(await part(page, "results")).toContain("Context: it is not JSON.");
  expect(await page.getByLabel("Context").inputValue()).toBe("{ nope");

  const padded = (bytes: number) => LIVE.padEnd(bytes, `${"x".repeat(63)}\n`);
  const answerTo = async (text: string) => (await post(page, "try", { text: text.replaceAll("\n", "\r\n") })).text();
  expect(await answerTo(padded(256 * 1024))).toContain("No problems.");
  const refused = await answerTo(padded(256 * 1024 + 1));
  expect(refused).toContain("larger than 256 KiB");
  expect(refused).toContain(padded(256 * 1024 + 1).slice(LIVE.length));

  await page.context().clearCookies();
  await press(page, "Try it");
  const [tab] = await Promise.all([
    page.context().waitForEvent("page"),
    page.getByText("Sign in in another tab").click(),
  ]);
  await signIn(tab, `${instance.url}/sign-in`);
  await press(page, "Go on");
  expect(await editor(page).inputValue()).toBe(LIVE);
  expect(await part(page, "results")).toContain("earlier sign-in");
});

test("a draft reads no context source and no file, even for an admin, and a given value stands in", async () => {
  let requests = 0;
  const url = await serve((_request, response) => void response.end(`${++requests}`));
  const file = join(instance.root, "secret.json");
  writeFileSync(file, "not-for-the-console");
  const text = markdown(
    `trigger: { type: event, event_type: ci.build }\ncontext_sources:\n  - { name: web, type: http, url: "${url}" }`,
    fence("rule", 'id: open\ntask: { title: "Got {{ context.web.answer }}" }'),
    fence("test", `name: a file\ndelivery: ${file}\nexpect: { tasks: [] }`),
  );
  const page = await open(`try?event=${await build("net", true)}`);
  await tryText(page, text);
  expect(await part(page, "problems")).toContain("No problems.");
  expect(await part(page, "tests")).toMatch(/Not run\s+a file/);
  expect(await part(page, "event")).toContain('needs the network; give its value under "Context"');
  expect(await page.content()).not.toContain("not-for-the");

  await page.getByLabel("Context").fill('{ "web": { "answer": 42 } }');
  await tryText(page, text);
  expect(await part(page, "event")).toContain("Got 42");
  expect(requests).toBe(0);
});

const ENDLESS_CONDITION = `${"[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(x, ".repeat(8)}true${")".repeat(8)}`;
/** It is read quickly. Then each of its tests uses up the work that a run may do, which adds up to minutes. */
const ENDLESS = markdown(
  "trigger: { type: manual }",
  ...Array.from({ length: 40 }, (_, index) =>
    fence("rule", `id: rule${index}\ncondition: "${ENDLESS_CONDITION}"\ntask: { repo: a/b, title: T }`),
  ),
  fence("test", "name: N\nparams: {}\nexpect: { tasks: [] }").repeat(1000),
);

const runnerWith = (limitMs: number) =>
  createTryRunner({ DATABASE_URL: instance.variables.DATABASE_URL, knownTrackers: undefined }, limitMs);
const draftOf = (text: string) => ({ text, file: "draft.md", source: "./activity-definitions", since: "1d" });

async function allOf(sections) {
  const all = [];
  for await (const section of sections) all.push(section);
  return all;
}

test("a draft that computes without end holds up no event, and gives way when its page is left", async () => {
  const run = runnerWith(HOUR);
  const leaving = new AbortController();
  onTestFinished(() => leaving.abort());
  const sections = run(draftOf(ENDLESS), leaving.signal);
  expect((await sections.next()).value.markup).toContain("No problems.");
  const tests = sections.next();
  const next = allOf(run(draftOf(LIVE), new AbortController().signal));

  // This thread is the runner's, and it has to be free to send the event and to see it stored.
  await build("meanwhile", true);
  leaving.abort();
  expect(await tests).toEqual({ done: true });
  expect((await next)[1].markup).toContain("1 passed");
});

test("it is stopped at the time limit", async () => {
  const sections = runnerWith(1000)(draftOf(ENDLESS), new AbortController().signal);
  await expect(allOf(sections)).rejects.toThrow("It was stopped after 1s.");
});

import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { REFRESH_HEADER } from "../../../src/console/refresh.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { revokeToken } from "../../../src/operations/tokens.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { buildDefinition, sendBuild } from "../../support/builds.ts";
import {
  addToProject,
  follow,
  instance,
  MARKUP,
  newPage,
  open,
  post,
  press,
  refresh,
  serve,
  setHidden,
  signIn,
  stepsOf,
  textOf,
  titleOf,
  tokenWith,
} from "../../support/console.ts";

addToProject({
  ...buildDefinition("watched", { title: "{{ event.job }}" }),
  ...buildDefinition("idle", { title: "Idle" }),
  ...buildDefinition(
    "growing",
    { title: "{{ item }}" },
    { rule: { for_each: "event.parts" }, head: "governance: { max_tasks_per_run: 1 }" },
  ),
});

const bannerOf = (page: Page) => page.locator(".banner").innerText();
const addTask = async (job: string) => instance.finishedRunsOf(await sendBuild(instance, { kind: "watched", job }));

test("a list keeps itself current, and the selection, the focus, what is typed and the scroll position stay", async () => {
  await addTask("An older task");
  const page = await signIn(
    await newPage({ viewport: { width: 1100, height: 200 } }),
    `${instance.url}/tasks?definition=watched`,
  );
  await page.getByRole("searchbox").fill("half an id");
  await page.getByLabel("Status").selectOption("failed");
  const older = page.getByRole("link", { name: "An older task" });
  await older.focus();
  await older.selectText();
  const scrolled = await page.evaluate<number>("scrollY");
  expect(scrolled).toBeGreaterThan(0);

  await setHidden(page, false);
  await page.waitForResponse((response) => REFRESH_HEADER in response.request().headers());
  // Only the timer can bring this one.
  await addTask(`A newer task ${MARKUP}`);
  await expect.poll(() => textOf(page)).toContain("A newer task");

  expect(await page.locator("main :is(img, script)").count()).toBe(0);
  expect(await page.evaluate("String(getSelection())")).toBe("An older task");
  expect(await page.locator(":focus").innerText()).toBe("An older task");
  expect(await page.getByRole("searchbox").inputValue()).toBe("half an id");
  expect(await page.getByLabel("Status").inputValue()).toBe("failed");
  // The browser may add the new row's height, so that what is being read stays in its place.
  expect(await page.evaluate("scrollY")).toBeGreaterThanOrEqual(scrolled);
});

test("a hidden tab asks nothing, and catches up when it is shown, with a new button taking no click at first", async () => {
  const page = await newPage();
  await page.clock.install();
  await signIn(page, `${instance.url}/definitions/idle`);
  await page.evaluate(
    "window.asked = 0; const real = fetch; window.fetch = (...all) => (window.asked++, real(...all)); 0",
  );
  await setPaused(instance.store, "idle", "a colleague");
  await page.clock.runFor(60_000);
  expect(await page.evaluate("asked")).toBe(0);
  await page.evaluate(`new MutationObserver(() => {
    const button = document.querySelector("form[action$=resume] button");
    window.atFirst ??= button && getComputedStyle(button).pointerEvents;
  }).observe(document.body, { childList: true, subtree: true })`);
  await refresh(page);
  await expect.poll(() => textOf(page)).toContain("Paused by a colleague");
  expect(await page.evaluate("atFirst")).toBe("none");
  await setPaused(instance.store, "idle", null);
});

test("a refresh neither takes a notice nor removes one, and leaves details open", async () => {
  const [run] = await addTask("With details");
  const page = await open(`runs/${run.id}`);
  await page.locator("summary").first().click();
  await page.evaluate(`document.querySelector("h1").append(" (old)")`);
  await post(page, "commands/pause", { id: "idle" });
  await refresh(page);
  await expect.poll(() => titleOf(page)).not.toContain("(old)");
  expect(await page.locator("details[open]").count()).toBe(1);
  expect(await page.getByRole("status").count()).toBe(0);

  await page.goto(`${instance.url}/definitions/idle`);
  const notice = await page.getByRole("status").innerText();
  await setPaused(instance.store, "idle", null);
  await refresh(page);
  await page.getByRole("button", { name: "Pause" }).waitFor();
  expect(await page.getByRole("status").innerText()).toBe(notice);
});

test("a dialog stays open, and a button for all keeps the meaning that it had", async () => {
  const first = await sendBuild(instance, { kind: "growing", parts: ["done", "seen 1", "seen 2"] });
  await expect.poll(() => stepsOf(first)).toEqual(["done", "held", "held"]);
  const page = await open("definitions/growing");
  await page.getByRole("button", { name: "Discard all…" }).click();
  const dialog = await page.getByRole("dialog").innerText();

  const second = await sendBuild(instance, { kind: "growing", job: "later", parts: ["done", "unseen"] });
  await expect.poll(() => stepsOf(second)).toEqual(["done", "held"]);
  await refresh(page);
  await expect.poll(() => bannerOf(page)).toContain("The buttons act only on what you saw");
  expect(
    await page.locator(`a[href$="${encodeURIComponent((await instance.runsOf(second))[0].id)}"]`).count(),
  ).toBeGreaterThan(0);
  expect(await page.getByRole("dialog").innerText()).toBe(dialog);

  await page.keyboard.press("Escape");
  await press(page, "Release all");
  await expect.poll(() => stepsOf(first)).toEqual(["done", "done", "done"]);
  expect(await stepsOf(second)).toEqual(["done", "held"]);
});

test("a page says so while the service is away, and once its reader is signed out", async () => {
  const page = await open("runs", await tokenWith("watcher", "read"));
  await page.context().setOffline(true);
  await refresh(page);
  await expect
    .poll(() => bannerOf(page))
    .toMatch(/not current: it is from \d\d:\d\d:\d\d UTC. The service does not answer/);
  await page.context().setOffline(false);
  await refresh(page);
  await expect.poll(() => bannerOf(page)).toBe("");

  await revokeToken(instance.store, ADMIN, "watcher");
  await refresh(page);
  await expect.poll(() => bannerOf(page)).toContain("You are signed out");
  expect(await titleOf(page)).toBe("Runs");
  await follow(page, "Sign in");
  expect(page.url()).toBe(`${instance.url}/sign-in?next=runs`);
});

test("the Content-Security-Policy lets no inline script, handler or foreign script run", async () => {
  let asked = 0;
  const other = await serve((_request, response) => {
    asked++;
    response.setHeader("content-type", "text/javascript").end("document.title = 'ran'");
  });
  const page = await open("runs");
  expect(await page.locator("script").evaluateAll((all) => all.map((one) => one.outerHTML))).toEqual([
    expect.stringMatching(/^<script type="module" src="assets\/\w+\.js"><\/script>$/),
  ]);
  await page.evaluate(`
    window.refused = [];
    addEventListener("securitypolicyviolation", (event) => refused.push(event.effectiveDirective));
    document.body.append(document.createRange().createContextualFragment(
      ${JSON.stringify(`${MARKUP}<script src="${other}/a.js"></script>`)}));
    fetch("${other}").catch(() => {})`);
  await expect
    .poll(() => page.evaluate("refused.toSorted()"))
    .toEqual(["connect-src", "script-src-attr", "script-src-elem", "script-src-elem"]);
  expect([await page.title(), asked]).toEqual(["Runs · activity-core", 0]);
});

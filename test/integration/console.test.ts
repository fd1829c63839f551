import { once } from "node:events";
import { createServer, type RequestListener, request, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import getPort from "get-port";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { COMMANDS } from "../../src/console/commands.ts";
import { PAGES } from "../../src/console/pages/index.ts";
import { createToken, revokeToken } from "../../src/operations/tokens.ts";
import { findSession, openSession } from "../../src/store/sessions.ts";
import { ADMIN } from "../../src/store/tokens.ts";
import { launchBrowser } from "../support/browser.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition, sendBuild } from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { API_TOKEN, createInstance, type Instance } from "../support/instance.ts";

const MARKUP = `"><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`;
const perPart = { title: "Check {{ item }}", body: "First line\n<!-- hidden when rendered -->" };

let instance: Instance;
let browser: Browser;

beforeAll(async () => {
  const rule = { for_each: "event.parts" };
  [instance, browser] = await Promise.all([
    createInstance({
      env: { ...BUILD_ENV, TEMPORAL_UI_URL: "http://temporal.example" },
      files: {
        ...BUILD_FILES,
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
      },
    }),
    launchBrowser(),
  ]);
  await instance.start();
});

afterAll(async () => {
  await browser?.close();
  await instance?.remove();
});

async function newPage(options = {}) {
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  return page;
}

async function press(page: Page, name: string, within = page.locator("body")) {
  await Promise.all([page.waitForEvent("load"), within.getByRole("button", { name, exact: true }).click()]);
}

async function follow(page: Page, name: string) {
  await Promise.all([page.waitForEvent("load"), page.getByRole("link", { name, exact: true }).first().click()]);
}

async function signIn(page: Page, address: string, token = API_TOKEN) {
  await page.goto(address);
  await page.getByLabel("API token").fill(token);
  await press(page, "Sign in");
  return page;
}

const open = async (path: string, token?: string) => signIn(await newPage(), `${instance.url}/${path}`, token);
const textOf = (page: Page) => page.locator("main").innerText();
const titleOf = (page: Page) => page.locator("h1").innerText();
const tokenWith = async (name: string, ...scopes: string[]) =>
  (await createToken(instance.store, ADMIN, { name, scopes })).token;
const statusOf = async (id: string) =>
  (await instance.db.activityDefinition.findUniqueOrThrow({ where: { id } })).status;
const stepsOf = async (eventId: string) => (await instance.runsOf(eventId))[0]?.steps.map((step) => step.status);

async function serve(listener: RequestListener) {
  const server: Server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Posts a form with the page's cookies and form token, as its own buttons would. */
async function post(page: Page, path: string, fields: Record<string, string>) {
  const form_token = await page.locator("[name=form_token]").first().inputValue();
  return page.request.post(`${instance.url}/${path}`, { form: { form_token, ...fields }, maxRedirects: 0 });
}

describe("pages", () => {
  test("before anything has happened, each list says what to do next", async () => {
    const page = await open("");
    expect(await textOf(page)).toContain("Nothing needs attention");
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
      expect(await page.locator("main img, script").count()).toBe(0);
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
});

describe("access", () => {
  test("an anonymous caller gets the sign-in, and nothing else", async () => {
    const routes = [
      ...Object.keys(PAGES).map((path) => ["GET", path]),
      ...Object.keys(COMMANDS).map((name) => ["POST", `/commands/${name}`]),
    ];
    for (const [method, path] of routes) {
      const response = await fetch(instance.url + path, { method, redirect: "manual" });
      expect(response.headers.get("location"), path).toMatch(/^\/sign-in/);
    }
    expect(await textOf(await open("", "wrong"))).toContain("unknown or revoked");
    expect(await textOf(await open("", await tokenWith("sender", "publish")))).toContain("needs the scope read");
  });

  test("the sign-in leads to no other site", async () => {
    const other = await serve((_request, response) => response.end("elsewhere"));
    expect((await open(`sign-in?next=${other.replace("http:", "")}`)).url()).toBe(`${instance.url}/`);
  });

  test("a reader can press nothing, and is out once the token is revoked", async () => {
    const page = await open("definitions/weekly", await tokenWith("reader", "read"));
    expect(await page.getByRole("button", { name: "Pause" }).isDisabled()).toBe(true);
    for (const name of Object.keys(COMMANDS)) {
      const response = await post(page, `commands/${name}`, { id: "weekly" });
      expect(await response.text(), name).toContain("does not have the scope");
      expect(response.status()).toBe(403);
    }
    await revokeToken(instance.store, ADMIN, "reader");
    await page.reload();
    expect(await titleOf(page)).toBe("Sign in");
  });

  test("the cookie is not the token, and is worth nothing after signing out", async () => {
    const page = await open("");
    const cookies = await page.context().cookies();
    expect(cookies).toMatchObject([{ httpOnly: true, sameSite: "Lax", secure: false }]);
    expect(cookies[0].value).not.toContain(API_TOKEN);
    await press(page, "Sign out");
    await page.context().addCookies(cookies);
    await page.goto(instance.url);
    expect(await titleOf(page)).toBe("Sign in");

    const body = new URLSearchParams({ token: API_TOKEN });
    const headers = { origin: instance.url.replace("http:", "https:") };
    const overHttps = await fetch(`${instance.url}/sign-in`, { method: "POST", headers, body, redirect: "manual" });
    expect(overHttps.headers.get("set-cookie")).toContain("; Secure");
  });

  test("the admin's session ends with a new ACTIVITY_API_TOKEN, and any with its time", async () => {
    const { db } = instance;
    const variables = { ACTIVITY_API_TOKEN: "old" };
    const secret = await openSession(db, variables, ADMIN);
    expect(await findSession(db, variables, [secret])).toEqual({ secret, caller: ADMIN });
    expect(await findSession(db, { ACTIVITY_API_TOKEN: "new" }, [secret])).toBeNull();
    await db.consoleSession.updateMany({ data: { expires_at: new Date(0) } });
    expect(await findSession(db, variables, [secret])).toBeNull();
  });

  test("a page on another port can neither post to the console nor frame it", async () => {
    const page = await open("");
    expect((await post(page, "commands/pause", { id: "weekly", form_token: "wrong" })).status()).toBe(403);
    expect((await post(page, "commands/pause", { id: "x".repeat(70_000) })).status()).toBe(413);
    const formToken = await page.locator("[name=form_token]").inputValue();
    const other = await serve((_request, response) =>
      response.setHeader("content-type", "text/html").end(
        `<iframe src="${instance.url}/"></iframe><form method="post" action="${instance.url}/commands/pause">
          <input name="id" value="weekly"><input name="form_token" value="${formToken}"><button>Go</button></form>`,
      ),
    );
    await page.goto(other);
    expect(page.frames()[1].url()).toMatch(/^chrome-error:/);
    await press(page, "Go");
    expect(await textOf(page)).toContain("another site");
    expect(await statusOf("weekly")).toBe("active");
  });

  test("a second process shares the sessions, and serves under a proxy's sub-path", async () => {
    const port = await getPort();
    const proxy = await serve((incoming, outgoing) => {
      if (!incoming.url.startsWith("/ops/")) return outgoing.writeHead(404).end();
      const headers = { ...incoming.headers, host: `127.0.0.1:${port}` };
      const target = { host: "127.0.0.1", port, method: incoming.method, path: incoming.url.slice(4), headers };
      incoming.pipe(request(target, (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers))));
    });
    await instance.start(["--roles", "api"], { PORT: String(port), PUBLIC_URL: `${proxy}/ops` });

    const page = await open("");
    await page.goto(`${proxy}/ops/`);
    await press(page, "Sign out");
    await signIn(page, `${proxy}/ops/definitions`);
    await follow(page, "Weekly review");
    await press(page, "Pause");
    expect(page.url()).toBe(`${proxy}/ops/definitions/weekly?done=pause`);
    expect(await page.evaluate("getComputedStyle(document.body).margin")).toBe("0px");
    await press(page, "Resume");
  });

  test("two instances on one host keep their own sessions", async () => {
    const other = await createInstance();
    onTestFinished(other.remove);
    await other.start(["--roles", "api"]);
    const page = await signIn(await open(""), `${other.url}/definitions`);
    expect(await textOf(page)).toContain("activity-core init");
    await press(page, "Sign out");
    await page.goto(instance.url);
    expect(await titleOf(page)).toBe("Overview");
  });
});

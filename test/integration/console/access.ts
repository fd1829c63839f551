import { request } from "node:http";
import getPort from "get-port";
import { expect, onTestFinished, test } from "vitest";
import { COMMANDS } from "../../../src/console/commands.ts";
import { PAGES } from "../../../src/console/pages/index.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { revokeToken } from "../../../src/operations/tokens.ts";
import { findSession, openSession } from "../../../src/store/sessions.ts";
import { ADMIN } from "../../../src/store/tokens.ts";
import { buildDefinition } from "../../support/builds.ts";
import {
  addToProject,
  follow,
  instance,
  newPage,
  open,
  post,
  press,
  refresh,
  serve,
  signIn,
  statusOf,
  textOf,
  titleOf,
  tokenWith,
} from "../../support/console.ts";
import { API_TOKEN, createInstance } from "../../support/instance.ts";

addToProject(buildDefinition("guarded", { title: "Guarded" }, { head: "name: Guarded by a session" }));

test("an anonymous caller gets the sign-in, and nothing else", async () => {
  const routes = [
    ...Object.keys(PAGES).map((path) => ["GET", path]),
    ...Object.keys(COMMANDS).map((name) => ["POST", `/commands/${name}`]),
  ];
  for (const [method, path] of routes) {
    const response = await fetch(instance.url + path, { method, redirect: "manual" });
    expect(response.headers.get("location"), path).toMatch(/^\/sign-in/);
  }
  expect(await textOf(await signIn(await newPage(), instance.url, "wrong"))).toContain("unknown or revoked");
  expect(await textOf(await signIn(await newPage(), instance.url, await tokenWith("sender", "publish")))).toContain(
    "needs the scope read",
  );
});

test("the sign-in leads to no other site", async () => {
  const other = await serve((_request, response) => response.end("elsewhere"));
  expect((await signIn(await newPage(), `${instance.url}/sign-in?next=${other.replace("http:", "")}`)).url()).toBe(
    `${instance.url}/`,
  );
});

test("a reader can press nothing, and is out once the token is revoked", async () => {
  const page = await open("definitions/guarded", await tokenWith("reader", "read"));
  expect(await page.getByRole("button", { name: "Pause" }).isDisabled()).toBe(true);
  for (const name of Object.keys(COMMANDS)) {
    const response = await post(page, `commands/${name}`, { id: "guarded" });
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
  expect((await post(page, "commands/pause", { id: "guarded", form_token: "wrong" })).status()).toBe(403);
  expect((await post(page, "commands/pause", { id: "x".repeat(70_000) })).status()).toBe(413);
  const formToken = await page.locator("[name=form_token]").inputValue();
  const other = await serve((_request, response) =>
    response.setHeader("content-type", "text/html").end(
      `<iframe src="${instance.url}/"></iframe><form method="post" action="${instance.url}/commands/pause">
        <input name="id" value="guarded"><input name="form_token" value="${formToken}"><button>Go</button></form>`,
    ),
  );
  await page.goto(other);
  expect(page.frames()[1].url()).toMatch(/^chrome-error:/);
  await press(page, "Go");
  expect(await textOf(page)).toContain("another site");
  expect(await statusOf("guarded")).toBe("active");
});

test("a second process shares the sessions, and serves live pages under a proxy's sub-path", async () => {
  const port = await getPort();
  const strays = [];
  let isAway = false;
  const proxy = await serve((incoming, outgoing) => {
    if (!incoming.url.startsWith("/ops/")) return strays.push(incoming.url) && outgoing.writeHead(404).end();
    if (isAway) return outgoing.writeHead(502).end();
    const headers = { ...incoming.headers, host: `127.0.0.1:${port}` };
    const target = { host: "127.0.0.1", port, method: incoming.method, path: incoming.url.slice(4), headers };
    incoming.pipe(request(target, (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers))));
  });
  await instance.start(["--roles", "api"], { PORT: String(port), PUBLIC_URL: `${proxy}/ops` });

  const page = await open("");
  await page.goto(`${proxy}/ops/`);
  await press(page, "Sign out");
  await signIn(page, `${proxy}/ops/definitions`);
  await follow(page, "Guarded by a session");
  await press(page, "Pause");
  expect(page.url()).toBe(`${proxy}/ops/definitions/guarded`);
  expect(await page.evaluate("getComputedStyle(document.body).margin")).toBe("0px");
  await setPaused(instance.store, "guarded", null);
  await refresh(page);
  await page.getByRole("button", { name: "Pause" }).waitFor();

  isAway = true;
  await refresh(page);
  await expect.poll(() => page.locator(".banner").innerText()).toContain("answers with the status 502");
  isAway = false;
  await page.context().clearCookies();
  await refresh(page);
  await follow(page, "Sign in");
  expect(page.url()).toBe(`${proxy}/ops/sign-in?next=definitions%2Fguarded`);
  expect(strays).toEqual([]);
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

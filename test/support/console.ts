/** The one service and the one browser that the console's tests share, and what a person does with a page. */
import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Browser, Page } from "playwright-core";
import { onTestFinished } from "vitest";
import { REFRESH_HEADER } from "../../src/console/refresh.ts";
import { createToken } from "../../src/operations/tokens.ts";
import { ADMIN } from "../../src/store/tokens.ts";
import { launchBrowser } from "./browser.ts";
import { BUILD_ENV, BUILD_FILES } from "./builds.ts";
import { gitea } from "./gitea.ts";
import { API_TOKEN, createInstance, type Instance } from "./instance.ts";

export const MARKUP = `"><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`;

/** Set once the tests run. Tasks are only recorded, unless they say `tracker: gitea` or their event is from Gitea. */
export let instance: Instance;
let browser: Browser;

const files: Record<string, string> = { ...BUILD_FILES };
const env: Record<string, string> = {
  ...BUILD_ENV,
  ISSUE_SINK: "null,gitea",
  GITEA_URL: gitea().url,
  GITEA_TOKEN: gitea().token,
  TEMPORAL_UI_URL: "http://temporal.example",
};

/** Adds files to the project, and settings to the service. Call it at the top of a module, before the service starts. */
export function addToProject(moreFiles: Record<string, string>, moreEnv: Record<string, string> = {}) {
  const taken = Object.keys(moreFiles).find((name) => name in files);
  if (taken) throw new Error(`Another module has added ${taken}.`);
  Object.assign(files, moreFiles);
  Object.assign(env, moreEnv);
}

export async function startConsole() {
  [instance, browser] = await Promise.all([createInstance({ env, files }), launchBrowser()]);
  await instance.start();
}

export async function stopConsole() {
  await browser?.close();
  await instance?.remove();
}

/**
 * Its tab counts as hidden, so the page stays as it was loaded however long a test takes. `setHidden` and `refresh`
 * change that.
 */
export async function newPage(options = {}) {
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  page.setDefaultTimeout(90_000);
  await page.addInitScript(`Object.defineProperty(document, "hidden", { get: () => window.hidden ?? true })`);
  return page;
}

export async function setHidden(page: Page, hidden: boolean) {
  await page.evaluate(`window.hidden = ${hidden}; document.dispatchEvent(new Event("visibilitychange"))`);
}

/** Has the page fetch itself once, by showing its tab until it has asked. The answer is patched in soon after. */
export async function refresh(page: Page) {
  const asked = page.waitForRequest((request) => REFRESH_HEADER in request.headers());
  await setHidden(page, false);
  await asked;
  await page.evaluate("window.hidden = true");
}

export async function press(page: Page, name: string, within = page.locator("body")) {
  await Promise.all([page.waitForEvent("load"), within.getByRole("button", { name, exact: true }).click()]);
}

export async function follow(page: Page, name: string) {
  await Promise.all([page.waitForEvent("load"), page.getByRole("link", { name, exact: true }).first().click()]);
}

export async function signIn(page: Page, address: string, token = API_TOKEN) {
  await page.goto(address);
  await page.getByLabel("API token").fill(token);
  await press(page, "Sign in");
  return page;
}

/** Signs in with a bare request, which spares the browser a page. */
export async function open(path: string, token = API_TOKEN) {
  const page = await newPage();
  await page.request.post(`${instance.url}/sign-in`, {
    form: { token },
    headers: { origin: instance.url },
    maxRedirects: 0,
  });
  await page.goto(`${instance.url}/${path}`);
  return page;
}

export const textOf = (page: Page) => page.locator("main").innerText();
export const titleOf = (page: Page) => page.locator("h1").innerText();
export const tokenWith = async (name: string, ...scopes: string[]) =>
  (await createToken(instance.store, ADMIN, { name, scopes })).token;
export const statusOf = async (id: string) =>
  (await instance.db.activityDefinition.findUniqueOrThrow({ where: { id } })).status;
export const stepsOf = async (eventId: string) => (await instance.runsOf(eventId))[0]?.steps.map((step) => step.status);

export async function serve(listener: RequestListener) {
  const server: Server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Posts a form with the page's cookies and form token, as its own buttons would. */
export async function post(page: Page, path: string, fields: Record<string, string>) {
  const form_token = await page.locator("[name=form_token]").first().inputValue();
  return page.request.post(`${instance.url}/${path}`, { form: { form_token, ...fields }, maxRedirects: 0 });
}

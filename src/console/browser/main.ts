/** The console's only script. It keeps a page of open work current by fetching the page's own address again. */
import { REFRESH_HEADER } from "../refresh.ts";
import { keepTyped, tell } from "./banner.ts";
import { patch } from "./patch.ts";

const PAUSE_MS = 3000;
const LONGEST_PAUSE_MS = 60_000;
const TIMEOUT_MS = 20_000;
/** The pause is at least this many times as long as the last answer took, so open tabs cannot keep a service busy. */
const REST = 10;

/** Why the page is not current, and the label of a link that loads it anew. */
type Trouble = [reason: string, link?: string];

let currentAt = new Date();
let timer: number | undefined;
let underWay: AbortController | undefined;

function assetsOf(page: Document): string {
  const elements = [...page.head.querySelectorAll("script, link")];
  return elements.map((element) => element.getAttribute("src") ?? element.getAttribute("href")).join();
}

async function fetchPage(stop: AbortSignal): Promise<Document | Trouble> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(TIMEOUT_MS)]);
  try {
    const response = await fetch(location.href, { headers: { [REFRESH_HEADER]: "1" }, redirect: "manual", signal });
    if (response.type === "opaqueredirect" || response.status === 401) return ["You are signed out.", "Sign in"];
    if (response.status === 404) return ["What it shows no longer exists.", "Reload"];
    if (!response.ok) return [`The service answers with the status ${response.status}. Trying again…`];
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return assetsOf(page) === assetsOf(document) ? page : ["The console has been updated.", "Reload"];
  } catch {
    return ["The service does not answer. Trying again…"];
  }
}

function show(page: Element, fresh: Document | Trouble): void {
  const patched = fresh instanceof Document && patch(page, fresh);
  if (!patched) {
    const [reason, link] = Array.isArray(fresh) ? fresh : ["It has changed behind this dialog."];
    tell(`This page is not current: it is from ${currentAt.toISOString().slice(11, 19)} UTC. ${reason}`, link);
    return;
  }
  currentAt = new Date();
  keepTyped(patched.homeless);
  if (patched.outdated)
    tell("This has changed since you opened it. The buttons act only on what you saw then.", "Reload");
  else tell("");
}

async function refresh(page: Element): Promise<void> {
  if (document.hidden) return;
  underWay = new AbortController();
  const { signal } = underWay;
  const began = performance.now();
  const fresh = await fetchPage(signal);
  if (signal.aborted) return;
  const rest = fresh instanceof Document ? REST * (performance.now() - began) : 0;
  refreshIn(page, Math.min(Math.max(PAUSE_MS, rest), LONGEST_PAUSE_MS));
  show(page, fresh);
}

/** Takes the place of any refresh that is due or under way. */
function refreshIn(page: Element, ms: number): void {
  clearTimeout(timer);
  underWay?.abort();
  timer = setTimeout(() => void refresh(page), ms);
}

const live = document.querySelector("[data-live]");
if (live) {
  refreshIn(live, PAUSE_MS);
  document.addEventListener("visibilitychange", () => refreshIn(live, 0));
  // The page is about to be left, and the second half of a double click has to find the same form.
  document.addEventListener("submit", () => refreshIn(live, TIMEOUT_MS));
}

// A browser may keep the page for its Back button, and a notice is shown once.
addEventListener("pagehide", () => {
  for (const notice of document.querySelectorAll(".notice")) notice.remove();
});

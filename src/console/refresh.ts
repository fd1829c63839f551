/** What the server and the script in browser/ agree on. */

/** Marks the requests by which the script keeps a page current. */
export const REFRESH_HEADER = "x-console-refresh";

/** The routes of the pages that show open work. */
export const LIVE_PAGES = [
  "/",
  "/health",
  "/definitions",
  "/definitions/*",
  "/events",
  "/refused",
  "/parked",
  "/runs",
  "/runs/*",
  "/waits",
  "/tasks",
  "/approvals",
  "/approvals/*",
];

/**
 * What `commands` times. A case has a `route` (with its `body`), a `command`, or both. `prepare` is not timed, and
 * gives what stands for `{id}`. `act` replaces the plain call.
 */
import { randomUUID } from "node:crypto";
import { md5 } from "../lib/history.js";
import { until } from "../lib/measure.js";

/** `connect` needs a forge. The rows `ingest` and `lsp` time webhooks and the language server. */
export const LEFT_OUT = ["help", "lsp", "connect", "POST /api/connect", "POST /webhooks/{source}"];

const PING = { type: "bench.ping", attributes: { note: "hello" } };
const fresh = () => `x-${randomUUID()}`;
const drafts = (site, pattern) => ({
  files: Object.entries(site.files).flatMap(([path, content]) => (pattern.test(path) ? { path, content } : [])),
});

/** Starts a run, and gives the id that `sql` finds for it once it has come that far. */
function fromRun(definition, sql) {
  return async ({ request, database }) => {
    const { id } = await request("POST /api/definitions/{id}/run", definition);
    return until(`a run of ${definition}`, async () => (await database.query(sql, [id]))[0]?.id);
  };
}
const approval = fromRun("gated", "SELECT id FROM approvals WHERE run_id = $1");
const openRun = fromRun("gated", "SELECT run_id AS id FROM approvals WHERE run_id = $1");
const failedRun = fromRun("failing", "SELECT id FROM activity_runs WHERE id = $1 AND status = 'failed'");
const heldTask = fromRun("capped", "SELECT id FROM task_spawn_log WHERE run_id = $1 AND status = 'held'");
const openWait = fromRun("waiting", "SELECT id FROM rule_waits WHERE run_id = $1");

/** `prepare`, and then this request for its id. */
function after(route, prepare) {
  return async (site) => {
    const id = await prepare(site);
    await site.request(route, id);
    return id;
  };
}

async function parked({ database }) {
  const id = fresh();
  const payload = JSON.stringify({ ...PING, id, version: 1, publisher: "bench", timestamp: new Date() });
  await database.query("INSERT INTO parked_messages (id, payload, reason) VALUES ($1, $2, 'bench')", [id, payload]);
  return id;
}

async function token({ request }) {
  const name = fresh();
  await request("POST /api/tokens", "", { name });
  return name;
}

async function scheduledOnce({ database }) {
  const sql = "SELECT definition_id FROM schedules WHERE definition_id LIKE 'once-%' AND NOT cancelled";
  return (await database.query(sql))[0].definition_id;
}

async function backedUp({ cli, lab }) {
  const file = fresh();
  await cli(["backup", file]);
  return { file, url: (await lab.database()).url };
}

const LISTS = "events deliveries parked definitions schedules repositories actions runs waits tasks approvals tokens";

// biome-ignore format: one case a line
export const CASES = [
  ...LISTS.split(" ").map((list) => ({ route: `GET /api/${list}`, command: list })),
  ...["/healthz", "/readyz", "/metrics", "/api/overview", "/api/health", "/api/activity?per=day", "/api/openapi.json"].map((path) => ({ route: `GET ${path}` })),
  { route: "GET /api/runs/{id}", command: "runs {id}", prepare: () => `run-${md5("event500")}` },
  { route: "GET /api/explain?id={id}", command: "explain {id}", prepare: () => md5("event500") },
  { route: "GET /api/explain?id=rule3", command: "explain rule3" },
  { route: "GET /api/events?repo=acme/app3", command: "events --repo acme/app3" },
  { route: "POST /api/check", body: (_, site) => drafts(site, /^activity-definitions\/rule/), command: "check" },
  { route: "POST /api/backtest", body: (_, site) => drafts(site, /^drafts/), command: "backtest drafts" },
  { route: "POST /api/replay", body: () => ({ since: "30d", definition: "rule3", dry_run: true }), command: "replay --since 30d --definition rule3 --dry-run" },
  { route: "POST /api/tasks/close", body: () => ({ since: "30d", definition: "rule3", dry_run: true }), command: "tasks close --since 30d --definition rule3 --dry-run" },
  { route: "POST /api/schedules/{id}/backfill", body: () => ({ from: "2000-01-01", to: "2020-01-01", dry_run: true }), command: "backfill {id} --from 2000-01-01 --to 2020-01-01 --dry-run", prepare: () => "yearly" },
  { route: "POST /api/definitions/{id}/dry-run", command: "run {id} --dry-run", prepare: () => "by-hand" },
  { route: "POST /api/event-types/sync", command: "sync-event-types" },
  { route: "POST /api/definitions/sync", command: "sync" },
  { command: "test" },
  { command: "simulate push.json" },
  { command: "next yearly" },
  { command: "doctor" },
  { command: "prune" },
  { command: "backup {id}", prepare: fresh },
  { command: "restore", prepare: backedUp, act: ({ cli }, { file, url }) => cli(["restore", file], { DATABASE_URL: url }) },
  { command: "start --roles router --sync", act: async ({ start }) => (await start(["--roles", "router", "--sync"], { PORT: undefined })).stop() },

  // These change something, so they come last.
  { route: "POST /api/events", body: () => PING, command: "send push.json" },
  { route: "POST /api/definitions/{id}/run", body: () => ({ wait: 60 }), command: "run {id}", prepare: () => "by-hand" },
  { route: "POST /api/definitions/{id}/pause", command: "pause {id}", prepare: after("POST /api/definitions/{id}/resume", () => "rule1") },
  { route: "POST /api/definitions/{id}/resume", command: "resume {id}", prepare: after("POST /api/definitions/{id}/pause", () => "rule1") },
  { route: "POST /api/schedules/{id}/cancel", command: "cancel-scheduled {id}", prepare: scheduledOnce },
  { route: "POST /api/runs/{id}/pause", prepare: openRun },
  { route: "POST /api/runs/{id}/resume", prepare: after("POST /api/runs/{id}/pause", openRun) },
  { route: "POST /api/runs/{id}/cancel", command: "cancel {id}", prepare: openRun },
  { route: "POST /api/definitions/{id}/cancel", prepare: (site) => openRun(site).then(() => "gated") },
  { route: "POST /api/runs/{id}/retry", command: "retry {id}", prepare: failedRun },
  { route: "POST /api/runs/retry", body: () => ({ definition: "failing" }), prepare: failedRun },
  { route: "POST /api/runs/{id}/rollback", command: "rollback {id}", prepare: failedRun },
  { route: "GET /api/waits/{id}", command: "waits {id}", prepare: openWait },
  { route: "POST /api/waits/{id}/cancel", prepare: openWait },
  { route: "GET /api/approvals/{id}", command: "approvals {id}", prepare: approval },
  ...["approve", "reject"].map((verb) => ({ route: `POST /api/approvals/{id}/${verb}`, command: `${verb} {id}`, prepare: approval })),
  ...["release", "discard"].map((verb) => ({ route: `POST /api/tasks/${verb}`, body: (id) => ({ id }), command: `${verb} {id}`, prepare: heldTask })),
  ...["retry", "discard"].map((verb) => ({ route: `POST /api/parked/{id}/${verb}`, command: `parked --${verb} {id}`, prepare: parked })),
  { route: "POST /api/tokens", body: (name) => ({ name }), command: "tokens create {id}", prepare: fresh },
  { route: "POST /api/tokens/{id}/revoke", command: "tokens revoke {id}", prepare: token },
  { command: "new {id} --dir scratch", prepare: fresh },
  { command: "init" },
];

// Each page of the console, asked of two running services: one with a long history, and one with a short one.
import assert from "node:assert/strict";
import { CAPPED, DEFINITIONS, fill, GATED, historyFiles, WAITING } from "../lib/history.js";
import { byTurns, PATIENCE_MS, timed } from "../lib/measure.js";
import { importSource, inProject } from "../lib/product.js";
import { createProject, runNode } from "../sides/ours.js";
import { CASES } from "./history-cases.js";

const SHORT = 10_000;
const ROUND_MS = 500;

/** Every page has to have a case. */
async function chooseCases(only) {
  const { PAGES, FORMS } = await importSource("console/pages/index");
  const routes = Object.entries({ GET: PAGES, POST: FORMS }).flatMap(([method, pages]) =>
    Object.keys(pages).map((path) => `${method} ${path}`),
  );
  assert.deepEqual(
    Object.keys(CASES).sort(),
    routes.sort(),
    "history-cases.js needs cases for exactly the console's pages.",
  );
  const cases = Object.entries(CASES).flatMap(([route, variants]) =>
    variants.map(({ id = "", query = {}, name, ...rest }) => {
      const [method, path] = route.split(" ");
      const search = Object.keys(query).length > 0 ? `?${new URLSearchParams(query)}` : "";
      const label = `${route === "GET /" ? "GET / (overview)" : route.replace("*", "")}${name ?? id + decodeURIComponent(search)}`;
      return { ...rest, label, method, path: path.replace("*", id) + search };
    }),
  );
  return cases.filter(({ label }) => label.includes(only));
}

function projectFiles() {
  const files = historyFiles(DEFINITIONS);
  function add(id, before, text) {
    const path = `activity-definitions/${id}.md`;
    files[path] = files[path].replace(before, `${text}\n${before}`);
  }
  add(WAITING, "task:", "wait: { for: 60d }");
  add(GATED, "trigger:", "governance: { approval: always }");
  add(CAPPED, "trigger:", "governance: { max_tasks_per_hour: 1 }");
  files["activity-definitions/by-hand.md"] =
    "---\ntrigger: { type: manual }\nparams: { days: { type: integer, default: 3 } }\n---\n" +
    "```rule\nid: open\ntask: { repo: acme/ops, title: By hand }\n```\n";
  return files;
}

/** It has only the role `api`, so that nothing works the open work off. */
async function startSide(lab, size) {
  const project = await createProject(lab, projectFiles(), { nats: await lab.nats() });
  await project.cli(["sync"]);
  const ms = await timed(() => fill(project.database, size, { openWork: true }));
  console.log(`Filled ${size} events in ${(ms / 1000).toFixed(0)} s.`);
  await project.start(["--roles", "api"]);

  const send = (path, options) =>
    fetch(`http://127.0.0.1:${project.port}${path}`, {
      ...options,
      redirect: "manual",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
  const body = new URLSearchParams({ token: project.env.ACTIVITY_API_TOKEN });
  const signedIn = await send("/sign-in", { method: "POST", body });
  const headers = { cookie: signedIn.headers.get("set-cookie").split(";")[0] };
  const [, form_token] = /name="form_token" value="([^"]+)"/.exec(await (await send("/actions", { headers })).text());

  async function visit({ label, method, path, form, status = 200, shows = "</html>" }) {
    const response = await send(path, { method, headers, body: form && new URLSearchParams({ ...form, form_token }) });
    const page = await response.text();
    assert(
      response.status === status && page.includes(shows),
      `${label} gave ${response.status}: ${page.slice(-1500)}`,
    );
  }
  return { ...project, size, visit };
}

/** The rows that the service has read so far, by table. A connection reports its share when it ends. */
async function rowsRead({ query }) {
  await query(`
    SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name LIKE 'activity-core/%' AND query NOT LIKE 'LISTEN%'`);
  return query(`
    SELECT relname AS name, seq_tup_read + coalesce((SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relid = t.relid), 0) AS rows
    FROM pg_stat_user_tables t ORDER BY relname`);
}

/** Names the tables of which a page reads more in the long history. */
async function showReads(cases, sides) {
  for (const one of cases) {
    const [long, short] = await Promise.all(
      sides.map(async ({ visit, database }) => {
        await visit(one);
        const before = await rowsRead(database);
        await visit(one);
        return (await rowsRead(database)).map(({ name, rows }, index) => ({ name, rows: rows - before[index].rows }));
      }),
    );
    const total = (tables) => tables.reduce((sum, { rows }) => sum + rows, 0);
    const growing = long.flatMap(({ name, rows }, index) =>
      rows > 1.2 * short[index].rows + 50 ? `${name} ${rows} / ${short[index].rows}` : [],
    );
    console.log(`${one.label.padEnd(56)} ${total(long)} / ${total(short)} rows  ${growing.join(", ")}`);
  }
}

/** A quick page needs more turns for a steady median than a slow one, so it gets as many as fit, from 3 to 10. */
function turnsInRound(warmUp) {
  const turnMs = warmUp.reduce((sum, times) => sum + Math.min(...times), 0);
  return Math.max(3, Math.min(10, Math.floor(ROUND_MS / turnMs)));
}

async function backtest({ database, folder }) {
  const args = ["--expose-gc", inProject("bench/rows/history-backtest.js")];
  return JSON.parse((await runNode(args, folder, { DATABASE_URL: database.url })).stdout);
}

export const history = {
  title: "each page of the console and a backtest's memory, in a long history and in one of 10,000 events",
  size: 1_000_000,
  smoke: 1000,
  async run(lab, report, { rounds, size, only, reads, smoke }) {
    const cases = await chooseCases(only);
    const sides = [await startSide(lab, size), await startSide(lab, Math.min(size, SHORT))];
    if (reads) return showReads(cases, sides);
    const series = (results) => sides.map(({ size }, index) => ({ name: `${size} events`, values: results[index] }));

    for (const one of cases) {
      const once = ({ visit }) => timed(() => visit(one));
      const warmUp = await byTurns(sides, smoke ? 0 : 3, once);
      const results = await byTurns(sides, smoke ? 1 : rounds * turnsInRound(warmUp), once);
      report.compare(one.label, "ms", series(results), { atMost: 1.5, detail: true });
    }
    if (!"backtest".includes(only)) return;
    const backtests = await byTurns(sides, 1, backtest);
    const of = (key) => series(backtests.map((results) => results.map((result) => result[key])));
    report.compare("A backtest's peak live heap", "MiB", of("heap"), { atMost: 1.25 });
    report.compare("A backtest's peak resident memory", "MiB", of("rss"), { atMost: 2 });
    report.compare("A backtest's time", "s", of("seconds"), { detail: true });
  },
};

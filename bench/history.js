// Fills two databases on a real Postgres with a short and a long history, and compares the time of each list page and
// of `explain`, and the memory of `backtest`. It calls the operations that the CLI and the API share, so that the start
// of a process hides nothing.
// Usage: node bench/history.js [--small 10000] [--large 1000000] [--rounds 31] [--reads]
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { build } from "esbuild";

const { values } = parseArgs({
  options: {
    small: { type: "string", default: "10000" },
    large: { type: "string", default: "1000000" },
    rounds: { type: "string", default: "31" },
    // In place of the times: how many rows each case reads from which table or index, in the long history.
    reads: { type: "boolean" },
    // For the process that this one starts.
    "backtest-on": { type: "string" },
  },
});
const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const BUNDLE = inProject("dist/bench-history.js");
const DEFINITIONS = 20;
/** Small enough for a filtered page to be full in the short history too. */
const PAGE = 20;

function definition(index, title = "Review {{ event.branch }}") {
  const condition = `event.repo_full_name == "acme/app${index}" && event.on_default_branch`;
  const rule = `id: open\ncondition: ${condition}\ntask: { key: "{{ event.branch }}", title: "${title}" }`;
  return `---\ntrigger: { type: event, event_type: gitea.push }\n---\n\`\`\`rule\n${rule}\n\`\`\`\n`;
}

/** Over 29 days. One event in five has a run with one step, a third of which opened an issue. A few failed. */
async function fill(db, size) {
  await db.$executeRaw`
    INSERT INTO events (seq, id, publisher, type, version, timestamp, received_at, attributes, incomplete, delivery_id, revision, chain)
    SELECT n, md5('event' || n), 'gitea/webhook', CASE WHEN n % 50 = 1 THEN 'gitea.tag.created' ELSE 'gitea.push' END, 1, at, at,
           json_build_object('repo_full_name', 'acme/app' || n / 5 % ${DEFINITIONS}::int, 'private', false, 'sender', 'ana',
             'branch', 'b' || n % 7, 'on_default_branch', n % 5 = 0, 'head_message', repeat(md5(n::text), 6)),
           '{}', md5('delivery' || n), (SELECT max(id) FROM catalogue_revisions), '{}'
    FROM generate_series(1, ${size}::int) n, LATERAL (SELECT now() - interval '29 days' * (1 - n::float / ${size}::int) AS at) moment`;
  await db.$executeRaw`INSERT INTO event_repeats SELECT md5('repeat' || seq), seq FROM events WHERE seq % 20 = 0`;
  await db.$executeRaw`
    INSERT INTO activity_runs (id, definition_id, lineage, revision, summary, cause_id, event_seqs, cause_order, chain, priority,
                               status, outcomes, created_at, started_at, planned_at, finished_at)
    SELECT 'run-' || id, name, name, revision, type, 'event gitea/webhook ' || id, ARRAY[seq], seq, '{}', 50,
           CASE WHEN seq % 47 = 0 THEN 'failed' ELSE 'completed' END, '[{"rule": "open", "outcome": "matched", "reason": null}]',
           received_at, received_at, received_at, received_at
    FROM events, LATERAL (SELECT 'rule' || seq / 5 % ${DEFINITIONS}::int AS name) named WHERE seq % 5 = 0 ORDER BY seq`;
  await db.$executeRaw`
    INSERT INTO task_spawn_log (id, run_id, tracker, cause_id, lineage, rule_id, item, step_id, direction, phase, action, rollback,
                                leads, input, repo, status, outcome, issue_number, issue_url, issue_state, created_at, finished_at)
    SELECT md5(id), id, 'gitea', cause_id, lineage, 'open', '', 'task', 'do', 'main', 'issue.upsert', 'none', true,
           json_build_object('repo', 'acme/app', 'title', 'Review ' || seq, 'body', ''), 'acme/app',
           CASE WHEN done THEN 'done' ELSE 'failed' END,
           CASE WHEN made THEN 'created' WHEN done THEN 'repeated' END,
           CASE WHEN done THEN seq / 3 END, CASE WHEN done THEN 'https://git.example/acme/app/issues/' || seq / 3 END,
           CASE WHEN made AND seq % 11 = 0 THEN 'open' WHEN made THEN 'closed' END, created_at, finished_at
    FROM activity_runs, LATERAL (SELECT status = 'completed' AS done, status = 'completed' AND seq % 3 = 0 AS made) how
    ORDER BY seq`;
  await db.$executeRaw`VACUUM ANALYZE`;
}

/** Each takes a store and its number of events. A deep page starts in the middle. */
function cases(product) {
  const lists = [
    ["events", product.listEvents, 1, [{}, { type: "gitea.tag.created" }, { type: "gitea.repo.deleted" }]],
    [
      "runs",
      product.listRuns,
      5,
      [
        {},
        { definition: "rule3" },
        { status: "failed" },
        { status: "running" },
        { definition: "rule3", status: "cancelled" },
      ],
    ],
    [
      "tasks",
      product.listTasks,
      5,
      [
        {},
        { definition: "rule3" },
        { status: "created" },
        { status: "failed" },
        { definition: "rule3", status: "held" },
      ],
    ],
  ];
  const pages = lists.flatMap(([name, list, eventsPerRow, filters]) =>
    filters.flatMap((filter) => {
      const label = [name, ...Object.entries(filter).map(([key, value]) => `--${key} ${value}`)].join(" ");
      const deep = (size) => ({ ...filter, limit: PAGE, cursor: String(Math.floor(size / eventsPerRow / 2)) });
      return [
        [label, (store) => list(store, { ...filter, limit: PAGE })],
        [`${label}, deep`, (store, size) => list(store, deep(size))],
      ];
    }),
  );
  const md5 = (text) => createHash("md5").update(text).digest("hex");
  const explained = {
    "an event with a run": md5("event500"),
    "an event without one": md5("event502"),
    "a delivery": md5("delivery500"),
    "a repeated delivery": md5("repeat500"),
    "a run": `run-${md5("event500")}`,
    "an issue": "https://git.example/acme/app/issues/40",
  };
  return [
    ...pages,
    ["definitions", (store) => product.listDefinitions(store)],
    ["approvals", (store) => product.listApprovals(store)],
    ["schedules", (store) => product.listSchedules(store)],
    ...Object.entries(explained).map(([what, id]) => [`explain ${what}`, (store) => product.explain(store, id)]),
  ];
}

function storeAt(product, url) {
  const db = product.createDatabase(url);
  return { db, catalogues: product.createCatalogues(db) };
}

/** In a process of its own. The live heap is measured after a full collection, twenty times along the way. */
async function backtestHere(url) {
  const product = await import(BUNDLE);
  const store = storeAt(product, url);
  let [heap, next] = [0, 0];
  function onProgress(_definition, share) {
    if (share < next) return;
    next = share + 0.05;
    globalThis.gc();
    heap = Math.max(heap, process.memoryUsage().heapUsed);
  }
  const files = [{ path: "rule3.md", content: definition(3, "Look at {{ event.branch }}") }];
  const start = performance.now();
  const { definitions } = await product.backtest(store, {
    files,
    since: new Date(Date.now() - 30 * 86_400_000),
    onProgress,
  });
  const seconds = (performance.now() - start) / 1000;
  const rss = process.resourceUsage().maxRSS * 1024;
  console.log(JSON.stringify({ heap, rss, seconds, events: definitions[0].events.tried }));
  await store.db.$disconnect();
}

function report(label, [small, large], unit, limit) {
  const ratio = large / small;
  const verdict = ratio > limit ? `  over the limit of ${limit}` : "";
  console.log(`${label.padEnd(56)} ${large.toFixed(2)} / ${small.toFixed(2)} ${unit} = ${ratio.toFixed(2)}${verdict}`);
  if (ratio > limit) process.exitCode = 1;
}

async function measure(product, histories) {
  console.log(`Node ${process.version}, ${process.arch}, ${cpus().length} cores`);
  console.log(`${values.large} / ${values.small} events; medians of ${values.rounds}; pages of ${PAGE}`);
  for (const [label, run] of cases(product)) {
    const times = histories.map(() => []);
    // By turns, so that a busy moment slows both. The first round only warms up.
    for (let round = 0; round <= Number(values.rounds); round++) {
      for (const [index, { store, size }] of histories.entries()) {
        const start = performance.now();
        await run(store, size);
        if (round > 0) times[index].push(performance.now() - start);
      }
    }
    const medians = times.map((all) => all.toSorted((a, b) => a - b)[Math.floor(all.length / 2)]);
    report(label, medians, "ms", 2);
  }

  const backtests = [];
  for (const { url } of histories) {
    const args = ["--expose-gc", fileURLToPath(import.meta.url), "--backtest-on", url];
    backtests.push(JSON.parse((await promisify(execFile)(process.execPath, args)).stdout));
  }
  const mib = (name) => backtests.map((one) => one[name] / 2 ** 20);
  report("backtest: peak live heap", mib("heap"), "MiB", 1.25);
  report("backtest: peak resident memory", mib("rss"), "MiB", 2);
  console.log(`backtest: ${backtests[1].events} events in ${backtests[1].seconds.toFixed(1)} s`);
}

async function main() {
  const modules = ["services/index", "settings", "store/database", "store/catalogue"].concat(
    [
      "sync",
      "events",
      "runs",
      "tasks",
      "definitions",
      "approvals",
      "schedules",
      "explain/explain",
      "history/backtest",
    ].map((name) => `operations/${name}`),
  );
  const stdin = {
    contents: modules.map((name) => `export * from "./${name}.ts";`).join(""),
    resolveDir: inProject("src"),
  };
  await build({ stdin, outfile: BUNDLE, bundle: true, format: "esm", platform: "node", packages: "external" });
  const product = await import(BUNDLE);

  const folder = mkdtempSync(join(tmpdir(), "bench-history-"));
  mkdirSync(join(folder, "activity-definitions"));
  for (let index = 0; index < DEFINITIONS; index++) {
    writeFileSync(join(folder, `activity-definitions/rule${index}.md`), definition(index));
  }
  const { ACTIVITY_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  const settings = product.loadSettings({ ACTIVITY_CACHE_DIR, XDG_CACHE_HOME }, folder);
  const servers = await product.acquireServers(settings, ["postgres"], console.log);
  const admin = product.createDatabase(servers.databaseUrl);
  const histories = [];
  try {
    for (const name of ["small", "large"]) {
      await admin.$executeRawUnsafe(`CREATE DATABASE ${name}`);
      const url = new URL(`/${name}`, servers.databaseUrl).href;
      const history = { url, store: storeAt(product, url), size: Number(values[name]) };
      histories.push(history);
      await product.migrate(history.store.db, url);
      await product.syncFiles(history.store, settings, { what: "everything" });
      console.log(`Storing ${history.size} events…`);
      await fill(history.store.db, history.size);
    }
    if (values.reads) await showReads(product, histories[1]);
    else await measure(product, histories);
  } finally {
    await Promise.all([admin, ...histories.map(({ store }) => store.db)].map((db) => db.$disconnect()));
    await servers.release();
    rmSync(folder, { recursive: true });
    rmSync(BUNDLE);
  }
}

async function showReads(product, { store, size }) {
  for (const [label, run] of cases(product)) {
    await run(store, size);
    const read = await store.db.$transaction(async (db) => {
      const counts = () => db.$queryRaw`
        SELECT relname AS name, pg_stat_get_xact_tuples_returned(oid)::int AS rows FROM pg_class
        WHERE relnamespace = 'public'::regnamespace`;
      const before = new Map((await counts()).map(({ name, rows }) => [name, rows]));
      await run({ ...store, db }, size);
      return (await counts()).map(({ name, rows }) => [name, rows - before.get(name)]).filter(([, rows]) => rows > 0);
    });
    console.log(`${label.padEnd(56)} ${read.map((one) => one.join(" ")).join(", ")}`);
  }
}

await (values["backtest-on"] ? backtestHere(values["backtest-on"]) : main());

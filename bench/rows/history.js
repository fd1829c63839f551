// It calls the operations that the CLI and the API share, so that the start of a process hides nothing.
import { DEFINITIONS, fill, historyFiles, md5 } from "../lib/history.js";
import { byTurns, timed } from "../lib/measure.js";
import { importSource, inProject } from "../lib/product.js";
import { createProject, runNode } from "../sides/ours.js";

const OPERATIONS = ["events", "runs", "tasks", "definitions", "approvals", "schedules", "explain/explain"];
/** Small enough for a filtered page to be full in the short history too. */
const PAGE = 20;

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

async function showReads(chosen, { store, size }) {
  for (const [label, run] of chosen) {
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

async function createHistory(lab, product, size) {
  const { database, cli, folder } = await createProject(lab, historyFiles(DEFINITIONS));
  await cli(["sync-activity-definitions"]);
  await fill(database, size);
  const db = product.createDatabase(database.url);
  lab.defer(() => db.$disconnect());
  return { size, folder, url: database.url, store: { db, catalogues: product.createCatalogues(db) } };
}

async function backtest({ url, folder }) {
  const args = ["--expose-gc", inProject("bench/rows/history-backtest.js")];
  return JSON.parse((await runNode(args, folder, { DATABASE_URL: url })).stdout);
}

export const history = {
  title: "list pages, `explain` and a backtest's memory, in a long history and in one of 10,000 events",
  size: 200_000,
  smoke: 1000,
  async run(lab, report, { rounds, size, only, reads }) {
    const modules = ["store/database", "store/catalogue", ...OPERATIONS.map((name) => `operations/${name}`)];
    const product = await importSource(...modules);
    const histories = [
      await createHistory(lab, product, size),
      await createHistory(lab, product, Math.min(size, 10_000)),
    ];
    const chosen = cases(product).filter(([label]) => label.includes(only));
    if (reads) return showReads(chosen, histories[0]);
    const series = (results) =>
      histories.map(({ size }, index) => ({ name: `${size} events`, values: results[index] }));

    for (const [label, run] of chosen) {
      const once = ({ store, size }) => timed(() => run(store, size));
      await byTurns(histories, 1, once);
      // These are short, and so need more turns.
      report.compare(label, "ms", series(await byTurns(histories, 10 * rounds, once)), { atMost: 2, detail: true });
    }
    if (!"backtest".includes(only)) return;
    const backtests = await byTurns(histories, 1, backtest);
    const of = (key) => series(backtests.map((results) => results.map((result) => result[key])));
    report.compare("A backtest's peak live heap", "MiB", of("heap"), { atMost: 1.25 });
    report.compare("A backtest's peak resident memory", "MiB", of("rss"), { atMost: 2 });
    report.compare("A backtest's time", "s", of("seconds"), { detail: true });
  },
};

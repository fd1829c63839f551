// Runs the rows of docs/performance.md. Exit status 1 means a failed check or a missed target.
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { Command, InvalidArgumentError } from "commander";
import { Lab } from "./lib/lab.js";
import { Report } from "./lib/report.js";
import { backlog } from "./rows/backlog.js";
import { check } from "./rows/check.js";
import { commands } from "./rows/commands.js";
import { definitions } from "./rows/definitions.js";
import { history } from "./rows/history.js";
import { ingest } from "./rows/ingest.js";
import { latency } from "./rows/latency.js";
import { lsp } from "./rows/lsp.js";
import { rows } from "./rows/rows.js";
import { schedules } from "./rows/schedules.js";
import { stale } from "./rows/stale.js";
import { start } from "./rows/start.js";
import { events, runs } from "./rows/throughput.js";
import { waits } from "./rows/waits.js";

/** A row has a `title`, its usual `size` and that of a `smoke` run, and `run(lab, report, options)`. */
const ROWS = {
  ingest,
  events,
  runs,
  latency,
  definitions,
  backlog,
  commands,
  check,
  lsp,
  start,
  schedules,
  history,
  waits,
  rows,
  stale,
};

function positive(text) {
  if (Number.isInteger(Number(text)) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be a whole number above 0.");
}

const program = new Command("bench")
  .argument("[row...]", `any of ${Object.keys(ROWS).join(", ")} (default: all)`)
  .option("--rounds <count>", "turns of each side (default: 3)", positive)
  .option("--seconds <count>", "how long a turn should take, where no size is given", positive, 5)
  .option("--size <count>", "the row's size, as docs/performance.md defines it", positive)
  .option("--connections <count>", "connections of the load generator", positive, 64)
  .option("--only <text>", "commands, history: only the cases with this in their name", "")
  .option("--reads", "history: count the rows that each case reads, in place of timing it")
  .option("--smoke", "one tiny round, which proves the checks and measures nothing")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const options = program.opts();
const names = program.args.length > 0 ? program.args : Object.keys(ROWS);
const unknown = names.find((name) => !Object.hasOwn(ROWS, name));
if (unknown) program.error(`There is no row ${unknown}. The rows are ${Object.keys(ROWS).join(", ")}.`);

let lab;
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => Promise.resolve(lab?.close()).finally(() => process.exit(1)));
}

const report = new Report({ judges: !options.smoke });
report.fact(
  `${availableParallelism()} cores (${cpus()[0]?.model}, ${process.arch}), ${(totalmem() / 2 ** 30).toFixed(0)} GiB`,
);
report.fact(`${type()} ${release()}, Node ${process.version}`);
for (const name of names) {
  const row = ROWS[name];
  const size = options.size ?? (options.smoke ? row.smoke : row.size);
  const rounds = options.rounds ?? (options.smoke ? 1 : 3);
  lab = new Lab(report);
  await report.row(name, row.title, () => row.run(lab, report, { ...options, size, rounds }));
  await lab.close();
}
process.exitCode = report.finish() ? 0 : 1;

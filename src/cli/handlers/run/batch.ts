import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import pMap from "p-map";
import { messageOf, refuse, UserError } from "../../../common/errors.ts";
import { digest } from "../../../common/json.ts";
import type { Settings } from "../../../config/settings.ts";
import { type BatchLine, MAX_BATCH_BYTES, readBatch } from "../../../language/manual/batch-file.ts";
import { ParamsError } from "../../../language/manual/by-hand.ts";
import { awaitRun, requireWorker } from "../../../operations/await-run.ts";
import {
  type CheckedRequest,
  checkRequest,
  type ManualRequest,
  queueRequest,
  rehearseManualRun,
} from "../../../operations/manual-runs.ts";
import { summaryOfWaits } from "../../../operations/waits.ts";
import type { CatalogueStore } from "../../../sync/revise.ts";
import { type JsonOption, note, print } from "../../output.ts";
import { describeRehearsal } from "../../rehearsal.ts";
import { endDryRun, hasFailed, STALLED, warn } from "./report.ts";

export interface BatchOptions extends JsonOption {
  async?: boolean;
  dryRun?: boolean;
  maxParallel?: number;
  failFast?: boolean;
}

interface Batch {
  name: string;
  lines: BatchLine[];
}

interface Item {
  line: number;
  id: string | null;
  /** A run's status, or `queued`, `waiting` (for a person or a worker) or `not_started`. */
  status: string;
  error: string | null;
}

const MAX_PARALLEL = 100;
const MAX_PROBLEMS_SHOWN = 50;

export async function readBatchFile(file: string): Promise<Batch> {
  const name = file === "-" ? "standard input" : file;
  const stream = createReadStream(file, { end: MAX_BATCH_BYTES, fd: file === "-" ? 0 : undefined });
  const bytes = await buffer(stream).catch((error: unknown) => {
    throw new UserError(`Cannot read ${name}: ${messageOf(error)}`);
  });
  return { name, lines: readBatch(name, bytes) };
}

export async function runBatch(
  store: CatalogueStore,
  settings: Settings,
  shared: ManualRequest,
  batch: Batch,
  options: BatchOptions,
): Promise<void> {
  const { maxParallel = 4 } = options;
  if (!(maxParallel >= 1 && maxParallel <= MAX_PARALLEL)) {
    refuse(`--max-parallel is a whole number from 1 to ${MAX_PARALLEL}.`);
  }
  if (options.dryRun) {
    const items = await checkLines(batch, shared, (request) => rehearseManualRun(store, settings, request));
    print(options, { items }, () => items.map((item) => `Line ${item.line}\n${describeRehearsal(item)}`).join("\n\n"));
    return endDryRun(items);
  }

  const catalogue = await store.catalogues.latest();
  const requests = await checkLines(batch, shared, (request) => checkRequest(store, catalogue, request));
  if (!options.async && requests.some(({ run }) => run)) await requireWorker(store);
  const items = await runLines(store, requests, { ...options, maxParallel: options.async ? 1 : maxParallel });
  const totals: Record<string, number> = {};
  for (const { status } of items) totals[status] = (totals[status] ?? 0) + 1;
  const counts = Object.entries(totals).map(([status, count]) => `${count} ${status.replace("_", " ")}`);
  print(options, { items, totals }, () => `${items.length} in all: ${counts.join(", ")}`);
}

/** Gives what `check` makes of each line, or throws with the problems of them all. */
async function checkLines<Checked extends { warnings: string[] }>(
  { name, lines }: Batch,
  shared: ManualRequest,
  check: (request: ManualRequest) => Promise<Checked>,
): Promise<(Checked & { line: number })[]> {
  const checked: (Checked & { line: number })[] = [];
  const problems: string[] = [];
  const repeats = new Map<string, number>();
  for (const { line, ...read } of lines) {
    if ("problem" in read) {
      problems.push(`${name}:${line}: ${read.problem}`);
      continue;
    }
    // A line is known by its value, so that a batch can be mended, sorted or added to and then run again.
    const params = { ...shared.params, ...read.params };
    try {
      const idempotencyKey = shared.idempotencyKey?.trim() && `${shared.idempotencyKey} ${identify(params, repeats)}`;
      const result = await check({ ...shared, params, idempotencyKey });
      warn(result.warnings, `${name}:${line}: `);
      checked.push({ line, ...result });
    } catch (error) {
      if (!(error instanceof ParamsError)) throw error;
      problems.push(...error.problems.map((problem) => `${name}:${line}: ${problem}`));
    }
  }
  if (problems.length === 0) return checked;
  const more = problems.length > MAX_PROBLEMS_SHOWN ? [`and ${problems.length - MAX_PROBLEMS_SHOWN} more`] : [];
  const report = ["No run was started, because of these lines:", ...problems.slice(0, MAX_PROBLEMS_SHOWN), ...more];
  refuse(report.join("\n"));
}

function identify(params: object, repeats: Map<string, number>): string {
  const value = digest(params);
  const count = (repeats.get(value) ?? 0) + 1;
  repeats.set(value, count);
  return `${value} ${count}`;
}

async function runLines(
  store: CatalogueStore,
  requests: (CheckedRequest & { line: number })[],
  options: BatchOptions,
): Promise<Item[]> {
  let stopped = false;
  let ended = 0;

  async function runLine({ line, ...request }: (typeof requests)[number]): Promise<Item> {
    if (stopped) return { line, id: null, status: "not_started", error: null };
    const { id } = await queueRequest(store, request);
    if (options.async) return { line, id, status: "queued", error: null };
    const { run, stalled } = await awaitRun(store, id, (what) => note(`line ${line} is waiting for ${what}`));
    const status = stalled ? "waiting" : run.status;
    const detail = stalled ? STALLED[stalled] : (run.error ?? summaryOfWaits(run)?.reason);
    note(`[${++ended}/${requests.length}] line ${line}: ${status}, ${id}${detail ? `: ${detail}` : ""}`);
    if (hasFailed(status) || stalled === "worker") process.exitCode = 1;
    if ((hasFailed(status) && options.failFast) || stalled === "worker") stopped = true;
    return { line, id, status, error: run.error };
  }

  return pMap(requests, runLine, { concurrency: options.maxParallel });
}

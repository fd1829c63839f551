import { refuse } from "../../../common/errors.ts";
import type { JsonObject } from "../../../common/json.ts";
import { show } from "../../../language/events/values.ts";
import type { Rehearsal } from "../../../language/testing/rehearse.ts";
import { awaitRun, requireWorker } from "../../../operations/await-run.ts";
import { checkRequest, type ManualRequest, queueRequest, rehearseManualRun } from "../../../operations/manual-runs.ts";
import { showRun } from "../../../operations/runs.ts";
import type { CatalogueStore } from "../../../sync/revise.ts";
import { commandCaller } from "../../caller.ts";
import { note, print } from "../../output.ts";
import { describeRehearsal } from "../../rehearsal.ts";
import { describeRun } from "../../runs.ts";
import { withStore } from "../../store.ts";
import { type BatchOptions, readBatchFile, runBatch } from "./batch.ts";
import { endDryRun, hasFailed, STALLED, warn } from "./report.ts";

interface Options extends BatchOptions {
  param?: string[];
  idempotencyKey?: string;
  priority?: number;
  token?: string;
  batch?: string;
}

export async function run(definition: string, options: Options): Promise<void> {
  const { idempotencyKey, priority, maxParallel, failFast } = options;
  if (options.batch === undefined && (maxParallel !== undefined || failFast)) {
    refuse("--max-parallel and --fail-fast go with --batch FILE.");
  }
  const params = readPairs(options.param ?? []);
  const batch = options.batch === undefined ? null : await readBatchFile(options.batch);
  await withStore(async (store, settings) => {
    const caller = await commandCaller(store, settings, options.token);
    const request = { definition, params, idempotencyKey, priority, caller };
    if (batch) await runBatch(store, settings, request, batch, options);
    else if (options.dryRun) printDryRun(await rehearseManualRun(store, settings, request), options);
    else await runOnce(store, request, options);
  }, options);
}

function readPairs(pairs: string[]): JsonObject {
  const params = new Map<string, string>();
  for (const pair of pairs) {
    const at = pair.indexOf("=");
    if (at < 1) refuse(`--param takes name=value, not ${show(pair)}.`);
    const name = pair.slice(0, at).trim();
    if (params.has(name)) refuse(`--param ${name} is given twice. A list is ${name}=a,b.`);
    params.set(name, pair.slice(at + 1));
  }
  return Object.fromEntries(params);
}

function printDryRun(rehearsal: Rehearsal & { warnings: string[] }, options: Options): void {
  warn(rehearsal.warnings);
  print(options, rehearsal, describeRehearsal);
  endDryRun([rehearsal]);
}

async function runOnce(store: CatalogueStore, request: ManualRequest, options: Options): Promise<void> {
  const checked = await checkRequest(store, await store.catalogues.latest(), request);
  warn(checked.warnings);
  if (checked.run && !options.async) await requireWorker(store);
  const { id, created, warnings } = await queueRequest(store, checked);
  if (!created) note("This idempotency key has its run already, so no other was started.");
  if (options.async) return print(options, { ...(await showRun(store, id)), created, warnings }, () => id);

  const { run, stalled } = await awaitRun(store, id, (what) => note(`${id} is waiting for ${what}`));
  print(options, { ...run, created, warnings }, describeRun);
  if (stalled) note(`${STALLED[stalled]} \`activity-core runs ${id}\` shows how it stands.`);
  if (hasFailed(run.status) || stalled === "worker") process.exitCode = 1;
}

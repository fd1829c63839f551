import { UserError } from "../../../language/errors.ts";
import { show } from "../../../language/events/values.ts";
import type { JsonObject } from "../../../language/json.ts";
import { awaitRun, requireWorker } from "../../../operations/await-run.ts";
import { checkRequest, type ManualRequest, queueRequest, rehearseManualRun } from "../../../operations/manual-runs.ts";
import { showRun } from "../../../operations/runs.ts";
import type { Settings } from "../../../settings.ts";
import type { CatalogueStore } from "../../../store/sync/revise.ts";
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
    throw new UserError("--max-parallel and --fail-fast go with --batch FILE.", "invalid");
  }
  const params = readPairs(options.param ?? []);
  const batch = options.batch === undefined ? null : await readBatchFile(options.batch);
  await withStore(async (store, settings) => {
    const caller = await commandCaller(store, settings, options.token);
    const request = { definition, params, idempotencyKey, priority, caller };
    if (batch) await runBatch(store, settings, request, batch, options);
    else if (options.dryRun) await dryRun(store, settings, request, options);
    else await runOnce(store, request, options);
  }, options);
}

function readPairs(pairs: string[]): JsonObject {
  const params = new Map<string, string>();
  for (const pair of pairs) {
    const at = pair.indexOf("=");
    if (at < 1) throw new UserError(`--param takes name=value, not ${show(pair)}.`, "invalid");
    const name = pair.slice(0, at).trim();
    if (params.has(name)) throw new UserError(`--param ${name} is given twice. A list is ${name}=a,b.`, "invalid");
    params.set(name, pair.slice(at + 1));
  }
  return Object.fromEntries(params);
}

async function dryRun(
  store: CatalogueStore,
  settings: Settings,
  request: ManualRequest,
  options: Options,
): Promise<void> {
  const rehearsal = await rehearseManualRun(store, settings, request);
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

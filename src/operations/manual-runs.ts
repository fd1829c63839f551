/** Runs that somebody asks for. */

import { randomUUID } from "node:crypto";
import { SECOND } from "../common/duration.ts";
import { refuse, UserError } from "../common/errors.ts";
import { canonicalJson, digest, type JsonObject } from "../common/json.ts";
import type { Settings } from "../config/settings.ts";
import { type NewRun, queueRuns, runIdOf } from "../engine/queue.ts";
import { getRun } from "../engine/runs.ts";
import { StepFailure } from "../engine/step-errors.ts";
import type { ActivityDefinition } from "../language/definition.ts";
import { formatTimestamp } from "../language/events/values.ts";
import { manualCause, requireActive, whyNotActive } from "../language/manual/by-hand.ts";
import { checkParams } from "../language/manual/params.ts";
import { causesOf, hasEvent } from "../language/planning/scope-types.ts";
import type { Write } from "../language/policy/reads.ts";
import { type Rehearsal, rehearse } from "../language/testing/rehearse.ts";
import { definitionNamed, type StoredCatalogue } from "../store/catalogue.ts";
import { type Caller, requireScope } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { configureForges } from "../trackers/configure.ts";
import { TrackerError } from "../trackers/sink.ts";
import { storeReader } from "../worker/context/store-reader.ts";
import { findLeak, type LeakSearch } from "../worker/private-reads.ts";

export interface ManualRequest {
  definition: string;
  /** Text is read as the type that the param declares. */
  params?: JsonObject;
  /** Asking again with the same key and params gives the same run. Keys are per definition. */
  idempotencyKey?: string;
  /** 0 to 100. In a backlog, the highest goes first. */
  priority?: number;
  caller: Caller;
}

export interface StartedRun {
  id: string;
  /** False when the idempotency key named a run that was there. */
  created: boolean;
  /** The param checks that failed without refusing the run. */
  warnings: string[];
}

/** A request that has passed every check. `run` is null when its run is there already. */
export type CheckedRequest = { id: string; warnings: string[]; run: NewRun | null };

/** Checks a request, and writes nothing. Many are checked against one `catalogue`, which saves reading it for each. */
export async function checkRequest(
  store: CatalogueStore,
  catalogue: StoredCatalogue,
  { definition: name, params = {}, idempotencyKey: key, priority, caller }: ManualRequest,
): Promise<CheckedRequest> {
  requireScope(caller, "run");
  if (priority !== undefined && !(Number.isInteger(priority) && priority >= 0 && priority <= 100)) {
    refuse("The priority is a whole number from 0 to 100.");
  }
  // An unset shell variable would otherwise make all requests one.
  if (key?.trim() === "") refuse("The idempotency key is empty.");
  const definition = definitionNamed(catalogue, name);
  const identity = { definition, causeId: `manual ${key === undefined ? randomUUID() : digest(key)}`, label: "manual" };
  const id = runIdOf(identity);
  // A repeat gets its answer whatever has become of the definition since.
  if (key !== undefined && (await store.db.activityRun.count({ where: { id } }))) {
    await requireSameParams(store, id, params);
    return { id, warnings: [], run: null };
  }

  requireActive(definition);
  const { cause, warnings } = await manualCause(definition, params, formatTimestamp(new Date()), catalogue);
  const about = { summary: `a request by ${caller.name}`, priority, tokenId: caller.tokenId ?? undefined };
  return { id, warnings, run: { ...identity, ...about, revision: catalogue.revision, cause } };
}

async function requireSameParams({ db, catalogues }: CatalogueStore, id: string, given: JsonObject): Promise<void> {
  const { cause, revision, definition_id } = await getRun(db, id);
  if (cause?.kind !== "manual") return;
  const { params, errors } = checkParams(
    definitionNamed(await catalogues.at(revision), definition_id),
    given,
    cause.now,
  );
  if (errors.length === 0 && canonicalJson(params) === canonicalJson(cause.params)) return;
  throw new UserError(`This idempotency key belongs to ${id}, which has other params. Use a new key.`, "conflict");
}

export async function queueRequest(store: CatalogueStore, { id, warnings, run }: CheckedRequest): Promise<StartedRun> {
  const created = run !== null && (await queueRuns(store.db, [run])).length > 0;
  // Another request with the same key came between the check and now.
  if (!created && run && "params" in run.cause) await requireSameParams(store, id, run.cause.params);
  return { id, created, warnings };
}

/** Queues the run, and does not wait for it. */
export async function startManualRun(store: CatalogueStore, request: ManualRequest): Promise<StartedRun> {
  return queueRequest(store, await checkRequest(store, await store.catalogues.latest(), request));
}

/** A definition that has only event triggers and no params can rarely run without its event. */
export function isOfferedByHand(definition: ActivityDefinition): boolean {
  const isMeantFor = Object.keys(definition.params).length > 0 || !causesOf(definition).every(hasEvent);
  return isMeantFor && definition.status !== "inactive";
}

/** Why this caller cannot start a run or a dry run now, where that is so. */
export function whyNotStart(
  caller: Caller,
  definition: ActivityDefinition,
): Record<"start" | "dry_run", string | null> {
  const forbidden = caller.scopes.includes("run") ? null : "This needs a token with the scope run.";
  return { start: forbidden ?? whyNotActive(definition), dry_run: forbidden };
}

export type DryRun = Rehearsal & Pick<StartedRun, "warnings">;

/** What the run would do, whatever the definition's status. It reads the real context, and writes nothing. */
export async function rehearseManualRun(
  store: CatalogueStore,
  settings: Settings,
  { definition: id, params = {}, caller }: ManualRequest,
): Promise<DryRun> {
  requireScope(caller, "run");
  const catalogue = await store.catalogues.latest();
  const definition = definitionNamed(catalogue, id);
  const { cause, warnings } = await manualCause(definition, params, formatTimestamp(new Date()), catalogue);
  const forges = configureForges(settings);
  const search: LeakSearch = {
    forges,
    timeoutMs: Math.ceil(settings.TRACKER_TIMEOUT_SECONDS * SECOND),
    around: (_forge, _repo, read) => read(),
    policy: catalogue.policy,
    source: definition.source,
    cause: async () => cause,
  };
  const whyLeak = (write: Write): Promise<string | null | undefined> =>
    findLeak(search, write).catch((error: unknown) => {
      // The forge has refused to say, for which a live run fails the step.
      if (error instanceof StepFailure) return error.message;
      if (error instanceof TrackerError) return undefined;
      throw error;
    });
  const inputs = { ...storeReader(store, settings, forges), whyLeak };
  return { ...(await rehearse(definition, cause, catalogue, inputs)), warnings };
}

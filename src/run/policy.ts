/** The policy in a live run. It is always the newest, so tightening it stops what is under way and `retry` sees a change. */
import { LRUCache } from "lru-cache";
import type { Governance } from "../language/definition.ts";
import type { JsonObject } from "../language/json.ts";
import { governanceOf } from "../language/policy/policy.ts";
import { distinctReads, exposureRefusal, exposuresOf, type Read } from "../language/policy/reads.ts";
import { whyClosed, whyNotStep } from "../language/policy/refusals.ts";
import type { Catalogues, StoredCatalogue, StoredDefinition } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import type { Run } from "../store/runs.ts";
import type { Step } from "../store/steps.ts";
import type { Attempt } from "../trackers/ledger/attempt.ts";
import type { Forge } from "../trackers/forge.ts";
import { usingTracker } from "../trackers/ledger/outages.ts";
import { TrackerError } from "../trackers/sink.ts";
import { StepFailure } from "./actions/handler.ts";
import { forgeNamed } from "./context/reader.ts";
import type { LoadedRun } from "./load.ts";
import type { RunServices } from "./services.ts";

/** The rule of the steps with which an operator closes a definition's issues. No file can have this id. */
export const CLEANUP_RULE = "tasks close";

/** A definition's approval and caps as they stand now, held to the policy. Inside a transaction, pass it. */
export async function effectiveGovernance(
  { catalogues }: { catalogues: Catalogues },
  definition: StoredDefinition,
  queries?: Queries,
): Promise<Governance> {
  const newest = await catalogues.latest(queries);
  return governanceOf(definition, newest.policy);
}

/** Where a step's values may come from. A run or an event that the step starts inherits these. */
export function readsOfStep(run: Pick<Run, "reads">, step: Pick<Step, "reads" | "rule_id">): Read[] {
  const ofRun = run.reads.flatMap(({ rule = step.rule_id, ...read }) => (rule === step.rule_id ? [read] : []));
  return distinctReads([...ofRun, ...(step.reads ?? [])]);
}

/** Throws a StepFailure unless the step, with its finished input, is allowed. */
export async function enforcePolicy(
  services: RunServices,
  loaded: LoadedRun,
  attempt: Attempt,
  input: JsonObject,
): Promise<void> {
  const { step } = attempt;
  // Taking back what we did is never refused.
  if (step.direction === "undo" || step.rule_id === CLEANUP_RULE) return;
  const newest = await services.catalogues.latest();
  const refusal =
    whyRefused(loaded.definition, step, input, newest) ?? (await whyLeak(services, loaded, attempt, input, newest));
  if (!refusal) return;
  // A step that has sent a write goes on, since only it can learn what became of that.
  if (step.attempt > 1 && (await services.db.trackerWrite.count({ where: { step_id: step.id } })) > 0) return;
  throw new StepFailure(`Refused: ${refusal}. Then \`activity-core retry ${step.run_id}\` finishes it.`);
}

function whyRefused(planned: StoredDefinition, step: Step, input: JsonObject, newest: StoredCatalogue): string | null {
  // Asking the model is no action that a source is given. What the model proposes comes here as issue steps.
  const asksModel = !step.action.startsWith("issue.") && planned.instructions.some(({ id }) => id === step.rule_id);
  if (asksModel) return whyClosed(newest.policy);
  const current = newest.definitions.get(planned.id);
  const isSame = current?.lineage === planned.lineage && current.source === planned.source;
  return whyNotStep(isSame ? current : planned, step.action, input, newest);
}

async function whyLeak(
  services: RunServices,
  { run, definition: { source } }: LoadedRun,
  attempt: Attempt,
  input: JsonObject,
  { policy }: StoredCatalogue,
): Promise<string | null> {
  const { forges } = services;
  const { step } = attempt;
  // Only forges have public repositories.
  const forge = forgeNamed(forges, step.tracker);
  if (!forge) return null;
  const write = { action: step.action, input, reads: readsOfStep(run, step) };
  const isOwnForge = (read: Read): boolean => forgeNamed(forges, read.tracker) === forge;

  for (const { target, reads } of exposuresOf(source, write, policy, isOwnForge)) {
    for (const read of reads) {
      const from = read.surelyPrivate ? undefined : forgeNamed(forges, read.tracker);
      if (from && !(await isPrivate(attempt, from, read.repo))) continue;
      if (await isPrivate(attempt, forge, target)) break;
      return exposureRefusal(source, target, read);
    }
  }
  return null;
}

/** Long enough to serve the steps of a run, and short enough to notice that a repository was made public. */
const visibilities = new LRUCache<string, boolean>({ max: 10_000, ttl: 5000 });

async function isPrivate(attempt: Attempt, forge: Forge, repo: string): Promise<boolean> {
  const key = `${forge.name} ${repo.toLowerCase()}`;
  const known = visibilities.get(key);
  if (known !== undefined) return known;
  const { db, timeoutMs } = attempt.ledger;
  await attempt.renew();
  try {
    const call = { signal: AbortSignal.timeout(timeoutMs) };
    const found = await usingTracker(db, forge.name, () => forge.getRepository(repo, call));
    visibilities.set(key, found.private);
    return found.private;
  } catch (error) {
    if (!(error instanceof TrackerError)) throw error;
    throw new StepFailure(`Cannot learn whether ${repo} is private. ${error.message}`);
  }
}

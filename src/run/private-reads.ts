/** Keeps what a run read from private repositories out of public ones. Rows hold each Read as JSON text. */
import { LRUCache } from "lru-cache";
import { canonicalJson, type JsonObject } from "../language/json.ts";
import type { Cause, Plan } from "../language/plan.ts";
import { readsOfCause } from "../language/policy/guard-plan.ts";
import { distinctReads, exposureRefusal, exposuresOf, type Read } from "../language/policy/reads.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import type { Run } from "../store/runs.ts";
import type { Step } from "../store/steps.ts";
import type { Forge } from "../trackers/forge.ts";
import type { Attempt } from "../trackers/ledger/attempt.ts";
import { usingTracker } from "../trackers/ledger/outages.ts";
import { TrackerError } from "../trackers/sink.ts";
import { StepFailure } from "./actions/handler.ts";
import { forgeNamed } from "./context/reader.ts";
import type { LoadedRun } from "./load.ts";
import type { RunServices } from "./services.ts";

export function storedReads(reads: Read[]): string[] {
  return reads.map(canonicalJson);
}

/** What the run itself keeps: the reads of its cause, and those of each instruction, whose steps come later. */
export function privateReadsOfPlan(cause: Cause, { instructions }: Plan): string[] {
  const ofPrompts = instructions.flatMap(({ id, reads = [] }) => reads.map((read) => ({ ...read, rule: id })));
  return storedReads([...readsOfCause(cause), ...ofPrompts]);
}

/** What a run or an event inherits from the step that makes it. */
export function privateReadsOf(run: Run, step: Step): string[] {
  return storedReads(readsOf(run, step));
}

function readsOf(run: Run, step: Step): Read[] {
  const all = [...run.private_reads, ...step.private_reads].map((text): Read => JSON.parse(text));
  return distinctReads(all.flatMap(({ rule = step.rule_id, ...read }) => (rule === step.rule_id ? [read] : [])));
}

/** Why the step would put what is private into a public repository, or null. */
export async function whyLeak(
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
  const write = { action: step.action, input, reads: readsOf(run, step) };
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

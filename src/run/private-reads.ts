/** Keeps what a run read from private repositories out of public ones. Rows hold each Read as JSON text. */
import { LRUCache } from "lru-cache";
import { canonicalJson, type JsonObject } from "../language/json.ts";
import type { Cause, Plan } from "../language/plan.ts";
import { readsOfCause } from "../language/policy/guard-plan.ts";
import { distinctReads, exposureRefusal, exposuresOf, type Read } from "../language/policy/reads.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import type { Run } from "../store/runs.ts";
import type { Step } from "../store/steps.ts";
import type { Forge, Repository } from "../trackers/forge.ts";
import type { Attempt } from "../trackers/ledger/attempt.ts";
import { laneOf, usingTracker } from "../trackers/ledger/outages.ts";
import { sameName } from "../trackers/losses.ts";
import { type Call, TrackerError } from "../trackers/sink.ts";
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

/** Why the step would put what is private where others can read it, or null. */
export async function whyLeak(
  services: RunServices,
  loaded: LoadedRun,
  attempt: Attempt,
  input: JsonObject,
  { policy }: StoredCatalogue,
): Promise<string | null> {
  const { forges } = services;
  const { step } = attempt;
  const { source } = loaded.definition;
  // Only forges have public repositories.
  const forge = forgeNamed(forges, step.tracker);
  if (!forge) return null;
  const write = { action: step.action, input, reads: readsOf(loaded.run, step) };
  const isOwnForge = (read: Read): boolean => forgeNamed(forges, read.tracker) === forge;
  const repository = (repo: string, at = forge): Promise<Repository> =>
    learn(attempt, at, "repository", repo, (call) => at.getRepository(repo, call));
  const hasPublicIssues = async (repo: string): Promise<boolean> => {
    const ask = forge.hasPublicIssues;
    return ask !== undefined && learn(attempt, forge, "issues", repo, (call) => ask(repo, call));
  };

  async function leaks(read: Read, target: string, reads: Read[]): Promise<boolean> {
    if (isOwnForge(read) && sameName(read.repo, target)) {
      if (!(await hasPublicIssues(target)) || (await isOnlyOfIssues(read, loaded))) return false;
      return (await repository(target)).private;
    }
    const from = read.surelyPrivate ? undefined : forgeNamed(forges, read.tracker);
    if (from && !(await repository(read.repo, from)).private) return false;
    const written = await repository(target);
    if (!written.private || (await hasPublicIssues(target))) return true;
    if (!written.open_to_accounts) return false;
    // Past two repositories that are known to be private, further reads are not recorded.
    const isRecordWhole = reads.filter(({ surelyPrivate }) => surelyPrivate).length < 2;
    return !(isRecordWhole && isOwnForge(read) && (await repository(read.repo)).open_to_accounts);
  }

  // Where a repository's issues can have more readers than its code, what was read from the target itself counts too.
  const isHarmlessAtHome = (read: Read): boolean => isOwnForge(read) && !forge.hasPublicIssues;
  for (const { target, reads } of exposuresOf(source, write, policy, isHarmlessAtHome)) {
    for (const read of reads) if (await leaks(read, target, reads)) return exposureRefusal(source, target, read);
  }
  return null;
}

/** Whether the read can have shown no more of a repository than its issues do. */
async function isOnlyOfIssues(read: Read, { definition, cause }: LoadedRun): Promise<boolean> {
  if (!read.surelyPrivate) return definition.context_sources.every(({ type }) => type !== "repo-file");
  const known = await cause();
  return known.kind !== "event" || known.events.every(({ type }) => /^task\.|^\w+\.issue\./.test(type));
}

/** Long enough to serve the steps of a run, and short enough to notice that a repository was made public. */
const answers = new LRUCache<string, Repository | boolean>({ max: 10_000, ttl: 5000 });

async function learn<Answer extends Repository | boolean>(
  attempt: Attempt,
  forge: Forge,
  question: string,
  repo: string,
  ask: (call: Call) => Promise<Answer>,
): Promise<Answer> {
  const key = `${forge.name} ${question} ${repo.toLowerCase()}`;
  const known = answers.get(key);
  if (known !== undefined) return known as Answer;
  const { db, timeoutMs } = attempt.ledger;
  await attempt.renew();
  try {
    const answer = await usingTracker(db, laneOf(forge, repo), () => ask({ signal: AbortSignal.timeout(timeoutMs) }));
    answers.set(key, answer);
    return answer;
  } catch (error) {
    if (!(error instanceof TrackerError)) throw error;
    throw new StepFailure(`Cannot learn whether ${repo} is private. ${error.message}`);
  }
}

/** Keeps what a run read from private repositories out of public ones. Rows hold each Read as JSON text. */

import { LRUCache } from "lru-cache";
import { canonicalJson, type JsonObject } from "../common/json.ts";
import type { Attempt } from "../engine/attempt.ts";
import type { Run } from "../engine/runs.ts";
import { StepFailure } from "../engine/step-errors.ts";
import { readsOfStep } from "../engine/step-reads.ts";
import type { Step } from "../engine/steps.ts";
import { forgeEvent } from "../language/events/forge.ts";
import type { Cause, Plan } from "../language/plan.ts";
import { eventsOf } from "../language/planning/evaluation.ts";
import { readsOfCause } from "../language/policy/guard-plan.ts";
import type { Policy } from "../language/policy/policy.ts";
import { distinctReads, exposureRefusal, exposuresOf, type Read, type Write } from "../language/policy/reads.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import type { Forge, Repository } from "../trackers/forge.ts";
import { usingTracker } from "../trackers/ledger/outages.ts";
import { onRefusal } from "../trackers/refusals.ts";
import type { Call } from "../trackers/sink.ts";
import { sameName } from "../trackers/warnings.ts";
import { type AroundRead, type Forges, forgeNamed } from "./context/reader.ts";
import type { LoadedRun } from "./load.ts";
import type { RunServices } from "./services.ts";

type Answer = Repository | boolean;
/** Long enough to serve the steps of a run, and short enough to notice that a repository was made public. */
const answers = new LRUCache<string, Answer>({ max: 10_000, ttl: 5000 });

export function storedReads(reads: Read[]): string[] {
  return reads.map(canonicalJson);
}

/** What the run itself keeps: the reads of its cause, and those of each instruction, whose steps come later. */
export function privateReadsOfPlan(
  cause: Cause,
  { instructions }: Plan,
  catalogue: StoredCatalogue,
  forges: Forges,
): string[] {
  const ofPrompts = instructions.flatMap(({ id, reads = [] }) => reads.map((read) => ({ ...read, rule: id })));
  return storedReads([...readsOfCause(cause, catalogue), ...uncertainReads(cause, forges), ...ofPrompts]);
}

/** An event can call its repository public although it tells of a part that only members see. The forge has to say. */
function uncertainReads(cause: Cause, forges: Forges): Read[] {
  const reads = eventsOf(cause).flatMap((event): Read[] => {
    const { tracker = "", name = "" } = forgeEvent(event) ?? {};
    const { private: isPrivate, repo_full_name } = event.attributes;
    if (isPrivate !== false || name.startsWith("repo.") || !forges.get(tracker)?.isConfidential) return [];
    const issuesOnly = name.startsWith("issue.") && event.attributes.is_pull_request !== true;
    return [{ tracker, repo: String(repo_full_name), surelyPrivate: false, issuesOnly }];
  });
  return distinctReads(reads);
}

/** What a run or an event inherits from the step that makes it. */
export function privateReadsOf(run: Run, step: Step): string[] {
  return storedReads(readsOfStep(run, step));
}

/** Why the step would put what is private where others can read it, or null. */
export function whyLeak(
  { db, forges, timeoutMs }: RunServices,
  { run, definition, cause }: LoadedRun,
  attempt: Attempt,
  input: JsonObject,
  { policy }: StoredCatalogue,
): Promise<string | null> {
  const { step } = attempt;
  const write = { action: step.action, input, tracker: step.tracker, reads: readsOfStep(run, step) };
  const around: AroundRead = async (forge, repo, read) => {
    await attempt.renew();
    return usingTracker(db, forge, repo, read);
  };
  return findLeak({ forges, timeoutMs, around, policy, source: definition.source, cause }, write);
}

export interface LeakSearch {
  forges: Forges;
  timeoutMs: number;
  around: AroundRead;
  policy: Policy | undefined;
  /** The definition's. */
  source: string;
  cause(): Promise<Cause>;
}

/** A live run and a dry run share it. */
export async function findLeak(
  { forges, timeoutMs, around, policy, source, cause }: LeakSearch,
  given: Write,
): Promise<string | null> {
  // Only forges have public repositories.
  const forge = forgeNamed(forges, given.tracker);
  if (!forge) return null;
  const write = { ...given, tracker: forge.name };
  const { input } = write;
  const isOwnForge = (read: Read): boolean => forgeNamed(forges, read.tracker) === forge;

  /** `question` and `repo` are the key under which the answer is cached. */
  async function ask<T extends Answer>(at: Forge, question: string, repo: string, request: (call: Call) => Promise<T>) {
    const key = `${at.name} ${question} ${repo.toLowerCase()}`;
    const known = answers.get(key);
    if (known !== undefined) return known as T;
    const answer = await around(at, repo, () => request({ signal: AbortSignal.timeout(timeoutMs) })).catch(
      onRefusal(({ message }) => {
        throw new StepFailure(`Cannot learn whether ${repo} is private. ${message}`);
      }),
    );
    answers.set(key, answer);
    return answer;
  }
  const repository = (repo: string, at = forge): Promise<Repository> =>
    ask(at, "repository", repo, (call) => at.getRepository(repo, call));
  const hasPublicIssues = async (repo: string): Promise<boolean> => {
    const request = forge.hasPublicIssues;
    return request !== undefined && ask(forge, "issues", repo, (call) => request(repo, call));
  };

  async function leaks(read: Read, target: string, reads: Read[]): Promise<boolean> {
    if (isOwnForge(read) && sameName(read.repo, target)) {
      if (!(await hasPublicIssues(target))) return false;
      // The repository is public, so what is known to be private in it is confidential.
      if (read.surelyPrivate && forge?.isConfidential) return true;
      if (await isOnlyOfIssues(read, cause)) return false;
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

  /** Whether the step writes to an issue that only members see. */
  async function isToConfidential(repo: string): Promise<boolean> {
    const [request, { number, is_pull_request }] = [forge?.isConfidential, input];
    if (!forge || !request || typeof number !== "number" || repo !== input.repo) return false;
    const ref = { repo, number, is_pull_request: is_pull_request === true };
    return ask(forge, `confidential ${number} ${ref.is_pull_request}`, repo, (call) => request(ref, call));
  }

  // Where a repository's issues can have more readers than its code, what was read from the target itself counts too.
  const staysWithSameReaders = (read: Read): boolean => isOwnForge(read) && !forge.hasPublicIssues;
  for (const { target, reads } of exposuresOf(source, write, policy, staysWithSameReaders)) {
    for (const read of reads) {
      if ((await leaks(read, target, reads)) && !(await isToConfidential(target)))
        return exposureRefusal(source, { tracker: forge.name, repo: target }, read);
    }
  }
  return null;
}

/** Whether the read can have shown no more of a repository than its issues do. */
async function isOnlyOfIssues(read: Read, cause: () => Promise<Cause>): Promise<boolean> {
  if (!read.surelyPrivate || read.issuesOnly !== undefined) return read.issuesOnly === true;
  const known = await cause();
  return known.kind !== "event" || known.events.every(({ type }) => /^task\.|^\w+\.issue\./.test(type));
}

/** A keyed step takes its key, sees how the key's issue stands, and in the end stores what became of both. */
import type { ResolveSpec, TaskSpec } from "../../language/task.ts";
import { transferTask } from "../../store/tasks.ts";
import { keyAfter, type Observed, type ResolveOutcome, type UpsertOutcome } from "../../trackers/keyed/decide.ts";
import { isStale, type KeyCause } from "../../trackers/keyed/order.ts";
import { holdKey } from "../../trackers/ledger/keys.ts";
import { markedWrites } from "../../trackers/ledger/marker.ts";
import { issueWriteId, type MadeIssue } from "../../trackers/ledger/writer.ts";
import { type Issue, TrackerError } from "../../trackers/sink.ts";
import { outdateWaitingTasks } from "../approvals.ts";
import { planEarly } from "../evaluate.ts";
import { keyCauseIn } from "../key-cause.ts";
import { anchoredKey, type StoredKey } from "./anchored-key.ts";
import type { Performed } from "./handler.ts";
import { caughtUp, isOutdated, restoredKey } from "./restored-key.ts";
import { about, type TrackerStep } from "./tracker-step.ts";
import { isElsewhere } from "./transfers.ts";

export type KeyedStep = TrackerStep<TaskSpec | ResolveSpec>;

export interface HeldKey {
  key: StoredKey;
  cause: KeyCause;
  /** The key's issue, unless there is none or the cause is out of date. */
  issue: Issue | null;
  observed: Observed;
  /** The step has made an issue before, which the ledger has lost. */
  madeBefore?: boolean;
}

export async function takeKey(step: KeyedStep): Promise<HeldKey> {
  const { services, attempt, loaded } = step;
  const cause = await keyCauseIn(services.db, loaded.run, await loaded.cause(), step.input);
  const stored = (await holdKey(attempt, cause.causeOrder, (runId) => planEarly(services, runId))) as StoredKey;
  if (stored.anchor === null) return observe(step, await anchoredKey(step, stored), cause);
  // The forge is asked again only when the key has no issue in the repository that now has this name.
  const held = await observe(step, stored, cause);
  const mayHaveMoved = !held.issue && (stored.issue_number !== null || attempt.step.action === "issue.upsert");
  const anchored = mayHaveMoved ? await anchoredKey(step, stored) : stored;
  return anchored === stored ? held : observe(step, anchored, cause);
}

async function observe(step: KeyedStep, stored: StoredKey, cause: KeyCause): Promise<HeldKey> {
  const restored = await restoredKey(step, stored);
  const held = { key: restored.key, cause, issue: null, observed: null, madeBefore: Boolean(restored.own) };
  if (isStale(stored, cause)) return { ...held, key: stored };
  const issue = await issueOf(step, restored.key);
  if (!issue) return held;

  let key = await followed(step, restored.key, issue);
  // An attempt that has decided already may have changed the issue itself.
  if (step.attempt.step.decision === null) {
    key = caughtUp(key, issue, cause);
    const outdated = (await isOutdated(step, restored, issue, cause)) || (!restored.own && isStale(key, cause));
    if (outdated) return { ...held, key: stored, cause: { ...cause, outdated } };
    // The order that the step met when it made its issue let it pass.
    if (restored.own) key = { ...key, last_cause_order: null };
  }
  const state = issue.state ?? (key.state === "open" ? "open" : "closed");
  return { ...held, key, issue, observed: { state, title: issue.title } };
}

async function issueOf({ writer, input }: KeyedStep, key: StoredKey): Promise<Issue | null> {
  const { issue_repo, issue_number: number, issue_created_at, task_id } = key;
  if (number === null) return null;
  try {
    const issue = await writer.getIssue({ repo: issue_repo ?? input.repo, number });
    // The number may be somebody else's by now, in a new repository of the same name.
    const marked = markedWrites(issue?.body ?? "").some((id) => id === key.id || id === issueWriteId(task_id ?? ""));
    return issue?.created_at === issue_created_at || marked ? issue : null;
  } catch (error) {
    // Otherwise a transfer out of our sight would stop the key for good.
    if (!(issue_repo && error instanceof TrackerError && error.kind === "permanent")) throw error;
    writer.losses.push(`The key's issue was transferred to ${issue_repo}, and counts as gone: ${error.message}`);
    return null;
  }
}

/** Notes a transfer that no webhook has reported. */
async function followed(step: KeyedStep, key: StoredKey, issue: Issue): Promise<StoredKey> {
  const named = key.issue_repo ?? step.input.repo;
  if (issue.number === key.issue_number && !(await isElsewhere(step, named, issue))) return key;
  const { task_id } = key;
  if (task_id) await step.services.db.$transaction((tx) => transferTask(tx, task_id, issue));
  return { ...key, issue_repo: issue.repo, issue_number: issue.number };
}

/** The step's result, with the key brought up to date in the same transaction. */
export function concluded(
  { attempt }: KeyedStep,
  { key, cause, issue }: HeldKey,
  outcome: UpsertOutcome | ResolveOutcome,
  made?: MadeIssue,
): Performed {
  const { id, action } = attempt.step;
  const subject = made ?? issue;
  // The step that made the issue is lost, so the first task that meets the issue stands in for it.
  const adopts = !made && issue && key.task_id === null && action === "issue.upsert";
  const { task_id, issue_repo, issue_number, issue_created_at } = key;
  const current = made
    ? { task_id: id, issue_repo: null, issue_number: made.number, issue_created_at: made.created_at }
    : { task_id: adopts ? id : task_id, issue_repo, issue_number, issue_created_at };
  return {
    ...(subject ? about(outcome, subject) : { outcome, output: {} }),
    async commit(tx) {
      const data = outcome === "stale" ? {} : { ...keyAfter(key, cause, outcome), ...current };
      await tx.issueKey.updateMany({ where: { id: key.id }, data });
      if (adopts) {
        const issue_state = outcome === "reopened" ? "open" : issue.state;
        await tx.ledgerStep.updateMany({ where: { id }, data: { issue_state } });
      }
      if (outcome === "resolved" || outcome === "nothing_open") {
        await outdateWaitingTasks(tx, attempt.step, cause);
      }
    },
  };
}

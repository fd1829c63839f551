/** A keyed step takes its key, reads the key's issue, and in the end stores what became of both. */

import { actionNamed } from "../../actions/registry.ts";
import { draftOf, issueResult } from "../../actions/shared/issues.ts";
import type { Performed } from "../../actions/step.ts";
import { holdKey } from "../../engine/key-queue.ts";
import { noteTask, saveTaskState, transferTask } from "../../engine/tasks.ts";
import { branchesOf } from "../../language/planning/while.ts";
import type { TaskSpec } from "../../language/task.ts";
import { keyAfter, type Observed, type ResolveOutcome, type UpsertOutcome } from "../../trackers/keyed/decide.ts";
import type { KeyNote } from "../../trackers/keyed/note.ts";
import { noteIn, withKeyMarkers } from "../../trackers/keyed/note.ts";
import { isStale, type KeyCause } from "../../trackers/keyed/order.ts";
import type { Revision, Texts } from "../../trackers/keyed/revise.ts";
import { successorBody, withSeenLine } from "../../trackers/keyed/text.ts";
import { markedWrites } from "../../trackers/ledger/marker.ts";
import { issueWriteId, type MadeIssue } from "../../trackers/ledger/writer.ts";
import { isRefusal } from "../../trackers/refusals.ts";
import type { Issue } from "../../trackers/sink.ts";
import { outdateWaitingTasks } from "../approvals.ts";
import { planEarly } from "../evaluate.ts";
import { keyCauseIn } from "../key-cause.ts";
import type { KeyedStep } from "./anchored-key.ts";
import { anchoredKey, keyAsAnchored, type StoredKey } from "./anchored-key.ts";
import { caughtUp, isOutdated, keyMarkers, restoredKey } from "./restored-key.ts";
import { reviseIssue } from "./revise-issue.ts";
import { noteSeen } from "./task-changes.ts";
import { isElsewhere } from "./transfers.ts";

type Outcome = UpsertOutcome | ResolveOutcome;
type Written = { made?: MadeIssue; texts?: Texts };

interface ObservedKey {
  key: StoredKey;
  cause: KeyCause;
  /** The key's issue, unless there is none or the cause is out of date. */
  issue: Issue | null;
  observed: Observed;
  /** The step has made an issue before, which the ledger has lost. */
  madeBefore?: boolean;
}

export type HeldKey = ReturnType<typeof heldKey>;

export async function takeKey(step: KeyedStep): Promise<HeldKey> {
  return heldKey(step, await holdAndObserve(step));
}

/** For a preview: what the step would find now. It waits for no turn, and stores nothing of what it sees. */
export async function peekAtKey(step: KeyedStep): Promise<HeldKey> {
  const { services, loaded, input } = step;
  const cause = await keyCauseIn(services.db, loaded.run, await loaded.cause(), input);
  return heldKey(step, await observe(step, await keyAsAnchored(step), cause, { stores: false }));
}

function heldKey(step: KeyedStep, held: ObservedKey) {
  const { key, cause } = held;
  const markers = (state: KeyNote["state"]): string[] => keyMarkers(step, key, { ...cause, state });
  // A tracker that is never searched gets no markers after the first.
  function marked(body: string, state: KeyNote["state"]): string {
    const noted = withKeyMarkers(body, markers(state));
    return noteIn(noted) && step.writer.fits(noted) ? noted : body;
  }
  return {
    ...held,
    /** Creates the key's issue. It links to `previous`, and with `carryOver` has that one's unticked boxes. */
    createIssue(task: TaskSpec, previous: Issue | null, carryOver: boolean): Promise<MadeIssue> {
      const earlier = previous && { link: `${key.issue_repo ?? ""}#${previous.number}`, body: previous.body };
      const body = earlier ? successorBody(task.body, earlier, carryOver) : task.body;
      return step.writer.createIssue(task.repo, { ...draftOf(task), body }, markers("open"));
    },
    /** What becomes of the issue's text when the task's takes the place of ours. */
    revise: (task: TaskSpec, issue: Issue): Promise<Revision> => reviseIssue(step, task, issue, key.task_id),
    refreshedBody: (body: string): string => marked(body, "open"),
    /** The body with the count of repeats and the key's markers brought up to date. */
    repeatedBody: (body: string): string => marked(withSeenLine(body, key.count + 1, cause.now), "open"),
    resolvedBody: (body: string): string => marked(body, "resolved"),
    /** The step's result, with the key brought up to date in the same transaction. */
    result: (outcome: Outcome, written: Written = {}): Performed => keyedResult(step, held, outcome, written),
  };
}

async function holdAndObserve(step: KeyedStep): Promise<ObservedKey> {
  const { services, attempt, loaded } = step;
  const cause = await keyCauseIn(services.db, loaded.run, await loaded.cause(), step.input);
  const stored = (await holdKey(attempt, cause.causeOrder, (runId) => planEarly(services, runId))) as StoredKey;
  if (stored.anchor === null) return observe(step, await anchoredKey(step, stored), cause);
  // The forge is asked again only when the key has no issue in the repository that now has this name.
  const held = await observe(step, stored, cause);
  const mayHaveMoved = !held.issue && (stored.issue_number !== null || actionNamed(attempt.step.action).opensIssue);
  const anchored = mayHaveMoved ? await anchoredKey(step, stored) : stored;
  return anchored === stored ? held : observe(step, anchored, cause);
}

async function observe(
  step: KeyedStep,
  stored: StoredKey,
  cause: KeyCause,
  { stores = true } = {},
): Promise<ObservedKey> {
  const restored = await restoredKey(step, stored);
  const held = { key: restored.key, cause, issue: null, observed: null, madeBefore: Boolean(restored.own) };
  if (isStale(stored, cause)) return { ...held, key: stored };
  const issue = await issueOf(step, restored.key);
  if (!issue) return held;

  let key = await followed(step, restored.key, issue, stores);
  // An attempt that has decided already may have changed the issue itself.
  if (step.attempt.step.decision === null) {
    // Without webhooks from the repository, this is how we learn that a person has closed it.
    if (stores && issue.state === "closed" && key.state === "open") await noteSeen(step, issue);
    key = caughtUp(key, issue, cause);
    const outdated = (await isOutdated(step, restored, issue, cause.now)) || (!restored.own && isStale(key, cause));
    if (outdated) return { ...held, key: stored, cause: { ...cause, outdated } };
    // This step has made an issue before, so its cause was not out of date then, and must not count as that now.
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
    if (!(issue_repo && isRefusal(error))) throw error;
    writer.warnings.push(`The key's issue was transferred to ${issue_repo}, and counts as gone: ${error.message}`);
    return null;
  }
}

/** Notes a transfer that no webhook has reported. */
async function followed(step: KeyedStep, key: StoredKey, issue: Issue, stores: boolean): Promise<StoredKey> {
  const named = key.issue_repo ?? step.input.repo;
  if (issue.number === key.issue_number && !(await isElsewhere(step, named, issue))) return key;
  const { task_id } = key;
  if (stores && task_id) await step.services.db.$transaction((tx) => transferTask(tx, task_id, issue));
  return { ...key, issue_repo: issue.repo, issue_number: issue.number };
}

function keyedResult(step: KeyedStep, held: ObservedKey, outcome: Outcome, { made, texts }: Written): Performed {
  const { attempt } = step;
  const { key, cause, issue } = held;
  const { id, action } = attempt.step;
  const subject = made ?? issue;
  // The step that made the issue is lost, so the first task that meets the issue stands in for it.
  const adopts = !made && issue && key.task_id === null && actionNamed(action).opensIssue;
  const { task_id, issue_repo, issue_number, issue_created_at } = key;
  const current = made
    ? { task_id: id, issue_repo: null, issue_number: made.number, issue_created_at: made.created_at }
    : { task_id: adopts ? id : task_id, issue_repo, issue_number, issue_created_at };
  return {
    ...(subject ? issueResult(outcome, subject) : { outcome, output: {} }),
    async commit(tx) {
      const data = outcome === "stale" ? {} : { ...keyAfter(key, cause, outcome), ...current };
      await tx.issueKey.updateMany({ where: { id: key.id }, data });
      if (adopts) await noteTask(tx, id, { issue_state: outcome === "reopened" ? "open" : issue.state });
      const follows = outcome !== "stale" && followerOf(step);
      if (current.task_id && (made || adopts || texts || follows)) {
        await saveTaskState(tx, current.task_id, { key: step.input.key, texts, ...follows });
      }
      if (outcome === "resolved" || outcome === "nothing_open") await outdateWaitingTasks(tx, attempt.step, cause);
    },
  };
}

/** For the task of a rule with `while`: that rule now answers for resolving the key when it leaves its list. */
function followerOf({ attempt: { step }, loaded, input }: KeyedStep): { follower: string; list: string | null } | null {
  const rule = loaded.definition.rules.find(({ id }) => id === step.rule_id);
  const task = rule && branchesOf(rule)?.steps[0];
  if (task?.id !== step.step_id || task.action !== step.action) return null;
  return { follower: step.rule_id, list: (input as Partial<TaskSpec>).list ?? null };
}

/** `issue.upsert` and `issue.resolve`: take the key, see how its issue stands, decide, and carry that out. */

import type { ResolveSpec, TaskSpec } from "../../language/task.ts";
import {
  decideResolve,
  decideUpsert,
  isCounted,
  isStale,
  type KeyCause,
  keyAfter,
  type Observed,
  type ResolveOutcome,
  type UpsertOutcome,
} from "../../trackers/keyed/decide.ts";
import { successorBody, withSeenLine } from "../../trackers/keyed/text.ts";
import { holdKey } from "../../trackers/ledger/keys.ts";
import { markedWrites } from "../../trackers/ledger/marker.ts";
import { issueWriteId, type MadeIssue } from "../../trackers/ledger/writer.ts";
import { type Issue, TrackerError } from "../../trackers/sink.ts";
import { outdateWaitingTasks, requireApproval } from "../approvals.ts";
import { planEarly } from "../evaluate.ts";
import { anchoredKey, type StoredKey } from "./anchored-key.ts";
import type { ActionHandler, Performed } from "./handler.ts";
import { draftOf, restoring } from "./issues.ts";
import { restoredKey } from "./restored-key.ts";
import { changeIssue } from "./task-changes.ts";
import { about, countStep, type TrackerStep, trackerHandler } from "./tracker-step.ts";

interface HeldKey {
  key: StoredKey;
  cause: KeyCause;
  /** The key's issue, unless there is none or the cause is out of date. */
  issue: Issue | null;
  observed: Observed;
}

async function takeKey(step: TrackerStep<TaskSpec | ResolveSpec>): Promise<HeldKey> {
  const { services, attempt, loaded } = step;
  const causeOrder = loaded.run.cause_order;
  const cause = { order: attempt.step.key_order ?? 0, causeOrder, now: new Date((await loaded.cause()).now) };
  const stored = (await holdKey(attempt, causeOrder, (runId) => planEarly(services, runId))) as StoredKey;
  if (stored.anchor === null) return observe(step, await anchoredKey(step, stored), cause);
  // The forge is asked again only when the key has no issue in the repository that now has this name.
  const held = await observe(step, stored, cause);
  const mayHaveMoved = !held.issue && (stored.issue_number !== null || attempt.step.action === "issue.upsert");
  const anchored = mayHaveMoved ? await anchoredKey(step, stored) : stored;
  return anchored === stored ? held : observe(step, anchored, cause);
}

async function observe(
  step: TrackerStep<TaskSpec | ResolveSpec>,
  stored: StoredKey,
  cause: KeyCause,
): Promise<HeldKey> {
  const { attempt, writer, input } = step;
  const { key, outdates } = await restoredKey(step, stored, cause.now);
  if (key.issue_number === null || isStale(key, cause)) return { key, cause, issue: null, observed: null };

  const found = await writer.getIssue({ repo: input.repo, number: key.issue_number });
  // The number may be somebody else's by now, in a new repository of the same name.
  const ours =
    found &&
    (found.created_at === key.issue_created_at || markedWrites(found.body).includes(issueWriteId(key.task_id ?? "")));
  if (!ours) return { key, cause, issue: null, observed: null };
  // An attempt that has decided already may have changed the issue itself.
  if (attempt.step.decision === null && outdates(found)) {
    return { key: stored, cause: { ...cause, outdated: true }, issue: null, observed: null };
  }
  return { key, cause, issue: found, observed: found.state ?? (key.state === "open" ? "open" : "closed") };
}

/** The step's result, with the key brought up to date in the same transaction. */
function concluded(
  step: TrackerStep<unknown>,
  { key, cause, issue }: HeldKey,
  outcome: UpsertOutcome | ResolveOutcome,
  made?: MadeIssue,
): Performed {
  const subject = made ?? issue;
  const current = made
    ? { task_id: step.attempt.step.id, issue_number: made.number, issue_created_at: made.created_at }
    : { task_id: key.task_id, issue_number: key.issue_number, issue_created_at: key.issue_created_at };
  return {
    ...(subject ? about(outcome, subject) : { outcome, output: {} }),
    async commit(tx) {
      await tx.issueKey.updateMany({ where: { id: key.id }, data: { ...keyAfter(key, cause, outcome), ...current } });
      if (outcome === "resolved" || outcome === "nothing_open") {
        await outdateWaitingTasks(tx, step.attempt.step, cause.causeOrder);
      }
    },
  };
}

async function upsert(step: TrackerStep<TaskSpec>): Promise<Performed> {
  const { input: task, writer } = step;
  const held = await takeKey(step);
  const { key, cause, issue, observed } = held;
  const { outcome } = await step.attempt.decide(async () => {
    const chosen = decideUpsert(task, key, cause, observed);
    if (isCounted(chosen)) await countStep(step);
    return { outcome: chosen };
  });
  if (outcome === "stale" || outcome === "ignored") return concluded(step, held, outcome);

  // The issue may also have been deleted since the decision.
  if (outcome === "created" || outcome === "replaced" || !issue) {
    const previous = task.on_repeat === "replace" ? issue : null;
    const replaces = previous && outcome === "replaced";
    const body = previous ? successorBody(task.body, previous, Boolean(replaces && task.carry_over)) : task.body;
    const made = await writer.createIssue(task.repo, { ...draftOf(task), body });
    if (replaces) await closeReplaced(step, previous);
    return concluded(step, held, replaces ? "replaced" : "created", made);
  }

  const seen = withSeenLine(issue.body, key.count + 1, cause.now);
  if (outcome === "commented") await writer.comment(issue, task.body || task.title);
  else if (outcome === "repeated") await writer.update(issue, { body: seen });
  else await changeIssue(step, issue, { body: seen, state: "open" });
  const undo = outcome === "reopened" ? restoring(issue, { state: "closed" }, { state: "open" }) : undefined;
  return { ...concluded(step, held, outcome), undo };
}

/** The new issue exists by now, so the step has to succeed even if the old one cannot be closed. */
async function closeReplaced(step: TrackerStep<unknown>, previous: Issue): Promise<void> {
  try {
    await changeIssue(step, previous, { state: "closed", reason: "not_planned" });
  } catch (error) {
    if (!(error instanceof TrackerError && error.kind === "permanent")) throw error;
    step.writer.losses.push(`The previous issue, #${previous.number}, stays open: ${error.message}`);
  }
}

async function resolve(step: TrackerStep<ResolveSpec>): Promise<Performed> {
  const held = await takeKey(step);
  const { key, cause, issue, observed } = held;
  const { outcome } = await step.attempt.decide(async () => {
    const chosen = decideResolve(key, cause, observed);
    if (chosen === "resolved") await requireApproval(step);
    return { outcome: chosen };
  });
  if (outcome !== "resolved" || !issue) return concluded(step, held, outcome);
  if (step.input.comment) await step.writer.comment(issue, step.input.comment);
  await changeIssue(step, issue, { state: "closed", reason: "completed" });
  return { ...concluded(step, held, outcome), undo: restoring(issue, { state: "open" }, { state: "closed" }) };
}

export const KEYED_HANDLERS: Record<string, ActionHandler> = {
  "issue.upsert": trackerHandler(upsert),
  "issue.resolve": trackerHandler(resolve),
};

/** `issue.upsert` and `issue.resolve`: take the key, decide by how its issue stands, and carry that out. */

import type { ResolveSpec, TaskSpec } from "../../language/task.ts";
import { decideResolve, decideUpsert, isCounted, type UpsertOutcome } from "../../trackers/keyed/decide.ts";
import { type KeyNote, noteIn, withKeyMarkers } from "../../trackers/keyed/note.ts";
import { successorBody, withSeenLine } from "../../trackers/keyed/text.ts";
import { type Issue, TrackerError } from "../../trackers/sink.ts";
import { requireApproval } from "../approvals.ts";
import type { ActionHandler, Performed } from "./handler.ts";
import { concluded, type HeldKey, type KeyedStep, takeKey } from "./held-key.ts";
import { draftOf, restoring } from "./issues.ts";
import { announceReturn } from "./reopening.ts";
import { keyMarkers } from "./restored-key.ts";
import { changeIssue } from "./task-changes.ts";
import { countStep, type TrackerStep, trackerHandler } from "./tracker-step.ts";
import { judgeTransfer } from "./transfers.ts";

/** The body with its key's markers brought up to date. A tracker that is never searched gets none after the first. */
function marked(step: KeyedStep, { key, cause }: HeldKey, body: string, state: KeyNote["state"]): string {
  const noted = withKeyMarkers(body, keyMarkers(step, key, { ...cause, state }));
  return noteIn(noted) && step.writer.fits(noted) ? noted : body;
}

async function choose(step: TrackerStep<TaskSpec>, held: HeldKey): Promise<UpsertOutcome> {
  const { key, cause, issue, observed, madeBefore } = held;
  const chosen = decideUpsert(step.input, key, cause, observed);
  const outcome = madeBefore && chosen !== "stale" && chosen !== "replaced" ? "created" : chosen;
  if (issue && outcome !== "created" && outcome !== "ignored") await judgeTransfer(step, issue);
  if (isCounted(outcome)) await countStep(step);
  return outcome;
}

async function upsert(step: TrackerStep<TaskSpec>): Promise<Performed> {
  const { input: task, writer } = step;
  const taken = await takeKey(step);
  const { cause, issue } = taken;
  const { outcome, count = taken.key.count } = await step.attempt.decide<{ outcome: UpsertOutcome; count?: number }>(
    async () => ({ outcome: await choose(step, taken), count: taken.key.count }),
  );
  const held = { ...taken, key: { ...taken.key, count } };
  if (outcome === "stale" || outcome === "ignored") return concluded(step, held, outcome);
  // The issue may also have been deleted since the decision.
  if (outcome === "created" || outcome === "replaced" || !issue) return open(step, held, outcome === "replaced");
  if (outcome === "reopened") return reopen(step, held, issue);

  if (outcome === "commented") await writer.comment(issue, task.body || task.title);
  else await writer.update(issue, { body: marked(step, held, withSeenLine(issue.body, count + 1, cause.now), "open") });
  return concluded(step, held, outcome);
}

async function open(step: TrackerStep<TaskSpec>, held: HeldKey, replacing: boolean): Promise<Performed> {
  const { input: task, writer } = step;
  const { key, cause, issue } = held;
  const previous = task.on_repeat === "replace" ? issue : null;
  const replaced = replacing ? previous : null;
  const body = previous
    ? successorBody(
        task.body,
        { link: `${key.issue_repo ?? ""}#${previous.number}`, body: previous.body },
        Boolean(replaced && task.carry_over),
      )
    : task.body;
  const markers = keyMarkers(step, key, { ...cause, state: "open" });
  const made = await writer.createIssue(task.repo, { ...draftOf(task), body }, markers);
  if (replaced) await closeReplaced(step, replaced);
  return concluded(step, held, replaced ? "replaced" : "created", made);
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

async function reopen(step: TrackerStep<TaskSpec>, held: HeldKey, issue: Issue): Promise<Performed> {
  const text = await announceReturn(step, issue, held.key.task_id);
  const body = marked(step, held, withSeenLine(text.body, held.key.count + 1, held.cause.now), "open");
  const retitled = text.title === issue.title ? {} : { title: text.title };
  const after = await changeIssue(step, issue, { ...retitled, body, state: "open" });
  const rewritten = text.title !== issue.title || text.body.trim() !== issue.body.trim();
  const textOf = ({ title, body }: Issue): object => (rewritten ? { title, body } : {});
  const undo = restoring(issue, { state: "closed", ...textOf(issue) }, { state: "open", ...textOf(after) });
  return { ...concluded(step, held, "reopened"), undo };
}

async function resolve(step: TrackerStep<ResolveSpec>): Promise<Performed> {
  const held = await takeKey(step);
  const { key, cause, issue, observed } = held;
  const { outcome } = await step.attempt.decide(async () => {
    const chosen = decideResolve(key, cause, observed);
    if (chosen === "resolved" && issue) {
      await judgeTransfer(step, issue);
      await requireApproval(step);
    }
    return { outcome: chosen };
  });
  if (outcome !== "resolved" || !issue) return concluded(step, held, outcome);
  const { comment } = step.input;
  if (comment) await step.writer.comment(issue, comment);
  const body = marked(step, held, issue.body, "resolved");
  await changeIssue(step, issue, { state: "closed", reason: "completed", ...(body === issue.body ? {} : { body }) });
  return { ...concluded(step, held, outcome), undo: restoring(issue, { state: "open" }, { state: "closed" }) };
}

export const KEYED_HANDLERS: Record<string, ActionHandler> = {
  "issue.upsert": trackerHandler(upsert),
  "issue.resolve": trackerHandler(resolve),
};

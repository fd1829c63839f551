/** What all steps that write to a tracker share: finding the sink, and waiting out its outages together. */

import { actionNamed } from "../../actions/registry.ts";
import type { Performed, StepContext, TrackerStep } from "../../actions/step.ts";
import { claimIssue } from "../../engine/same-step.ts";
import { StepFailure } from "../../engine/step-errors.ts";
import type { ResolveSpec } from "../../language/task.ts";
import { writingTo } from "../../trackers/ledger/pace.ts";
import { TrackerWriter } from "../../trackers/ledger/writer.ts";
import type { IssueRef } from "../../trackers/sink.ts";
import { type Issue, refOf, TrackerError } from "../../trackers/sink.ts";
import { takeKey } from "./held-key.ts";
import { changeIssue, withNewTask } from "./task-changes.ts";
import { checkTransfer } from "./transfers.ts";

export async function withTracker<Input>(
  context: StepContext,
  work: (step: TrackerStep<Input>) => Promise<Performed>,
): Promise<Performed> {
  const { services, attempt, loaded, count } = context;
  const { tracker } = attempt.step;
  const sink = services.sinks.get(tracker);
  if (!sink) throw new StepFailure(`The tracker ${tracker} is not set up. Add it to ISSUE_SINK.`);
  const writer = new TrackerWriter(attempt, sink, services.forges.get(tracker), { cause: loaded.cause, count });
  const input = context.input as Input & IssueRef & ResolveSpec;
  const step: TrackerStep<typeof input> = {
    ...context,
    input,
    writer,
    existingIssue: () => existingIssue(step),
    checkTransfer: (issue) => checkTransfer(step, issue),
    changeIssue: (issue, patch) => changeIssue(step, issue, patch),
    claimIssue: (outcome) => claimIssue(services.db, attempt, input, outcome),
    takeKey: () => takeKey(step),
  };
  try {
    const performed = await writingTo(attempt, sink, () =>
      sink.requireUnambiguous ? withKind(step, work) : work(step),
    );
    return { ...(await withNewTask(step, performed)), warnings: writer.warnings };
  } catch (error) {
    throw error instanceof TrackerError ? new StepFailure(error.message) : error;
  }
}

/**
 * For a tracker that numbers issues and pull requests apart. The step's output and its undo say which of the two it
 * was about, so that the steps that take its number go to the same.
 */
async function withKind<Step extends TrackerStep<IssueRef>>(
  step: Step,
  work: (step: Step) => Promise<Performed>,
): Promise<Performed> {
  const { input, writer, attempt } = step;
  const { onlyPullRequests = false } = actionNamed(attempt.step.action);
  if (onlyPullRequests && input.is_pull_request === false) {
    throw new StepFailure(`${input.repo}#${input.number} is an issue, not a pull request.`);
  }
  if (!onlyPullRequests && input.number !== undefined)
    await writer.call(async (sink, call) => sink.requireUnambiguous?.(input, call));
  const { output, undo, ...rest } = await work(step);
  const kind = { is_pull_request: input.is_pull_request ?? onlyPullRequests };
  return {
    ...rest,
    output: { ...output, ...kind },
    ...(undo && { undo: { ...undo, input: { ...undo.input, ...kind } } }),
  };
}

export async function existingIssue(step: TrackerStep<IssueRef>): Promise<Issue> {
  const { repo, number, is_pull_request } = step.input;
  const issue = await step.writer.getIssue(refOf(step.input));
  if (!issue) throw new StepFailure(`There is no ${is_pull_request ? "pull request" : "issue"} ${repo}#${number}.`);
  await step.checkTransfer(issue);
  return issue;
}

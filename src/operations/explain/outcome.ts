/** What a definition did about one cause, in a word and a sentence. */

import type { Run } from "../../engine/runs.ts";
import { waitingFor } from "../../engine/waits.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import { NO_STEP } from "../../language/planning/why-false.ts";
import { stateOfRun, waitingForOfRun } from "../run-items.ts";
import type { StepGroup } from "../step-groups.ts";
import { isTaskStep } from "../tasks.ts";

/** In the order in which they are listed: what needs a person, then what happened, then what did not. */
export const OUTCOMES = [
  "failed",
  "held",
  "waiting",
  "throttled",
  "debounced",
  "running",
  "created",
  "reopened",
  "repeated",
  "resolved",
  "done",
  "wait_cancelled",
  "wait_over",
  "wait_joined",
  "stale",
  "ignored",
  "cancelled",
  "echo",
  "pruned",
  "paused",
  "not_matched",
  "wait_not_cancelled",
  "draft",
  "deprecated",
  "archived",
  "inactive",
  "not_synced_yet",
  "no_trigger",
] as const;
export type Outcome = (typeof OUTCOMES)[number];

export interface Summary {
  outcome: Outcome;
  reason: string;
}

/** It goes by the run's rules and steps, and knows nothing of its waits. */
export function summaryOfRun(run: Run, steps: StepGroup[]): Summary {
  return run.finished_at ? ofEnded(run, steps) : ofOpen(run, steps);
}

export function notMatched(rules: RuleOutcome[]): Summary {
  const withoutStep = rules.filter(hasNoStep);
  const [first, ...others] = withoutStep.length > 0 ? withoutStep : rules;
  const general = withoutStep.length > 0 ? "No step's condition held." : "No rule matched.";
  return { outcome: "not_matched", reason: (others.length === 0 && first?.reason) || general };
}

function hasNoStep({ outcome, reason }: RuleOutcome): boolean {
  return outcome === "matched" && reason?.startsWith(NO_STEP) === true;
}

function ofOpen(row: Run, steps: StepGroup[]): Summary {
  const { id } = row;
  const waiting_for = waitingForOfRun(row);
  const statuses = steps.map(({ status }) => status);
  if (stateOfRun(row, statuses) === "cancelling") {
    const why = waiting_for ? ` It waits for ${waiting_for}.` : "";
    return { outcome: "cancelled", reason: `The run was cancelled, and has not ended yet.${why}` };
  }
  if (row.paused && !waiting_for) return { outcome: "waiting", reason: `The run is paused. Run \`resume ${id}\`.` };
  if (row.cancelled) return { outcome: "cancelled", reason: "It was cancelled, and has still to come to its end." };
  if (row.paused) return { outcome: "waiting", reason: `The run is paused. Run \`resume ${id}\`.` };
  if (row.burst_key !== null) {
    const reason = `It waits for more events with the key "${row.burst_key}", until ${row.dispatch_at?.toISOString()}.`;
    return { outcome: "debounced", reason };
  }
  const held = steps.find((step) => step.status === "held");
  if (held) return { outcome: "held", reason: `It waits for ${waitingFor(held)}. Run \`release ${id}\`.` };
  if (row.throttled_until && row.throttled_until > new Date()) {
    return { outcome: "throttled", reason: `Its turn under the throttle is at ${row.throttled_until.toISOString()}.` };
  }
  if (waiting_for) return { outcome: "waiting", reason: `It waits for ${waiting_for}.` };
  return row.started_at
    ? { outcome: "running", reason: "The run is under way." }
    : { outcome: "waiting", reason: "The run is queued, and no worker has taken it yet." };
}

/** What the outcome of an issue step means for its run. The first that any step has is the run's. */
const STEP_OUTCOMES: [step: string, Outcome, (issue: string) => string][] = [
  ["created", "created", (issue) => `It opened ${issue}.`],
  ["replaced", "created", (issue) => `It opened ${issue}, in place of the one before.`],
  ["reopened", "reopened", (issue) => `It reopened ${issue}.`],
  ["repeated", "repeated", (issue) => `The key's issue was open already, so it counted a repeat on ${issue}.`],
  ["commented", "repeated", (issue) => `The key's issue was open already, so it commented on ${issue}.`],
  ["refreshed", "repeated", (issue) => `The key's issue was open already, so it brought ${issue} up to date.`],
  ["resolved", "resolved", (issue) => `It closed ${issue}.`],
  ["unchanged", "done", (issue) => `It found ${issue} up to date, and wrote nothing.`],
  ["stale", "stale", () => "A newer cause had already been applied to the key, so it changed nothing."],
  ["ignored", "ignored", (issue) => `The key has ${issue}, and on_repeat or on_closed says to ignore that.`],
  ["nothing_open", "done", () => "The key had no open issue to resolve."],
];

function ofEnded({ status, error, outcomes: rules, pruned }: Run, steps: StepGroup[]): Summary {
  if (status === "failed") return { outcome: "failed", reason: error ?? "The run failed." };
  if (status === "rolled_back") return { outcome: "failed", reason: `Its steps were undone. ${error ?? ""}`.trim() };
  if (status === "cancelled") {
    const why = steps.find((step) => ["discarded", "rejected", "expired"].includes(step.status))?.status;
    return { outcome: "cancelled", reason: why ? `Its tasks were ${why}.` : "The run was cancelled." };
  }
  if (steps.length === 0 && pruned) return { outcome: "pruned", reason: "It had a run, with no steps." };
  if (
    steps.length === 0 &&
    rules.length > 0 &&
    rules.every((rule) => rule.outcome === "not_matched" || hasNoStep(rule))
  ) {
    return notMatched(rules);
  }
  const taskSteps = steps.filter((step) => isTaskStep(step.action));
  for (const [wanted, outcome, say] of STEP_OUTCOMES) {
    const found = taskSteps.filter((step) => step.outcome === wanted);
    if (found.length > 0) return { outcome, reason: say(issuesIn(found)) };
  }
  const done = [...new Set(steps.filter((step) => step.status === "done").map((step) => step.action))];
  return { outcome: "done", reason: done.length > 0 ? `It ran ${done.join(", ")}.` : "It had nothing new to do." };
}

function issuesIn(steps: StepGroup[]): string {
  const count = steps.reduce((sum, group) => sum + group.count, 0);
  if (count > 1) return `${count} issues`;
  const [step] = steps;
  if (step?.issue_url) return step.issue_url;
  // A REST tracker need not give an address, and one that only records gives the number 0.
  if (!step?.output) return "a task";
  const { repo, number } = Object(step.output);
  return number ? `${repo}#${number}` : "a task that is only recorded";
}

/**
 * A sender has repeated a state word for word. That has been acted on, so it matters only for a keyed issue that a person
 * has closed or reopened since. Leaving out all other steps here keeps them away from throttles, caps and approvals.
 */
import type { ActivityDefinition } from "../language/definition.ts";
import type { Cause, Plan, PlannedStep } from "../language/plan.ts";
import { isKeyed } from "../language/planning/repeats.ts";
import { usingTracker } from "../trackers/ledger/outages.ts";
import { targetOf, trackerFor } from "./add-steps.ts";
import type { RunServices } from "./services.ts";

export function isUnchangedRepeat(cause: Cause): boolean {
  return cause.kind === "event" && cause.events.every(({ repeat }) => repeat === "unchanged");
}

export function withKeyedRules<Definition extends ActivityDefinition>(definition: Definition): Definition {
  return { ...definition, rules: definition.rules.filter(isKeyed), instructions: [] };
}

/** The steps whose issue is no longer in the state that they ask for. */
export async function outOfStep(services: RunServices, lineage: string, plan: Plan): Promise<Plan> {
  const steps: PlannedStep[] = [];
  for (const step of plan.steps) {
    const opens = step.action === "issue.upsert";
    if (opens && step.input.on_closed === "ignore") continue;
    const state = await stateOfIssue(services, lineage, step);
    if (opens ? state !== "closed" : state !== "open") continue;
    // Two repeats at once can both find the issue closed.
    steps.push(opens ? { ...step, input: { ...step.input, on_repeat: "ignore" } } : step);
  }
  return { ...plan, steps };
}

/** Null when the key has had no issue, or its tracker keeps none. An issue that is gone counts as closed. */
async function stateOfIssue(
  { db, sinks, timeoutMs }: RunServices,
  lineage: string,
  step: PlannedStep,
): Promise<"open" | "closed" | null> {
  const tracker = trackerFor(sinks, step);
  const { repo, key_id } = targetOf({ lineage, tracker }, step.input);
  const sink = sinks.get(tracker);
  const key = key_id ? await db.issueKey.findUnique({ where: { id: key_id } }) : null;
  const number = key?.issue_number;
  if (!sink || !repo || !number) return null;
  const read = (): ReturnType<typeof sink.getIssue> =>
    sink.getIssue({ repo: key?.issue_repo ?? repo, number }, { signal: AbortSignal.timeout(timeoutMs) });
  // When the tracker cannot say, the next repeat asks again.
  const issue = await usingTracker(db, tracker, read).catch(() => ({ state: null }));
  return issue ? issue.state : "closed";
}

/**
 * A sender has repeated a state word for word. That matters only for a keyed issue that is not in that state, such as one
 * that a person has closed. Leaving out all other steps here keeps them away from throttles, caps and approvals.
 */

import { actionNamed } from "../actions/registry.ts";
import type { ActivityDefinition } from "../language/definition.ts";
import type { Cause, Plan, PlannedStep } from "../language/plan.ts";
import { isKeyed } from "../language/planning/repeats.ts";
import { trackerFor } from "../language/planning/target-tracker.ts";
import type { Queries } from "../store/database.ts";
import { usingTracker } from "../trackers/ledger/outages.ts";
import { targetOf } from "./add-steps.ts";
import type { RunServices } from "./services.ts";

export function isUnchangedRepeat(cause: Cause): boolean {
  return cause.kind === "event" && cause.events.every(({ repeat }) => repeat === "unchanged");
}

export function withKeyedRules<Definition extends ActivityDefinition>(definition: Definition): Definition {
  return { ...definition, rules: definition.rules.filter(isKeyed), instructions: [] };
}

/** The steps whose issue is not in the state that they ask for. */
export async function outOfStep(services: RunServices, lineage: string, plan: Plan): Promise<Plan> {
  const steps: PlannedStep[] = [];
  for (const step of plan.steps) {
    if (!(await isOutOfStep(services, lineage, step))) continue;
    // Two repeats at once can both find the issue closed.
    const { opensIssue } = actionNamed(step.action);
    steps.push(opensIssue ? { ...step, input: { ...step.input, on_repeat: "ignore" } } : step);
  }
  return { ...plan, steps };
}

async function isOutOfStep(
  { db, sinks, timeoutMs }: RunServices,
  lineage: string,
  step: PlannedStep,
): Promise<boolean> {
  const tracker = trackerFor([...sinks.keys()], step);
  const { repo, key_id } = targetOf({ lineage, tracker }, step.input);
  const sink = sinks.get(tracker);
  if (!sink || !repo || !key_id) return false;
  const key = await db.issueKey.findUnique({ where: { id: key_id } });
  const opens = actionNamed(step.action).key === "opens";
  const wasOpen = key?.state === "open";
  if (opens && wasOpen && step.input.on_closed === "ignore") return false;
  if (await hasUnfinishedCause(db, lineage, key_id, key?.last_cause_order ?? 0n)) return false;
  if (!key?.issue_number) return opens !== wasOpen;

  const ref = { repo: key.issue_repo ?? repo, number: key.issue_number };
  try {
    const issue = await usingTracker(db, sink, ref.repo, () =>
      sink.getIssue(ref, { signal: AbortSignal.timeout(timeoutMs) }),
    );
    const isOpen = issue?.state === null ? wasOpen : issue?.state === "open";
    return opens !== isOpen;
  } catch {
    // When the tracker cannot say, the next repeat asks again.
    return false;
  }
}

/** Whether an earlier cause is in a burst, or has a step for the key that waits, has failed or was turned down. */
async function hasUnfinishedCause(db: Queries, lineage: string, keyId: string, lastApplied: bigint): Promise<boolean> {
  const found = await db.$queryRaw<unknown[]>`
    SELECT 1 FROM activity_runs WHERE lineage = ${lineage} AND burst_key IS NOT NULL
    UNION ALL
    SELECT 1 FROM task_spawn_log step JOIN activity_runs run ON run.id = step.run_id
    WHERE step.lineage = ${lineage} AND step.status <> 'done' AND key_id = ${keyId} AND run.cause_order > ${lastApplied}
    LIMIT 1`;
  return found.length > 0;
}

/** What definitions would do, worked out by the planner of a live run and carried out by nobody. */

import type { Catalogue, Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, Phase } from "../definition.ts";
import { UserError } from "../errors.ts";
import { type EventEnvelope, timeOf } from "../event.ts";
import { listedFiles } from "../events/listed-files.ts";
import type { JsonObject } from "../json.ts";
import type { Cause, Plan, PlanInputs, RuleOutcome } from "../plan.ts";
import { planRun, tasksOf } from "../planning/plan-run.ts";
import { causesOf } from "../planning/scope-types.ts";
import { foreseeRefusals, type StepRefusal } from "../policy/foresee.ts";
import type { ResolveSpec, TaskSpec } from "../task.ts";
import { type ModelInputs, type RehearsedInstruction, rehearseInstruction } from "./rehearse-instruction.ts";

type Origin = { definition: string; rule: string };

export type Rehearsal = {
  rules: (Origin & RuleOutcome)[];
  tasks: (Origin & TaskSpec)[];
  resolves: (Origin & ResolveSpec)[];
  /** Every step, also those that `tasks` and `resolves` show. */
  steps: (Origin & { id: string; phase: Phase; action: string; with: JsonObject })[];
  /** What the policy would refuse. A step that is sure not to happen is not among `tasks` and `resolves`. */
  refusals: (Origin & StepRefusal)[];
  /** Those whose pre-filter passed. What a reply proposes is among `tasks` and `steps`. */
  instructions: (Origin & RehearsedInstruction)[];
};

/** Inputs that reach nothing. A rule that reads what only the network has errs, and `cure` says how to give it. */
export function offlineInputs(context: JsonObject, cure: string): PlanInputs {
  return {
    context,
    fetchContext: ({ type }) => Promise.reject(new UserError(`a source of type ${type} needs the network; ${cure}`)),
    async completeList(event, attribute) {
      const listed = listedFiles(event, attribute);
      if (!listed) throw new UserError(`${attribute} is incomplete in this event, and only the forge has the rest`);
      return listed;
    },
  };
}

export function causeOfEvents(events: EventEnvelope[]): Cause {
  const last = events.at(-1);
  return { kind: "event", now: last ? timeOf(last) : "", events };
}

/** One definition, whatever its status. */
export async function rehearse(
  definition: ActivityDefinition,
  cause: Cause,
  vocabulary: Vocabulary,
  inputs: PlanInputs & ModelInputs,
): Promise<Rehearsal> {
  const setting = { definition, cause, vocabulary };
  const plan = await planRun(definition, cause, vocabulary, inputs);
  const asked = await Promise.all(plan.instructions.map((planned) => rehearseInstruction(setting, planned, inputs)));
  const steps = [...plan.steps, ...asked.flatMap((one) => one.steps)];
  const { refusals, allowed } = foreseeRefusals(setting, steps);
  return {
    ...rehearsalOf(definition.id, { ...plan, steps }, allowed, refusals),
    instructions: asked.map(({ report }) => ({ definition: definition.id, ...report })),
  };
}

function rehearsalOf(definition: string, plan: Plan, allowed = plan.steps, refusals: StepRefusal[] = []): Rehearsal {
  return {
    rules: plan.outcomes.map((outcome) => ({ definition, ...outcome })),
    tasks: tasksOf({ ...plan, steps: allowed }).map((task) => ({ definition, ...task })),
    resolves: allowed
      .filter(({ action, phase }) => action === "issue.resolve" && phase !== "on_failure")
      .map(({ rule, input }) => ({ definition, rule, ...(input as ResolveSpec) })),
    steps: plan.steps.map(({ rule, step, phase, action, input }) => ({
      definition,
      rule,
      id: step,
      phase,
      action,
      with: input,
    })),
    refusals: refusals.map((refusal) => ({ definition, ...refusal })),
    instructions: [],
  };
}

/** Every definition that has the event's type as a trigger. The rules of one that is not active do not match. */
export async function rehearseEvent(
  catalogue: Catalogue,
  event: EventEnvelope,
  inputs: PlanInputs & ModelInputs,
): Promise<Rehearsal> {
  const parts: Rehearsal[] = [];
  for (const definition of catalogue.definitions.values()) {
    if (!causesOf(definition).includes(event.type)) continue;
    const { id, status, rules, instructions } = definition;
    if (status === "active") {
      parts.push(await rehearse(definition, causeOfEvents([event]), catalogue, inputs));
    } else {
      const reason = `the definition's status is ${status}, and only an active one runs`;
      const outcomes = [...rules, ...instructions].map(
        ({ id }): RuleOutcome => ({ rule: id, outcome: "not_matched", reason }),
      );
      parts.push(rehearsalOf(id, { outcomes, steps: [], instructions: [] }));
    }
  }
  return combine(parts);
}

export function combine(parts: Rehearsal[]): Rehearsal {
  return {
    rules: parts.flatMap(({ rules }) => rules),
    tasks: parts.flatMap(({ tasks }) => tasks),
    resolves: parts.flatMap(({ resolves }) => resolves),
    steps: parts.flatMap(({ steps }) => steps),
    refusals: parts.flatMap(({ refusals }) => refusals),
    instructions: parts.flatMap(({ instructions }) => instructions),
  };
}

/** What definitions would do, worked out by the planner of a live run and carried out by nobody. */

import { actionNamed } from "../../actions/registry.ts";
import { UserError } from "../../common/errors.ts";
import type { Json, JsonObject } from "../../common/json.ts";
import { pick } from "../../common/pick.ts";
import { kindOf } from "../../trackers/registry.ts";
import { formatInstant } from "../calendar/instant.ts";
import type { Catalogue, Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, Phase } from "../definition.ts";
import { causeOfEvents, type EventEnvelope } from "../event.ts";
import { listedFiles } from "../events/listed-files.ts";
import type { Cause, Plan, PlanInputs, PlannedStep, PlannedWait, RuleOutcome } from "../plan.ts";
import { EMPTY_PLAN } from "../plan.ts";
import { requestKey } from "../planning/context.ts";
import { planRun, tasksOf } from "../planning/plan-run.ts";
import { causesOf } from "../planning/scope-types.ts";
import { findRefusals, type LeakInputs, type StepRefusal } from "../policy/foresee.ts";
import type { ResolveSpec, TaskSpec } from "../task.ts";
import { causeAfterWait } from "../waits/start.ts";
import { withoutStill } from "../waits/still.ts";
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
  /** What a rule would do at the end of a wait is here, and not in the lists above. */
  waits: RehearsedWait[];
};

export type RehearsedWait = Origin & {
  key: string | null;
  until: string;
  /** The rule acts only if this is true then. */
  still: string | null;
  /** Why `still` is false, or cannot be judged, on the context of now. */
  still_now: string | null;
  /** Why the rule would fail when it acts. */
  error: string | null;
  tasks: Rehearsal["tasks"];
  resolves: Rehearsal["resolves"];
  steps: Rehearsal["steps"];
  refusals: Rehearsal["refusals"];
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

/** One definition, whatever its status. A wait is shown with what the rule would do at its end. */
export async function rehearse(
  definition: ActivityDefinition,
  cause: Cause,
  vocabulary: Vocabulary,
  given: PlanInputs & ModelInputs & LeakInputs,
): Promise<Rehearsal> {
  const inputs = fetchingOnce(given);
  const { rehearsal, waits } = await rehearseRun(definition, cause, vocabulary, inputs);
  const unchecked = withoutStill(definition);
  for (const wait of waits) {
    const { rule, key, until } = wait;
    const still = definition.rules.find(({ id }) => id === rule)?.wait?.still ?? null;
    const after = causeAfterWait(cause, wait);
    const judged = (await rehearseRun(definition, after, vocabulary, inputs)).rehearsal;
    const reason = judged.rules[0]?.reason ?? null;
    const acting = still && reason ? (await rehearseRun(unchecked, after, vocabulary, inputs)).rehearsal : judged;
    const error = acting.rules[0]?.reason ?? null;
    rehearsal.waits.push({
      ...{ definition: definition.id, rule, key, until: formatInstant(Date.parse(until)) },
      ...{ still, still_now: reason === error ? null : reason, error },
      ...pick(acting, "tasks", "resolves", "steps", "refusals"),
    });
  }
  return rehearsal;
}

/** For runs that all read the context of today, so that a request is made once. */
function fetchingOnce<Inputs extends PlanInputs>(inputs: Inputs): Inputs {
  const answers = new Map<string, Promise<Json>>();
  const fetchContext: PlanInputs["fetchContext"] = (request, mayRead) => {
    const answer = answers.get(requestKey(request)) ?? inputs.fetchContext(request, mayRead);
    answers.set(requestKey(request), answer);
    return answer;
  };
  return { ...inputs, fetchContext };
}

/** One run alone. What follows from its waits is left to the caller. */
export async function rehearseRun(
  definition: ActivityDefinition,
  cause: Cause,
  vocabulary: Vocabulary,
  inputs: PlanInputs & ModelInputs & LeakInputs,
): Promise<{ rehearsal: Rehearsal; waits: PlannedWait[] }> {
  const evaluation = { definition, cause, vocabulary };
  const plan = await planRun(definition, cause, vocabulary, inputs);
  const asked = await Promise.all(plan.instructions.map((planned) => rehearseInstruction(evaluation, planned, inputs)));
  const steps = [...plan.steps, ...asked.flatMap((one) => one.steps)];
  const { refusals, allowed } = await findRefusals(evaluation, steps, inputs);
  const rehearsal = {
    ...rehearsalOf(definition.id, { ...plan, steps }, allowed, refusals),
    instructions: asked.map(({ report }) => ({ definition: definition.id, ...report })),
  };
  return { rehearsal, waits: plan.waits };
}

function rehearsalOf(definition: string, plan: Plan, unrefused = plan.steps, refusals: StepRefusal[] = []): Rehearsal {
  const allowed = unrefused.map(withNamedOrigin);
  return {
    rules: plan.outcomes.map((outcome) => ({ definition, ...outcome })),
    tasks: tasksOf({ ...plan, steps: allowed }).map((task) => ({ definition, ...task })),
    resolves: allowed
      .filter(({ action, phase }) => actionNamed(action).key === "resolves" && phase !== "on_failure")
      .map(({ rule, input }) => ({ definition, rule, ...(input as ResolveSpec) })),
    steps: plan.steps.map(withNamedOrigin).map(({ rule, step, phase, action, input }) => ({
      definition,
      rule,
      id: step,
      phase,
      action,
      with: input,
    })),
    refusals: refusals.map((refusal) => ({ definition, ...refusal })),
    instructions: [],
    waits: [],
  };
}

/** A step that goes to its event's forge shows that as its `tracker`, where the operator has named the forge. */
function withNamedOrigin(step: PlannedStep): PlannedStep {
  const { action, origin, input } = step;
  if (!origin || kindOf(origin) || !actionNamed(action).writesToTracker) return step;
  return { ...step, input: { tracker: origin, ...input } };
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
      parts.push(rehearsalOf(id, { ...EMPTY_PLAN, outcomes }));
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
    waits: parts.flatMap(({ waits }) => waits),
  };
}

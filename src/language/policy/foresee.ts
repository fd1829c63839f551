/** What a live run would refuse of a plan. */

import { actionNamed } from "../../actions/registry.ts";
import type { PlannedStep } from "../plan.ts";
import type { Evaluation } from "../planning/evaluation.ts";
import { likelyTracker } from "../planning/target-tracker.ts";
import { readsOfCause } from "./guard-plan.ts";
import { exposureRefusal, exposuresOf, type Read, type Write } from "./reads.ts";
import { whyNotStep } from "./refusals.ts";

export type StepRefusal = {
  rule: string;
  step: string;
  reason: string;
  /** Set when it is refused only if this repository turns out to be public. */
  unless_private: string | null;
};

/** What the forge has said of a step: why it would leak private text, or null. */
type Leaks = ReadonlyMap<PlannedStep, string | null>;

export interface LeakInputs {
  /** Where a forge can be asked. It gives undefined when the forge does not answer. */
  whyLeak?(write: Write): Promise<string | null | undefined>;
}

/** As `foreseeRefusals`, but it asks the forge which repositories are private, if it can. */
export async function findRefusals(
  evaluation: Evaluation,
  steps: PlannedStep[],
  { whyLeak }: LeakInputs,
): Promise<ReturnType<typeof foreseeRefusals>> {
  const foreseen = foreseeRefusals(evaluation, steps);
  if (!whyLeak) return foreseen;
  const ofCause = readsOfCause(evaluation.cause, evaluation.vocabulary);
  const leaks = new Map<PlannedStep, string | null>();
  for (const step of foreseen.allowed) {
    const reason = await whyLeak(writeOf(step, ofCause, evaluation));
    if (reason === undefined) break;
    leaks.set(step, reason);
  }
  return foreseeRefusals(evaluation, steps, leaks);
}

function writeOf(
  { action, origin, reads = [], ...step }: PlannedStep,
  ofCause: Read[],
  { vocabulary }: Evaluation,
): Write {
  const { repositories } = actionNamed(action);
  // A repository that an earlier step will give cannot be judged yet.
  const isOpen = (key: string): boolean => repositories.includes(key) && `${step.input[key]}`.includes("{{");
  const input = Object.fromEntries(Object.entries(step.input).filter(([key]) => !isOpen(key)));
  const tracker = likelyTracker(vocabulary.trackers, { input, origin });
  return { action, input, tracker, reads: [...ofCause, ...reads] };
}

/** `allowed` leaves out the steps that are sure to be refused, and those that would not be reached after them. */
export function foreseeRefusals(
  evaluation: Evaluation,
  steps: PlannedStep[],
  leaks: Leaks = new Map(),
): { refusals: StepRefusal[]; allowed: PlannedStep[] } {
  const { definition, cause, vocabulary } = evaluation;
  const refusals: StepRefusal[] = [];
  const stopped = new Set<string>();
  const ofCause = readsOfCause(cause, vocabulary);

  const allowed = steps.filter((planned) => {
    const { rule, item, step, phase, origin } = planned;
    if (stopped.has(`${rule} ${item}`) && (phase === "main" || phase === "on_success")) return false;
    const { action, input, tracker, reads } = writeOf(planned, ofCause, evaluation);
    const reason = whyNotStep(definition, action, input, vocabulary, tracker) ?? leaks.get(planned);
    if (reason) {
      refusals.push({ rule, step, reason, unless_private: null });
      if (phase === "main") stopped.add(`${rule} ${item}`);
      return false;
    }
    if (leaks.has(planned)) return true;

    const write = { action, input, tracker, reads: reads.filter((read) => read.surelyPrivate) };
    const isOwnForge = (read: Read): boolean => read.tracker === (input.tracker ?? origin);
    for (const { target, reads } of exposuresOf(definition.source, write, vocabulary.policy, isOwnForge)) {
      const reason = reads[0] && exposureRefusal(definition.source, { tracker, repo: target }, reads[0]);
      if (reason) refusals.push({ rule, step, reason, unless_private: target });
    }
    return true;
  });
  return { refusals, allowed };
}

/** What a live run would refuse of a plan, as far as that shows without asking a forge. */
import type { PlannedStep } from "../plan.ts";
import type { Setting } from "../planning/setting.ts";
import { readsOfCause } from "./guard-plan.ts";
import { exposureRefusal, exposuresOf, type Read } from "./reads.ts";
import { whyNotStep } from "./refusals.ts";

export type StepRefusal = {
  rule: string;
  step: string;
  reason: string;
  /** Set when it is refused only if this repository turns out to be public. */
  unless_private: string | null;
};

/** `allowed` leaves out the steps that are sure to be refused, and those that would not be reached after them. */
export function foreseeRefusals(
  { definition, cause, vocabulary }: Setting,
  steps: PlannedStep[],
): { refusals: StepRefusal[]; allowed: PlannedStep[] } {
  const refusals: StepRefusal[] = [];
  const stopped = new Set<string>();
  const ofCause = readsOfCause(cause);

  const allowed = steps.filter(({ rule, item, step, phase, action, origin, reads = [], ...planned }) => {
    if (stopped.has(`${rule} ${item}`) && (phase === "main" || phase === "on_success")) return false;
    // A repository that an earlier step will give cannot be judged yet.
    const input = Object.fromEntries(
      Object.entries(planned.input).filter(([key, value]) => !(key.endsWith("repo") && `${value}`.includes("{{"))),
    );
    const reason = whyNotStep(definition, action, input, vocabulary);
    if (reason) {
      refusals.push({ rule, step, reason, unless_private: null });
      if (phase === "main") stopped.add(`${rule} ${item}`);
      return false;
    }

    const write = { action, input, reads: [...ofCause, ...reads].filter((read) => read.surelyPrivate) };
    const isOwnForge = (read: Read): boolean => read.tracker === (input.tracker ?? origin);
    for (const {
      target,
      reads: [read],
    } of exposuresOf(definition.source, write, vocabulary.policy, isOwnForge)) {
      if (read)
        refusals.push({ rule, step, reason: exposureRefusal(definition.source, target, read), unless_private: target });
    }
    return true;
  });
  return { refusals, allowed };
}

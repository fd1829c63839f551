/** Gives an action what it acts with. */
import { actionNamed } from "../../actions/registry.ts";
import type { StepContext } from "../../actions/step.ts";
import { admit } from "../../engine/flow/caps.ts";
import { chainAfter } from "../../engine/runs.ts";
import { governanceOf } from "../../language/policy/policy.ts";
import { sendToRouter } from "../../store/events.ts";
import { requireApproval } from "../approvals.ts";
import { performInstruction } from "../instructions/handler.ts";
import { isExempt } from "../policy.ts";
import { privateReadsOf } from "../private-reads.ts";
import { childRun } from "./child-run.ts";
import { runOperatorAction } from "./operator/handler.ts";
import { withTracker } from "./tracker-step.ts";

export function stepContext(
  given: Pick<StepContext, "services" | "loaded" | "newest" | "attempt" | "input" | "signal">,
): StepContext {
  const { run } = given.loaded;
  const { attempt } = given;
  let hasPassedCaps = false;
  const step: StepContext = {
    ...given,
    async count() {
      if (!hasPassedCaps) await countStep(step);
      hasPassedCaps = true;
    },
    async decide(choose, isFree) {
      // Counted before it is stored, so that a step which is held chooses anew when it is released.
      const decision = await attempt.decide(async () => {
        const chosen = await choose();
        if (!isFree(chosen)) await step.count();
        return chosen;
      });
      hasPassedCaps = true;
      return decision;
    },
    async beginSend() {
      await step.count();
      await attempt.renew();
      await attempt.beginSend();
    },
    requireApproval: () => requireApproval(step),
    withTracker: (work) => withTracker(step, work),
    childRun: (definition, params) => childRun(step, definition, params),
    publish: (tx, envelope) =>
      sendToRouter(tx, { envelope, chain: chainAfter(run), private_reads: privateReadsOf(run, attempt.step) }),
    askModel: () => performInstruction(step),
    runOperatorAction: () => runOperatorAction(step),
  };
  return step;
}

async function countStep({ services, attempt, loaded, newest }: StepContext): Promise<void> {
  const { action, run_id, rule_id, item } = attempt.step;
  const { counts } = actionNamed(action);
  if (counts === "never" || isExempt(attempt.step)) return;
  const where = { run_id, rule_id, item, admitted_at: { not: null } };
  if (counts === "with its task" && (await services.db.ledgerStep.count({ where })) > 0) return;
  await admit(attempt, governanceOf(loaded.definition, newest.policy));
}

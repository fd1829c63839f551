/** What all steps that write to a tracker share: finding the sink, and waiting out its outages together. */

import { countsAlone } from "../../language/policy/policy.ts";
import { admit } from "../../trackers/ledger/caps.ts";
import { writingTo } from "../../trackers/ledger/pace.ts";
import { TrackerWriter } from "../../trackers/ledger/writer.ts";
import { type Issue, TrackerError } from "../../trackers/sink.ts";
import { forgeNamed } from "../context/reader.ts";
import { effectiveGovernance, isExempt } from "../policy.ts";
import { type ActionHandler, type Performed, type StepContext, StepFailure } from "./handler.ts";
import { withNewTask } from "./task-changes.ts";

export interface TrackerStep<Input> extends Omit<StepContext, "input"> {
  input: Input;
  writer: TrackerWriter;
}

export function trackerHandler<Input>(perform: (step: TrackerStep<Input>) => Promise<Performed>): ActionHandler {
  return {
    async perform(context) {
      const { services, attempt, loaded } = context;
      const { tracker } = attempt.step;
      const sink = services.sinks.get(tracker);
      if (!sink) throw new StepFailure(`The tracker ${tracker} is not set up. Add it to ISSUE_SINK.`);
      const writer = new TrackerWriter(attempt, sink, {
        forge: forgeNamed(services.forges, tracker),
        cause: loaded.cause,
      });
      const step = { ...context, input: context.input as Input, writer };
      try {
        const performed = await writingTo(attempt, sink, () => perform(step));
        return { ...(await withNewTask(step, performed)), losses: writer.losses };
      } catch (error) {
        throw error instanceof TrackerError ? new StepFailure(error.message) : error;
      }
    },
  };
}

/** Counts the step against its definition's caps. */
export async function countStep({ services, attempt, loaded }: Omit<StepContext, "input">): Promise<void> {
  if (isExempt(attempt.step)) return;
  const { action, run_id, rule_id, item } = attempt.step;
  const where = { run_id, rule_id, item, admitted_at: { not: null } };
  if (!countsAlone(action) && (await services.db.ledgerStep.count({ where })) > 0) return;
  await admit(attempt, await effectiveGovernance(services, loaded.definition));
}

/** The result of a step that was about this issue. */
export function about(outcome: string, { repo, number, url }: Pick<Issue, "repo" | "number" | "url">): Performed {
  const made = outcome === "created" || outcome === "replaced";
  return {
    outcome,
    output: { repo, number, url },
    issue: { repo, number, url, made },
    ...(made ? { undo: { action: "issue.close", input: { repo, number, reason: "not_planned" } } } : {}),
  };
}

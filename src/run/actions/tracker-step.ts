/** What all steps that write to a tracker share: finding the sink, and waiting out its outages together. */
import { admit } from "../../trackers/ledger/caps.ts";
import { checkTracker, pauseTracker, resumeTracker, waitForTracker } from "../../trackers/ledger/outages.ts";
import { TrackerWriter } from "../../trackers/ledger/writer.ts";
import { type Issue, TrackerError } from "../../trackers/sink.ts";
import { type ActionHandler, type Performed, type StepContext, StepFailure } from "./handler.ts";

export interface TrackerStep<Input> extends Omit<StepContext, "input"> {
  input: Input;
  writer: TrackerWriter;
}

export function trackerHandler<Input>(perform: (step: TrackerStep<Input>) => Promise<Performed>): ActionHandler {
  return {
    async perform(context) {
      const { services, attempt } = context;
      const { tracker } = attempt.step;
      const sink = services.sinks.get(tracker);
      if (!sink) throw new StepFailure(`The tracker ${tracker} is not set up. Add it to ISSUE_SINK.`);
      const { probing } = await checkTracker(services.db, tracker);
      const writer = new TrackerWriter(attempt, sink);
      try {
        const performed = await perform({ ...context, input: context.input as Input, writer });
        if (probing) await resumeTracker(services.db, tracker);
        return { ...performed, losses: writer.losses };
      } catch (error) {
        if (!(error instanceof TrackerError)) throw error;
        if (error.kind === "permanent") throw new StepFailure(error.message);
        if (error.kind === "unavailable") await pauseTracker(services.db, tracker, error);
        throw waitForTracker(tracker, error.message);
      }
    },
  };
}

/** Counts the step against its definition's caps. */
export function countAsTask({ attempt, loaded }: Pick<StepContext, "attempt" | "loaded">): Promise<void> {
  return admit(attempt, loaded.definition.governance);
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

/** The built-in actions by which one definition starts another: `definition.run` and `event.publish`. */

import { MINUTE } from "../../language/duration.ts";
import { readEnvelope } from "../../language/events/envelope.ts";
import type { JsonObject } from "../../language/json.ts";
import { manualCause, requireActive } from "../../language/manual/by-hand.ts";
import { definitionNamed } from "../../store/catalogue.ts";
import { sendToRouter } from "../../store/events.ts";
import { causeIdOfStep, childOfStep } from "../../store/nested-runs.ts";
import { chainAfter, getRun, type NewRun, queueRuns, type Run, runIdOf } from "../../store/runs.ts";
import { StepWait } from "../../trackers/ledger/attempt.ts";
import { inMs } from "../../waits.ts";
import { privateReadsOf } from "../private-reads.ts";
import { type ActionHandler, type Performed, type StepContext, StepFailure } from "./handler.ts";
import { countStep } from "./tracker-step.ts";

/** The child's end wakes the step. This is for when that is lost with its workflow. */
const LOOK_AGAIN_MS = 10 * MINUTE;

async function runDefinition(context: StepContext): Promise<Performed> {
  const child = (await childOfStep(context.services.db, context.attempt.step.id)) ?? (await queueChild(context));
  if (!child.finished_at) throw new StepWait(`the run ${child.id}`, inMs(LOOK_AGAIN_MS));
  const output = { run_id: child.id, status: child.status };
  if (child.status === "completed") return { outcome: "completed", output };

  // Later steps can read the error, and it may quote context, which only the child is held to keep private.
  const definition = definitionNamed(await context.services.catalogues.at(child.revision), child.definition_id);
  const quotable = [definition, ...definition.rules].every(({ context_sources }) => context_sources.length === 0);
  const why = child.error && quotable ? `: ${child.error}` : `. \`activity-core runs ${child.id}\` shows why.`;
  const ending = child.status === "failed" ? "failed" : `was ${child.status.replace("_", " ")}`;
  throw new StepFailure(`${child.definition_id} ${ending}${why}`, { output });
}

async function queueChild(context: StepContext): Promise<Run> {
  const { services, loaded, attempt } = context;
  const { id, params = {} } = context.input as { id: string; params?: JsonObject };
  const { run } = loaded;
  const catalogue = await services.catalogues.latest();
  const definition = definitionNamed(catalogue, id);
  requireActive(definition);
  const { cause, warnings } = await manualCause(definition, params, (await loaded.cause()).now, catalogue);
  await countStep(context);
  for (const warning of warnings) services.log.warn({ run: run.id, definition: id }, warning);

  const child: NewRun = {
    ...{ definition, cause, revision: catalogue.revision, causeId: causeIdOfStep(attempt.step.id) },
    ...{ label: "nested", summary: `a step of ${run.id}`, chain: chainAfter(run) },
    ...{ priority: run.priority, tokenId: run.token_id ?? undefined, privateReads: privateReadsOf(run, attempt.step) },
  };
  return services.db.$transaction(async (tx) => {
    // Fails for an attempt that has been replaced, whose step may have been cancelled since.
    await attempt.update({ waiting_since: new Date() }, tx);
    await queueRuns(tx, [child]);
    return getRun(tx, runIdOf(child));
  });
}

async function publishEvent(context: StepContext): Promise<Performed> {
  const { services, loaded, attempt, input } = context;
  const { eventTypes } = await services.catalogues.latest();
  const read = readEnvelope(input, eventTypes, { via: "api", id: attempt.step.id });
  if ("reason" in read) throw new StepFailure(read.reason);
  await countStep(context);
  const event = {
    envelope: read.envelope,
    chain: chainAfter(loaded.run),
    private_reads: privateReadsOf(loaded.run, attempt.step),
  };
  return { outcome: "published", output: { event_id: read.envelope.id }, commit: (tx) => sendToRouter(tx, event) };
}

export const CHAIN_HANDLERS: Record<string, ActionHandler> = {
  "definition.run": { perform: runDefinition },
  "event.publish": { perform: publishEvent },
};

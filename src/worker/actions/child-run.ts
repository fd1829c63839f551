import type { StepContext } from "../../actions/step.ts";
import type { JsonObject } from "../../common/json.ts";
import { causeIdOfStep, childOfStep } from "../../engine/nested-runs.ts";
import { type NewRun, queueRuns, runIdOf } from "../../engine/queue.ts";
import { chainAfter, getRun, type Run } from "../../engine/runs.ts";
import { manualCause, requireActive } from "../../language/manual/by-hand.ts";
import { definitionNamed } from "../../store/catalogue.ts";
import { privateReadsOf } from "../private-reads.ts";

export async function childRun(context: StepContext, id: string, params: JsonObject): Promise<Run> {
  const { services, loaded, attempt } = context;
  const { run } = loaded;
  const started = await childOfStep(services.db, attempt.step.id);
  if (started) return started;
  const catalogue = await services.catalogues.latest();
  const definition = definitionNamed(catalogue, id);
  requireActive(definition);
  const { cause, warnings } = await manualCause(definition, params, (await loaded.cause()).now, catalogue);
  await context.count();
  for (const warning of warnings) services.log.warn({ run: run.id, definition: id }, warning);

  const child: NewRun = {
    definition,
    cause,
    revision: catalogue.revision,
    causeId: causeIdOfStep(attempt.step.id),
    label: "nested",
    summary: `a step of ${run.id}`,
    chain: chainAfter(run),
    priority: run.priority,
    countedAt: run.counted_at,
    tokenId: run.token_id ?? undefined,
    privateReads: privateReadsOf(run, attempt.step),
  };
  return services.db.$transaction(async (tx) => {
    // Fails for an attempt that has been replaced, whose step may have been cancelled since.
    await attempt.confirm(tx);
    await queueRuns(tx, [child]);
    return getRun(tx, runIdOf(child));
  });
}

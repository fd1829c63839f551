/** A burst is a run that is not due yet. Each event joins it and puts it off, until a dispatcher takes it. */

import { flowKey } from "../language/planning/flow-key.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import type { NewEvent } from "../store/events.ts";
import { type NewRun, queueRuns, runIdOf } from "../store/runs.ts";
import { inMs } from "../waits.ts";
import { triggerFor } from "./trigger.ts";

/** A burst that has this many events takes no more, and the next event begins another. */
export const MAX_BURST = 1000;

/** Adds the event to its burst, or makes `run` the start of one. Gives that run's id, or null without a debounce. */
export async function joinBurst(
  tx: Queries,
  catalogue: StoredCatalogue,
  run: NewRun,
  { envelope, seq, chain, private_reads = [] }: NewEvent,
): Promise<string | null> {
  const { definition } = run;
  const debounce = triggerFor(definition, envelope)?.debounce;
  if (!debounce) return null;
  const key = flowKey(definition, debounce.key, envelope, catalogue);
  const startsAt = inMs(debounce.wait);
  const [burst] = await tx.$queryRaw<{ id: string }[]>`
    UPDATE activity_runs
    SET event_seqs = event_seqs || ${seq}::bigint, cause_order = ${seq},
        dispatch_at = least(${startsAt}, burst_ends_at),
        chain = CASE WHEN cardinality(chain) < ${chain.length} THEN ${chain}::text[] ELSE chain END,
        private_reads = ARRAY(SELECT DISTINCT unnest(private_reads || ${private_reads}::text[])),
        revision = ${catalogue.revision}, definition_id = ${definition.id}, commit = ${definition.commit}
    WHERE lineage = ${definition.lineage} AND burst_key = ${key} AND dispatch_at > ${new Date()}
      AND NOT cancelled AND cardinality(event_seqs) < ${MAX_BURST}
    RETURNING id`;
  if (burst) return burst.id;
  await queueRuns(tx, [{ ...run, burst: { key, startsAt, endsAt: inMs(debounce.max_wait) } }]);
  return runIdOf(run);
}

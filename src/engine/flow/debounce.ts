/** A debounce collects events in a burst, which is a run that is not due yet. Each event puts that run off again. */

import type { Vocabulary } from "../../language/catalogue.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { flowKey } from "../../language/planning/flow-key.ts";
import { forgeOfKey } from "../../language/planning/key-forge.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import type { NewEvent } from "../../store/events.ts";
import { type NewRun, queueRuns, runIdOf } from "../queue.ts";
import { triggerFor } from "./trigger.ts";

/** A burst that has this many events takes no more, and the next event begins another. */
export const MAX_BURST = 1000;

/**
 * The burst that an event would begin if it arrived `now`. If one with that key is open, the event gives it this
 * `startsAt` instead, but cannot put it off beyond its own `endsAt`.
 */
export function burstOf(
  definition: ActivityDefinition,
  event: EventEnvelope,
  vocabulary: Vocabulary,
  now: number,
): NewRun["burst"] {
  const trigger = triggerFor(definition, event);
  if (!trigger?.debounce) return undefined;
  const { debounce, event_types } = trigger;
  const forge = forgeOfKey(debounce.key, event, event_types, vocabulary);
  const key = flowKey(definition, debounce.key, event, vocabulary);
  return { key, forge, startsAt: new Date(now + debounce.wait), endsAt: new Date(now + debounce.max_wait) };
}

/** Adds the event to its burst, or makes `run` the start of one. Gives that run's id, or null without a debounce. */
export async function joinBurst(
  tx: Queries,
  catalogue: StoredCatalogue,
  run: NewRun,
  { envelope, seq, chain, private_reads = [] }: NewEvent,
): Promise<string | null> {
  const { definition } = run;
  const burst = burstOf(definition, envelope, catalogue, Date.now());
  if (!burst) return null;
  const [joined] = await tx.$queryRaw<{ id: string }[]>`
    UPDATE activity_runs
    SET event_seqs = event_seqs || ${seq}::bigint, cause_order = ${seq}, burst_forge = ${burst.forge},
        dispatch_at = least(${burst.startsAt}, burst_ends_at),
        chain = CASE WHEN cardinality(chain) < ${chain.length} THEN ${chain}::text[] ELSE chain END,
        private_reads = ARRAY(SELECT DISTINCT unnest(private_reads || ${private_reads}::text[])),
        revision = ${catalogue.revision}, definition_id = ${definition.id}, commit = ${definition.commit}
    WHERE lineage = ${definition.lineage} AND burst_key = ${burst.key} AND dispatch_at > ${new Date()}
      AND coalesce(burst_forge, ${burst.forge}) = ${burst.forge} AND NOT cancelled AND cardinality(event_seqs) < ${MAX_BURST}
    RETURNING id`;
  if (joined) return joined.id;
  await queueRuns(tx, [{ ...run, burst }]);
  return runIdOf(run);
}

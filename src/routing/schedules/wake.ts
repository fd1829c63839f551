import { type NewRun, queueRuns } from "../../engine/queue.ts";
import { formatInstant } from "../../language/calendar/instant.ts";
import {
  causeOf,
  lastOccurrence,
  type Occurrence,
  occurrences,
  timeTriggerOf,
} from "../../language/calendar/occurrences.ts";
import type { TimeTrigger } from "../../language/definition.ts";
import type { StoredDefinition } from "../../store/catalogue.ts";
import { lockSchedules, nextAt, recordSkip } from "../../store/schedules.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { missedUntil } from "./uptime.ts";

const RUNS_PER_WAKE = 1000;

/** The run of one occurrence. It is the same run whether a wake or a backfill asks for it. */
export function runOf(definition: StoredDefinition, revision: number, occurrence: Occurrence): NewRun {
  // A one-off stays the same occurrence wherever its days off move it.
  const time = formatInstant(timeTriggerOf(definition)?.type === "scheduled" ? occurrence.nominal : occurrence.at);
  return {
    definition,
    revision,
    causeId: `schedule ${time}`,
    cause: causeOf(occurrence),
    label: time,
    countedAt: new Date(occurrence.at),
    summary: `Scheduled for ${formatInstant(occurrence.at)}`,
  };
}

/**
 * Queues the runs that are due by the clock and moves the cursor past them. Anyone may call it at any time.
 * Gives the number of runs, and the next occurrence, which may already be due when there were very many.
 */
export async function wakeSchedule(
  { db, catalogues }: CatalogueStore,
  lineage: string,
  now: number,
): Promise<{ queued: number; nextAt: number | null }> {
  return db.$transaction(async (tx) => {
    const [row] = await lockSchedules(tx, [lineage]);
    if (!row?.next_at || row.next_at.getTime() > now) return { queued: 0, nextAt: row?.next_at?.getTime() ?? null };
    const catalogue = await catalogues.latest(tx);
    const definition = catalogue.definitions.get(row.definition_id);
    const trigger = definition && timeTriggerOf(definition);
    if (!definition || !trigger) throw new Error(`The catalogue has no time trigger for ${row.definition_id}`);

    const cursor = row.cursor.getTime();
    const skipUntil = skippedUntil(trigger, cursor, await missedUntil(tx, now));
    await recordSkip(tx, lineage, trigger, cursor, skipUntil, "missed");

    const due: Occurrence[] = [];
    for (const occurrence of occurrences(trigger, skipUntil, now)) if (due.push(occurrence) === RUNS_PER_WAKE) break;
    const runs = due.map((occurrence) => runOf(definition, catalogue.revision, occurrence));
    const queued = await queueRuns(tx, runs);

    const last = due.at(-1);
    const reached = last && due.length === RUNS_PER_WAKE ? last.at : now;
    const next_at = nextAt(trigger, reached);
    await tx.schedule.update({
      where: { lineage },
      data: { cursor: new Date(reached), next_at, last_at: last && new Date(last.at) },
    });
    return { queued: queued.length, nextAt: next_at?.getTime() ?? null };
  });
}

/** The instant up to which the `missed` policy drops occurrences. */
function skippedUntil(trigger: TimeTrigger, cursor: number, missed: number): number {
  const latest = trigger.missed === "all" ? undefined : lastOccurrence(trigger, cursor, missed);
  if (!latest) return cursor;
  return trigger.missed === "latest" ? latest.at - 1 : latest.at;
}

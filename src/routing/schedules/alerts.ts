/** Raises one event when a schedule becomes overdue or a definition keeps failing, and one when that is over. */

import { MINUTE } from "../../common/duration.ts";
import type { JsonObject } from "../../common/json.ts";
import { chainAfter } from "../../engine/runs.ts";
import { CLOCK_TOLERANCE } from "../../engine/upkeep/clock.ts";
import { formatInstant } from "../../language/calendar/instant.ts";
import { type Catalogues, definitionOfLineage } from "../../store/catalogue.ts";
import { lock, type Queries } from "../../store/database.ts";
import { raiseEvent } from "../../store/events.ts";
import type { CatalogueStore } from "../../sync/revise.ts";

/** A schedule is overdue once an occurrence has waited this long. */
export const OVERDUE_AFTER = MINUTE;
const FAILURES_IN_A_ROW = 3;

const ALERTS = {
  overdue: { find: overdue, raised: "schedule.overdue", over: "schedule.recovered" },
  failing: { find: failing, raised: "definition.failing", over: "definition.recovered" },
};
type AlertKind = keyof typeof ALERTS;

/** By lineage, the attributes that are particular to the trouble. */
type Troubled = Map<string, JsonObject>;

export function updateAlerts({ db, catalogues }: CatalogueStore, kinds: AlertKind[], now: number): Promise<void> {
  return db.$transaction(async (tx) => {
    await lock(tx, "alerts");
    for (const kind of kinds) await updateKind(tx, catalogues, kind, now);
  });
}

async function updateKind(tx: Queries, catalogues: Catalogues, kind: AlertKind, now: number): Promise<void> {
  const open = await tx.alert.findMany({ where: { kind } });
  const troubled = await ALERTS[kind].find(tx, now);

  const raise = async (type: string, lineage: string, since: Date, more: JsonObject): Promise<void> => {
    const definition = definitionOfLineage(await catalogues.latest(tx), lineage);
    // Runs bring these events about, so a definition that follows them can be part of a loop.
    const newest = await tx.activityRun.findFirst({ where: { lineage }, orderBy: { seq: "desc" } });
    await raiseEvent(tx, {
      chain: newest && kind === "failing" ? chainAfter(newest) : [],
      id: `${type} ${lineage} ${since.toISOString()}`,
      type,
      attributes: {
        definition_id: definition?.id ?? lineage,
        definition_name: definition?.name ?? lineage,
        owner: definition?.owner ?? "",
        since: formatInstant(since.getTime()),
        ...more,
      },
    });
  };

  for (const { lineage, since } of open) {
    if (troubled.delete(lineage)) continue;
    await tx.alert.delete({ where: { kind_lineage: { kind, lineage } } });
    await raise(ALERTS[kind].over, lineage, since, {});
  }
  for (const [lineage, attributes] of troubled) {
    await tx.alert.create({ data: { kind, lineage, since: new Date(now) } });
    await raise(ALERTS[kind].raised, lineage, new Date(now), attributes);
  }
}

/** `id` is the definition's. */
type OverdueSchedule = { lineage: string; id: string; due_at: Date };

/**
 * The schedules that are not firing, longest first. One whose cursor is ahead of the clock passes over whatever comes
 * due, and it is not known since when.
 */
export function overdueSchedules(queries: Queries, now: number): Promise<OverdueSchedule[]> {
  return queries.$queryRaw`
    SELECT lineage, definition_id AS id, least(next_at, ${new Date(now)}) AS due_at FROM schedules
    WHERE next_at < ${new Date(now - OVERDUE_AFTER)}
      OR cursor > ${new Date(now + CLOCK_TOLERANCE)} AND active AND NOT cancelled AND trigger IS NOT NULL
        AND (next_at IS NOT NULL OR last_at IS NULL)
    ORDER BY due_at, id`;
}

async function overdue(tx: Queries, now: number): Promise<Troubled> {
  const rows = await overdueSchedules(tx, now);
  return new Map(rows.map((row) => [row.lineage, { due_at: formatInstant(row.due_at.getTime()) }]));
}

/** The active definitions whose latest runs all failed. The error stays out: it may quote a private repository. */
async function failing(tx: Queries): Promise<Troubled> {
  const rows = await tx.$queryRaw<{ lineage: string; run_id: string }[]>`
    WITH suspects AS (
      (SELECT lineage FROM activity_runs WHERE status = 'failed' ORDER BY seq DESC LIMIT 5000)
      UNION (SELECT lineage FROM activity_runs WHERE status = 'rolled_back' ORDER BY seq DESC LIMIT 5000)
      UNION SELECT lineage FROM alerts WHERE kind = 'failing')
    SELECT suspects.lineage, (array_agg(latest.id ORDER BY latest.seq DESC))[1] AS run_id
    FROM suspects, LATERAL (
      SELECT id, seq, status FROM activity_runs
      WHERE lineage = suspects.lineage AND status IN ('completed', 'failed', 'rolled_back') AND NOT cancelled
      ORDER BY seq DESC LIMIT ${FAILURES_IN_A_ROW}) AS latest
    WHERE suspects.lineage IN (SELECT lineage FROM activity_definitions WHERE status = 'active')
    GROUP BY suspects.lineage
    HAVING count(*) FILTER (WHERE latest.status <> 'completed') = ${FAILURES_IN_A_ROW}`;
  return new Map(rows.map((row) => [row.lineage, { run_id: row.run_id }]));
}

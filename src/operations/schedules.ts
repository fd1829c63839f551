import { refuse, UserError } from "../common/errors.ts";
import { type NewRun, queueRuns, runIdOf } from "../engine/queue.ts";
import { describeTime, describeTrigger } from "../language/calendar/describe.ts";
import { formatInstant, readPeriod } from "../language/calendar/instant.ts";
import { occurrences, requireTimeTrigger, timeTriggerOf } from "../language/calendar/occurrences.ts";
import type { DefinitionStatus, TimeTrigger } from "../language/definition.ts";
import { overdueSchedules } from "../routing/schedules/alerts.ts";
import { runOf } from "../routing/schedules/wake.ts";
import { definitionNamed } from "../store/catalogue.ts";
import { lockSchedules, type Schedule, type SkipReason } from "../store/schedules.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { limitOf, mapPage, type Page, type PageQuery, pageOf } from "./paging.ts";

export interface ScheduleItem {
  /** The definition's id. */
  id: string;
  status: DefinitionStatus | "overdue" | "failing" | "cancelled" | "finished";
  type: "cron" | "interval" | "recurrence" | "scheduled";
  description: string;
  timezone: string;
  missed: "latest" | "all" | "skip";
  next_at: string | null;
  next_local: string | null;
  last_at: string | null;
  temporal_id: string;
  /** The latest stretches of occurrences that did not fire, newest first. */
  skipped: { from: string; to: string; count: number; reason: SkipReason }[];
}

type Listed = Schedule & {
  trigger: TimeTrigger;
  failing: boolean;
  skips: { first_at: string; last_at: string; count: number; reason: SkipReason }[] | null;
};

export async function listSchedules(
  { db, catalogues }: CatalogueStore,
  query: PageQuery = {},
): Promise<Page<ScheduleItem>> {
  const rows = await db.$queryRaw<Listed[]>`
    SELECT schedules.*,
           EXISTS (SELECT FROM alerts WHERE kind = 'failing' AND lineage = schedules.lineage) AS failing,
           (SELECT json_agg(latest) FROM (
              SELECT * FROM schedule_skips WHERE lineage = schedules.lineage ORDER BY seq DESC LIMIT 10) AS latest) AS skips
    FROM schedules WHERE trigger IS NOT NULL AND definition_id > ${query.cursor ?? ""}
    ORDER BY definition_id LIMIT ${limitOf(query) + 1}`;
  const { definitions } = await catalogues.latest();
  const overdue = new Set((await overdueSchedules(db, Date.now())).map(({ lineage }) => lineage));
  const itemOf = (row: Listed): ScheduleItem => {
    const definition = definitions.get(row.definition_id);
    const trigger = (definition && timeTriggerOf(definition)) ?? row.trigger;
    return {
      id: row.definition_id,
      status: statusOf(row, definition?.status ?? "inactive", overdue.has(row.lineage)),
      type: trigger.type,
      description: describeTrigger(trigger),
      timezone: trigger.timezone,
      missed: trigger.missed,
      next_at: row.next_at && formatInstant(row.next_at.getTime()),
      next_local: row.next_at && describeTime(row.next_at.getTime(), trigger.timezone),
      last_at: row.last_at && formatInstant(row.last_at.getTime()),
      temporal_id: row.temporal_id,
      skipped: (row.skips ?? []).map(({ first_at, last_at, count, reason }) => ({
        from: formatInstant(Date.parse(first_at)),
        to: formatInstant(Date.parse(last_at)),
        count,
        reason,
      })),
    };
  };
  return mapPage(pageOf(rows, query, "definition_id"), itemOf);
}

function statusOf(row: Listed, status: DefinitionStatus, overdue: boolean): ScheduleItem["status"] {
  if (row.cancelled) return "cancelled";
  if (status !== "active") return status;
  if (overdue) return "overdue";
  if (row.failing) return "failing";
  return row.next_at ? "active" : "finished";
}

/** From here on the one-off cannot fire, whether or not its Schedule has been deleted yet. */
export async function cancelScheduled(
  { db, catalogues }: CatalogueStore,
  id: string,
): Promise<{ id: string; status: "cancelled"; at: string }> {
  const { lineage } = definitionNamed(await catalogues.latest(), id);
  return db.$transaction(async (tx) => {
    const [row] = await lockSchedules(tx, [lineage]);
    if (row?.trigger?.type !== "scheduled") {
      throw new UserError(
        `${id} is not a one-off (\`type: scheduled\`). To stop it, run \`activity-core pause ${id}\`.`,
      );
    }
    if (row.last_at)
      throw new UserError(`${id} already fired, at ${formatInstant(row.last_at.getTime())}.`, "conflict");
    await tx.schedule.update({
      where: { lineage },
      data: { cancelled: true, next_at: null, version: { increment: 1 } },
    });
    return { id, status: "cancelled", at: row.trigger.at };
  });
}

export interface Backfill {
  /** The runs that were queued, or with `dryRun` would be. */
  items: { id: string; at: string }[];
  already_ran: number;
}

const MAX_BACKFILL = 10_000;

/** Runs the past occurrences from `from` to `to`, both included, that never ran. */
export async function backfill(
  { db, catalogues }: CatalogueStore,
  id: string,
  { from, to, dryRun }: { from: string; to: string; dryRun?: boolean },
): Promise<Backfill> {
  const catalogue = await catalogues.latest();
  const definition = definitionNamed(catalogue, id);
  const trigger = requireTimeTrigger(definition);
  const [first, last] = readPeriod(from, to, trigger.timezone);
  if (definition.status !== "active") {
    throw new UserError(`${id} is ${definition.status}, and only an active definition runs.`, "conflict");
  }
  if (await db.schedule.count({ where: { lineage: definition.lineage, cancelled: true } })) {
    throw new UserError(`${id} was cancelled. Change its \`at\` to arm it again.`, "conflict");
  }

  const wanted: { id: string; at: string; run: NewRun }[] = [];
  for (const occurrence of occurrences(trigger, first - 1, Math.min(last, Date.now()))) {
    const run = runOf(definition, catalogue.revision, occurrence);
    if (wanted.push({ id: runIdOf(run), at: formatInstant(occurrence.at), run }) > MAX_BACKFILL) {
      refuse(`That period has more than ${MAX_BACKFILL} occurrences. Backfill it in parts.`);
    }
  }
  const stored = await db.activityRun.findMany({
    where: { id: { in: wanted.map(({ id }) => id) } },
    select: { id: true },
  });
  const ran = new Set(stored.map((run) => run.id));
  const missing = wanted.filter((each) => !ran.has(each.id));
  const runs = missing.map(({ run }) => run);
  if (!dryRun) await queueRuns(db, runs);
  return { items: missing.map(({ id, at }) => ({ id, at })), already_ran: ran.size };
}

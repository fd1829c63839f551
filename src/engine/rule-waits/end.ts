/** The transitions that end a wait for good: its time is up, its rule is gone, or a person cancels it. */
import { inMs } from "../../common/backoff.ts";
import { SECOND } from "../../common/duration.ts";
import { groupBy } from "../../common/group-by.ts";
import type { Rule, RuleWait } from "../../language/definition.ts";
import { keepsWaits } from "../../language/waits/cancellations.ts";
import { type Catalogues, definitionOfLineage, type StoredDefinition } from "../../store/catalogue.ts";
import type { Database, Queries } from "../../store/database.ts";
import type { Prisma } from "../../store/generated/client.ts";
import { holdQueuedRuns } from "../pauses.ts";
import { type NewRun, queueRuns, runIdOf } from "../queue.ts";
import type { OwnCause } from "../runs.ts";
import { dependsOnEvents, lockWaits } from "./rows.ts";

const BATCH = 500;
const RECHECK_MS = { least: 200, most: 10 * SECOND };

/** What keeps a wait from ending although its time is up: earlier events that the engine has yet to see, or an error. */
export type HeldFor = "catch-up" | "routing" | "planning" | "error";

type Row = Prisma.RuleWaitGetPayload<{ include: { run: true } }>;

export interface DueWait extends Pick<Row, "id" | "forge" | "started_at" | "until" | "held_for"> {
  definition: StoredDefinition;
  rule: Rule;
  wait: RuleWait;
  /** The repository of the event that started it. */
  repo: string | null;
}

/** Says what a wait is held for, if an event from before its deadline may still be on its way to the router. */
export type Lag = (due: DueWait) => HeldFor | null;

export async function nextWaitDue(queries: Queries): Promise<Date | null> {
  // Prisma's `aggregate` would read every row.
  const [{ due }] = await queries.$queryRaw<[{ due: Date | null }]>`SELECT min(due_at) AS due FROM rule_waits`;
  return due;
}

interface Ended {
  runs: string[];
  /** The definitions whose waits have been put off after an error, so that they hold up no others. */
  faults: { lineage: string; error: unknown }[];
}

/** Takes one batch of the waits that were due at `now`. `lag` has to be as of that time or later. */
export async function endDueWaits(db: Database, catalogues: Catalogues, now: Date, lag: Lag): Promise<Ended> {
  const isDue = { due_at: { lte: now } };
  const select = { id: true, lineage: true, run_id: true, until: true };
  const due = await db.ruleWait.findMany({ where: isDue, select, orderBy: { due_at: "asc" }, take: BATCH });
  const ended: Ended = { runs: [], faults: [] };
  for (const [lineage, waits] of groupBy(due, (wait) => wait.lineage)) {
    const where = { lineage, OR: [{ ...isDue, id: { in: waits.map(({ id }) => id) } }, heldStagesBefore(waits)] };
    try {
      ended.runs.push(...(await db.$transaction((tx) => endWaitsOf(tx, catalogues, where, lag))));
    } catch (error) {
      await db.ruleWait.updateMany({ where, data: { held_for: "error", due_at: inMs(RECHECK_MS.most) } });
      ended.faults.push({ lineage, error });
    }
  }
  return ended;
}

/** A held wait is looked at only now and then. Without this, a later wait of the same cause could overtake it. */
function heldStagesBefore(waits: Pick<Row, "run_id" | "until">[]): Prisma.RuleWaitWhereInput {
  return {
    run_id: { in: [...new Set(waits.map(({ run_id }) => run_id))] },
    status: "waiting",
    held_for: { not: null },
    until: { lt: new Date(Math.max(...waits.map(({ until }) => until.getTime()))) },
  };
}

async function endWaitsOf(
  tx: Queries,
  catalogues: Catalogues,
  where: Prisma.RuleWaitWhereInput & { lineage: string },
  lag: Lag,
): Promise<string[]> {
  const { lineage } = where;
  // A sync or a pause that changes the definition takes this lock too, so what is read next stays in force.
  await lockWaits(tx, lineage);
  const catalogue = await catalogues.latest(tx);
  const definition = definitionOfLineage(catalogue, lineage);
  const orderBy = [{ until: "asc" as const }, { seq: "asc" as const }];
  const rows = await tx.ruleWait.findMany({ where, include: { run: true }, orderBy });
  if (rows.some(({ rule_id }) => !waitingRule(definition, rule_id))) await dropWaits(tx, lineage, definition);
  if (!definition) return [];
  const runs = await elapse(tx, definition, catalogue.revision, await holdUnsure(tx, definition, rows, lag));
  if (runs.length > 0 && definition.status === "paused") await holdQueuedRuns(tx, [lineage]);
  return runs;
}

function waitingRule(definition: StoredDefinition | undefined, id: string): Rule | undefined {
  return definition && keepsWaits(definition)
    ? definition.rules.find((rule) => rule.id === id && rule.wait)
    : undefined;
}

/** Puts off the waits that an earlier event might still cancel or restart, and gives the others. */
async function holdUnsure(tx: Queries, definition: StoredDefinition, rows: Row[], lag: Lag): Promise<Row[]> {
  const unplanned = await earliestUnplannedCauses(tx, definition.lineage);
  const repos = await repositoriesOf(tx, rows);
  const byReason = groupBy(rows, (row) => {
    const rule = waitingRule(definition, row.rule_id);
    if (!rule?.wait) return "dropped";
    const { wait } = rule;
    if (!dependsOnEvents(wait)) return null;
    const causes = wait.on_repeat === "restart" ? [unplanned.run, unplanned.burst] : [unplanned.run];
    const held = lag({ ...row, definition, rule, wait, repo: repos.get(row.run.event_seqs.at(-1)) ?? null });
    return held ?? (causes.some((at) => at && at <= row.until) ? "planning" : null);
  });
  for (const [held_for, [first, ...others]] of byReason) {
    if (!first || held_for === null || held_for === "dropped") continue;
    const pauseMs = Math.min(Math.max((Date.now() - first.until.getTime()) / 10, RECHECK_MS.least), RECHECK_MS.most);
    const where = { id: { in: [first, ...others].map(({ id }) => id) } };
    await tx.ruleWait.updateMany({ where, data: { held_for, due_at: inMs(pauseMs) } });
  }
  return byReason.get(null) ?? [];
}

/**
 * A run that is queued and not yet planned may start or restart a wait. One whose planning keeps failing holds up none.
 * A burst that is still open counts from its newest event, as its run will.
 */
async function earliestUnplannedCauses(tx: Queries, lineage: string): Promise<Record<"run" | "burst", Date | null>> {
  const [earliest] = await tx.$queryRaw<[Record<"run" | "burst", Date | null>]>`
    SELECT min(least(run.counted_at, event.timestamp)) FILTER (WHERE burst_key IS NULL) AS run,
      min(least(event.received_at, event.timestamp)) FILTER (WHERE burst_key IS NOT NULL) AS burst
    FROM activity_runs run
    LEFT JOIN LATERAL (
      SELECT timestamp, received_at FROM events WHERE seq = run.event_seqs[cardinality(run.event_seqs)] LIMIT 1) event ON true
    WHERE lineage = ${lineage} AND status = 'pending' AND (planned_at IS NULL OR replan_at IS NOT NULL)
      AND ends_wait IS NULL AND plan_fault IS NULL AND NOT cancelled`;
  return earliest;
}

/** By the `seq` of the events that started these waits. */
async function repositoriesOf(tx: Queries, rows: Row[]): Promise<Map<bigint | undefined, string | null>> {
  const events = await tx.$queryRaw<{ seq: bigint; repo: string | null }[]>`
    SELECT seq, attributes->>'repo_full_name' AS repo FROM events
    WHERE seq = ANY(${rows.flatMap(({ run }) => run.event_seqs.slice(-1))}::bigint[])`;
  return new Map(events.map(({ seq, repo }) => [seq, repo]));
}

/** The rule acts as it is written now, in a run that has the cause of the one that started the wait. */
async function elapse(tx: Queries, definition: StoredDefinition, revision: number, rows: Row[]): Promise<string[]> {
  if (rows.length === 0) return [];
  const runs = rows.map(
    ({ id, rule_id, until, private_reads, run }): NewRun => ({
      definition,
      revision,
      endsWait: id,
      causeId: id,
      cause: (run.cause as OwnCause | null) ?? run.event_seqs,
      label: "wait",
      summary: `the end of the wait of ${rule_id}, after ${run.summary}`,
      chain: run.chain,
      priority: run.priority,
      tokenId: run.token_id ?? undefined,
      privateReads: [...run.private_reads, ...private_reads],
      countedAt: until,
    }),
  );
  await tx.$executeRaw`
    UPDATE rule_waits SET status = 'elapsed', ended_at = until, due_at = NULL, held_for = NULL, ending_run_id = ending.run
    FROM unnest(${rows.map(({ id }) => id)}::text[], ${runs.map(runIdOf)}::text[]) AS ending(id, run)
    WHERE rule_waits.id = ending.id`;
  return queueRuns(tx, runs);
}

/** Ends the waits of the rules that the definition no longer has, or all of them when it is gone. */
export async function dropWaits(tx: Queries, lineage: string, definition: StoredDefinition | undefined): Promise<void> {
  const kept = definition?.rules.filter(({ id }) => waitingRule(definition, id)).map(({ id }) => id) ?? [];
  await lockWaits(tx, lineage);
  await tx.ruleWait.updateMany({
    where: { lineage, status: "waiting", rule_id: { notIn: kept } },
    data: { status: "dropped", ended_at: new Date(), due_at: null, held_for: null },
  });
}

/** Cancels one open wait of a definition, or without `id` all of them. Gives how many there were. */
export function cancelWaitsByHand(db: Database, lineage: string, person: string, id?: string): Promise<number> {
  return db.$transaction(async (tx) => {
    await lockWaits(tx, lineage);
    const data = { status: "cancelled", ended_at: new Date(), ended_by: person, due_at: null, held_for: null };
    return (await tx.ruleWait.updateMany({ where: { lineage, id, status: "waiting" }, data })).count;
  });
}

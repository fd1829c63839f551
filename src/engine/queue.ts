/** The transitions into the queue of due runs, and out of it to a worker. */
import { inMs } from "../common/backoff.ts";
import { digest } from "../common/json.ts";
import type { Rule } from "../language/definition.ts";
import type { RuleOutcome } from "../language/plan.ts";
import { branchesOf } from "../language/planning/while.ts";
import type { StoredDefinition } from "../store/catalogue.ts";
import { asJson, type Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import type { OwnCause, Run } from "./runs.ts";

/** When a run that was taken, and not heard of since, is due again. */
const LEASE_MS = 20_000;
export const DEFINITIONS_PER_TURN = 32;
const READY_PER_TURN = 5000;
const DEFAULT_PRIORITY = 50;

export type DueRun = Pick<
  Run,
  "id" | "lineage" | "definition_id" | "summary" | "priority" | "planned_at" | "replan_at" | "batchable"
>;

export interface NewRun {
  definition: StoredDefinition;
  revision: number;
  /** Names the event, burst, occurrence or request. One definition gets one run for it. */
  causeId: string;
  /** The cause itself, or the `seq` of its stored events. */
  cause: OwnCause | bigint[];
  /** A word for the run's id: the event's type, the occurrence's time. */
  label: string;
  /** One line on the cause, for lists and the Temporal UI. */
  summary: string;
  /** Makes it a further run for the same cause. The ledger still writes nothing twice. */
  again?: string;
  chain?: string[];
  priority?: number;
  tokenId?: string;
  /** Inherited from the step that led to it. */
  privateReads?: string[];
  /** What is decided beforehand. Only the rules that are `undecided` are evaluated. */
  planned?: { outcomes: RuleOutcome[]; undecided: string[] };
  /** When its steps count against the hourly cap: the time of its cause, by a clock that we trust. By default now. */
  countedAt?: Date;
  /** The wait at whose end it acts. */
  endsWait?: string;
  burst?: { key: string; forge: string; startsAt: Date; endsAt: Date };
}

/** Readable, and the same whenever this run is asked for. */
export function runIdOf(run: Pick<NewRun, "definition" | "causeId" | "label" | "again">): string {
  const { definition, causeId, label, again } = run;
  const unique = digest([definition.lineage, causeId, again ?? ""]).slice(0, 16);
  return `${definition.lineage}-${label.replace(/[^\w.:-]+/g, "-")}-${unique}`;
}

/** Its plans need nothing from outside and nothing of each other, so any number can be made side by side. */
function isPlain({ context_sources, rules, instructions }: StoredDefinition): boolean {
  const isPlainRule = (rule: Rule): boolean => rule.context_sources.length === 0 && !branchesOf(rule);
  return instructions.length === 0 && context_sources.length === 0 && rules.every(isPlainRule);
}

/** Stores the runs that are not there yet, and gives their ids. */
export async function queueRuns(queries: Queries, runs: NewRun[]): Promise<string[]> {
  if (runs.length === 0) return [];
  const now = new Date();
  const created = await queries.activityRun.createManyAndReturn({
    skipDuplicates: true,
    select: { id: true },
    data: runs.map((run) => ({
      id: runIdOf(run),
      definition_id: run.definition.id,
      lineage: run.definition.lineage,
      commit: run.definition.commit,
      revision: run.revision,
      summary: run.summary,
      cause_id: run.causeId,
      ...(Array.isArray(run.cause)
        ? { event_seqs: run.cause, cause_order: run.endsWait ? undefined : run.cause.at(-1) }
        : { event_seqs: [], cause: asJson(run.cause) }),
      ends_wait: run.endsWait,
      chain: run.chain ?? [],
      priority: run.priority ?? DEFAULT_PRIORITY,
      token_id: run.tokenId,
      private_reads: run.privateReads,
      counted_at: run.countedAt ?? now,
      dispatch_at: run.burst?.startsAt ?? now,
      ready: !run.burst,
      batchable: isPlain(run.definition),
      burst_key: run.burst?.key,
      burst_forge: run.burst?.forge,
      burst_ends_at: run.burst?.endsAt,
      ...(run.planned && {
        outcomes: asJson(run.planned.outcomes),
        undecided: run.planned.undecided,
        planned_at: now,
        replan_at: run.planned.undecided.length > 0 ? now : null,
      }),
    })),
  });
  return created.map((run) => run.id);
}

/** Whether any run is marked ready, and when the first of the others is due. It reads one index entry for each. */
export async function peekQueue(db: Queries): Promise<{ anyReady: boolean; nextDue: Date | null }> {
  const [first] = await db.$queryRaw<{ priority: number | null; due: Date | null }[]>`
    SELECT (SELECT max(priority) FROM activity_runs WHERE ready AND dispatch_at IS NOT NULL) AS priority,
      (SELECT min(dispatch_at) FROM activity_runs WHERE NOT ready AND dispatch_at IS NOT NULL) AS due`;
  return { anyReady: first?.priority !== null, nextDue: first?.due ?? null };
}

/** The lineages of the definitions that have at least `least` of these runs. */
export async function definitionsWithMany(db: Queries, ids: string[], least: number): Promise<string[]> {
  const counts = await db.activityRun.groupBy({ by: ["lineage"], where: { id: { in: ids } }, _count: true });
  return counts.filter(({ _count }) => _count >= least).map(({ lineage }) => lineage);
}

/** Marks the runs whose sleep is over. Picking looks only at marked runs, so those that sleep cost it nothing. */
export async function markReady(db: Queries): Promise<void> {
  await db.$executeRaw`
    UPDATE activity_runs SET ready = true WHERE id = ANY(ARRAY(
      SELECT id FROM activity_runs WHERE NOT ready AND dispatch_at <= ${new Date()}
      ORDER BY dispatch_at LIMIT ${READY_PER_TURN} FOR NO KEY UPDATE SKIP LOCKED))`;
}

/** The SQL that changes the columns of a run that a dispatcher takes. */
export function takenAt(now: Date): Prisma.Sql {
  return Prisma.sql`dispatch_at = ${inMs(LEASE_MS)}, ready = false, burst_key = NULL,
    started_at = CASE WHEN planned_at IS NULL THEN ${now} ELSE coalesce(started_at, ${now}) END`;
}

/**
 * Takes only runs of the highest priority that is due. Among those, definitions take turns, from the one after
 * `after`, so that a noisy one starves no other. The `excluded` lineages count as having no run due. The runs
 * count as having workflows of their own from now on, unless `fillBatch` follows.
 */
export function takeDueRuns(db: Queries, after: string, limit: number, excluded: string[] = []): Promise<DueRun[]> {
  const now = new Date();
  return db.$queryRaw<DueRun[]>`
    WITH RECURSIVE highest AS (
      SELECT priority FROM activity_runs WHERE ready AND dispatch_at <= ${now} AND lineage <> ALL(${excluded}::text[])
      ORDER BY priority DESC LIMIT 1
    ), turns(lineage) AS (
      SELECT ${after}::text
      UNION ALL
      SELECT (SELECT run.lineage FROM activity_runs run
              WHERE run.ready AND run.priority = (TABLE highest) AND run.dispatch_at <= ${now} AND run.lineage > turns.lineage
              ORDER BY run.lineage LIMIT 1)
      FROM turns WHERE turns.lineage IS NOT NULL
    ), picked AS (
      SELECT due.id FROM (
        SELECT lineage FROM turns WHERE lineage <> ALL(${[after, ...excluded]}::text[]) LIMIT ${DEFINITIONS_PER_TURN}
      ) turn, LATERAL (
        SELECT id, row_number() OVER (ORDER BY seq) AS place FROM (
          SELECT id, seq FROM activity_runs
          WHERE ready AND priority = (TABLE highest) AND lineage = turn.lineage AND dispatch_at <= ${now}
          ORDER BY seq LIMIT ${limit}) first) due
      ORDER BY due.place, turn.lineage LIMIT ${limit}
    ), locked AS (
      SELECT id, batchable FROM activity_runs WHERE id = ANY(ARRAY(SELECT id FROM picked)) AND dispatch_at <= ${now}
      FOR NO KEY UPDATE SKIP LOCKED
    ), taken AS (
      UPDATE activity_runs SET batchable = false, batch_id = NULL, ${takenAt(now)}
      WHERE id = ANY(ARRAY(SELECT id FROM locked))
      RETURNING id, seq, lineage, definition_id, summary, priority, planned_at, replan_at
    )
    SELECT id, lineage, definition_id, summary, priority, planned_at, replan_at, batchable
    FROM taken JOIN locked USING (id) ORDER BY lineage, seq`;
}

/** For runs that were taken, and whose workflow could not be started. */
export async function giveBack(queries: Queries, ids: string[]): Promise<void> {
  const data = { dispatch_at: new Date(), ready: true };
  await queries.activityRun.updateMany({ where: { id: { in: ids }, finished_at: null }, data });
}

/** A run as a row, and how it is read. */
import { UserError } from "../common/errors.ts";
import type { Cause, RuleOutcome } from "../language/plan.ts";
import type { Database, Queries } from "../store/database.ts";
import { type ActivityRun, Prisma } from "../store/generated/client.ts";

export const RUN_STATUSES = [
  "pending",
  "waiting_for_approval",
  "running",
  "completed",
  "failed",
  "cancelled",
  "rolling_back",
  "rolled_back",
] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

/** A cause that is stored in the run itself. */
export type OwnCause = Exclude<Cause, { kind: "event" }>;

export interface Run extends Omit<ActivityRun, "status" | "cause" | "outcomes" | "rollback_choice"> {
  status: RunStatus;
  cause: OwnCause | null;
  outcomes: RuleOutcome[];
  rollback_choice: "compensate" | "keep" | null;
}

/** The chain of whatever this run starts or raises. */
export function chainAfter(run: Pick<Run, "chain" | "definition_id">): string[] {
  return [...run.chain, run.definition_id];
}

/** With `lock`, the run cannot be changed by anyone else until the transaction ends. */
export async function getRun(queries: Queries, id: string, { lock = false } = {}): Promise<Run> {
  const locking = lock ? Prisma.sql`FOR NO KEY UPDATE` : Prisma.empty;
  const [run] = await queries.$queryRaw<Run[]>`SELECT * FROM activity_runs WHERE id = ${id} ${locking}`;
  if (!run) throw new UserError(`There is no run ${id}. \`activity-core runs\` lists them.`, "not_found");
  return run;
}

/** A transaction during which nobody else can change the run, or decide on its steps. */
export function withRunLocked<T>(db: Database, id: string, work: (tx: Queries, run: Run) => Promise<T>): Promise<T> {
  return db.$transaction(async (tx) => work(tx, await getRun(tx, id, { lock: true })));
}

/**
 * A query that locks the runs in this SQL array and gives their ids. Against deadlocks, a run is locked before its
 * steps, and older runs before newer ones, which also puts a parent before its child.
 */
export function lockingRuns(ids: Prisma.Sql): Prisma.Sql {
  return Prisma.sql`SELECT id FROM activity_runs WHERE id = ANY(${ids}) ORDER BY seq + 0 FOR NO KEY UPDATE`;
}

/**
 * The runs that any of these events belongs to, oldest first. It has to go by the index on the events: `+ 0` and `||`
 * hide the other indexes, and the subquery the list's length, from which Postgres would expect most of the table.
 */
export function runsOfEvents(queries: Queries, seqs: bigint[], lineage?: string): Promise<Run[]> {
  const events = seqs.length === 1 ? Prisma.sql`${seqs}::bigint[]` : Prisma.sql`(SELECT ${seqs}::bigint[])`;
  const ofLineage = lineage === undefined ? Prisma.empty : Prisma.sql`AND lineage || '' = ${lineage}`;
  return queries.$queryRaw<
    Run[]
  >`SELECT * FROM activity_runs WHERE event_seqs && ${events} ${ofLineage} ORDER BY seq + 0`;
}

export function requireUnpruned(run: Run): void {
  if (run.pruned) throw new UserError(`The run ${run.id} has been pruned, so it cannot go on.`, "conflict");
}

/** A run as a row, and how it is read. */
import { allEnded } from "../common/deadline.ts";
import { UserError } from "../common/errors.ts";
import type { Cause, RuleOutcome } from "../language/plan.ts";
import type { Database, Queries } from "../store/database.ts";
import { type ActivityRun, Prisma } from "../store/generated/client.ts";
import { rowUpdater } from "../store/rows.ts";
import { locking, rowOfEach, together } from "../store/together.ts";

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

export const updateRun = rowUpdater<Run>("activity_runs");

const findRun = together(async (queries, ids: string[]) =>
  rowOfEach(ids, await queries.$queryRaw<Run[]>`SELECT * FROM activity_runs WHERE id = ANY(${ids}::text[])`),
);

async function lockRuns(tx: Queries, ids: string[]): Promise<(Run | undefined)[]> {
  return rowOfEach(
    ids,
    await tx.$queryRaw<Run[]>`SELECT * FROM activity_runs WHERE id = ANY(${ids}::text[]) ${locking(ids)}`,
  );
}

function missingRun(id: string): never {
  throw new UserError(`There is no run ${id}. \`activity-core runs\` lists them.`, "not_found");
}

/** With `lock`, the run cannot be changed by anyone else until the transaction ends. */
export async function getRun(queries: Queries, id: string, { lock = false } = {}): Promise<Run> {
  return (lock ? (await lockRuns(queries, [id]))[0] : await findRun(queries, id)) ?? missingRun(id);
}

type Work<Result> = (tx: Queries, run: Run) => Promise<Result>;

/**
 * A transaction during which nobody else can change the run, or decide on its steps. A `shared` one also has the work
 * of other runs. That suits work which is short, can be repeated, and takes no named lock, since it would share that too.
 */
export async function withRunLocked<Result>(
  db: Database,
  id: string,
  work: Work<Result>,
  { shared = false } = {},
): Promise<Result> {
  const done = shared ? await workTogether(db, { id, work }) : (await workOnRuns(db, [{ id, work }]))[0];
  return (done ?? missingRun(id)).result as Result;
}

function workOnRuns(
  db: Database,
  items: { id: string; work: Work<unknown> }[],
): Promise<({ result: unknown } | undefined)[]> {
  return db.$transaction(async (tx) => {
    const runs = await lockRuns(
      tx,
      items.map(({ id }) => id),
    );
    return allEnded(
      items.map(async ({ work }, index) => {
        const run = runs[index];
        return run && { result: await work(tx, run) };
      }),
    );
  });
}

const workTogether = together(workOnRuns, { lingers: true });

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

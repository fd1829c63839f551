/** Runs as rows. Whoever wants a run, or wants one to go on, writes here; a dispatcher does the rest. */
import { UserError } from "../language/errors.ts";
import { digest } from "../language/json.ts";
import type { Cause, RuleOutcome } from "../language/plan.ts";
import type { StoredDefinition } from "./catalogue.ts";
import { asJson, type Queries } from "./database.ts";
import { type ActivityRun, Prisma } from "./generated/client.ts";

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

export const DEFAULT_PRIORITY = 50;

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
  burst?: { key: string; startsAt: Date; endsAt: Date };
}

/** Readable, and the same whenever this run is asked for. */
export function runIdOf({
  definition,
  causeId,
  label,
  again,
}: Pick<NewRun, "definition" | "causeId" | "label" | "again">): string {
  const unique = digest([definition.lineage, causeId, again ?? ""]).slice(0, 16);
  return `${definition.lineage}-${label.replace(/[^\w.:-]+/g, "-")}-${unique}`;
}

/** The chain of whatever this run starts or raises. */
export function chainAfter(run: Pick<Run, "chain" | "definition_id">): string[] {
  return [...run.chain, run.definition_id];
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
        ? { event_seqs: run.cause, cause_order: run.cause.at(-1) }
        : { event_seqs: [], cause: asJson(run.cause) }),
      chain: run.chain ?? [],
      priority: run.priority ?? DEFAULT_PRIORITY,
      token_id: run.tokenId,
      private_reads: run.privateReads,
      dispatch_at: run.burst?.startsAt ?? now,
      ready: !run.burst,
      burst_key: run.burst?.key,
      burst_ends_at: run.burst?.endsAt,
    })),
  });
  return created.map((run) => run.id);
}

/** With `lock`, the run cannot be settled or changed by anyone else until the transaction ends. */
export async function getRun(queries: Queries, id: string, { lock = false } = {}): Promise<Run> {
  const [run] = lock
    ? await queries.$queryRaw<Run[]>`SELECT * FROM activity_runs WHERE id = ${id} FOR NO KEY UPDATE`
    : await queries.$queryRaw<Run[]>`SELECT * FROM activity_runs WHERE id = ${id}`;
  if (!run) throw new UserError(`There is no run ${id}. \`activity-core runs\` lists them.`, "not_found");
  return run;
}

/**
 * A query that locks these runs and gives their ids. Against deadlocks, a run is locked before its steps, and older
 * runs before newer ones, which also puts a parent before its child.
 */
export function lockingRuns(ids: string[]): Prisma.Sql {
  return Prisma.sql`SELECT id FROM activity_runs WHERE id = ANY(${ids}::text[]) ORDER BY seq + 0 FOR NO KEY UPDATE`;
}

/** The runs that any of these events belongs to, oldest first. `+ 0` keeps Postgres from walking the index on `seq`. */
export function runsOfEvents(queries: Queries, seqs: bigint[]): Promise<Run[]> {
  return queries.$queryRaw<Run[]>`SELECT * FROM activity_runs WHERE event_seqs && ${seqs}::bigint[] ORDER BY seq + 0`;
}

export function requireUnpruned(run: Run): void {
  if (run.pruned) throw new UserError(`The run ${run.id} has been pruned, so it cannot go on.`, "conflict");
}

/**
 * Has a dispatcher wake these runs, also finished ones. Call it in the transaction that gives them something to do,
 * or after it: a run that is going to sleep at that moment then sees the change or is woken again.
 */
export async function wakeRuns(queries: Queries, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  await queries.$executeRaw`
    UPDATE activity_runs
    SET dispatch_at = ${new Date()}, ready = true, finished_at = NULL,
        status = CASE WHEN finished_at IS NULL THEN status ELSE 'running' END
    WHERE id = ANY(ARRAY(${lockingRuns(ids)})) AND NOT pruned`;
}

export function wakeRunsOf(queries: Queries, steps: { run_id: string }[]): Promise<void> {
  const ids = steps.map((step) => step.run_id);
  return wakeRuns(queries, ids);
}

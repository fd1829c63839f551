/**
 * Starts and wakes the workflows of the runs that are due. It lives in the worker, so that Temporal can hand a new
 * workflow straight back, and it takes no more runs than the worker has room for: the backlog stays in Postgres.
 */
import { type Client, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { type Loop, startLoop } from "../loop.ts";
import type { Queries } from "../store/database.ts";
import { DEFAULT_PRIORITY, type Run } from "../store/runs.ts";
import { inMs } from "../waits.ts";
import type { RunServices } from "./services.ts";
import { RUN_WORKFLOW, TASK_QUEUE, WAKE_SIGNAL } from "./workflows/protocol.ts";

const POLL_MS = 200;
/** When a run that was taken, and not heard of since, is due again. */
const LEASE_MS = 30_000;
/** A run's place is freed after this time: another worker may have got its workflow, or its tracker is slow. */
const PLACE_MS = 5000;
/** For each place, how many runs may be at work. Past that they would queue in Temporal, where nobody takes turns. */
export const AT_WORK_PER_PLACE = 4;
const DEFINITIONS_PER_TURN = 32;
const READY_PER_TURN = 5000;

type DueRun = Pick<Run, "id" | "lineage" | "definition_id" | "summary" | "planned_at" | "replan_at" | "priority">;

export interface Dispatcher extends Loop {
  /** Counts a run as being at work here until `work` ends. */
  during<Result>(runId: string, work: () => Promise<Result>): Promise<Result>;
  /** Frees the run's place. */
  passed(runId: string): void;
}

export function startDispatcher({ db, log, settings }: RunServices, client: Client): Dispatcher {
  const places = new Map<string, number>();
  const starting = new Set<Promise<void>>();
  const atWork = new Set<string>();
  let lastServed = "";
  let markedAt = 0;
  let failure: unknown;

  const loop = startLoop("Starting runs", POLL_MS, log, async () => {
    if (failure) {
      const error = failure;
      failure = undefined;
      throw error;
    }
    for (const [id, since] of places) if (Math.abs(Date.now() - since) > PLACE_MS) places.delete(id);
    const room = Math.min(
      settings.WORKER_CONCURRENCY - Math.max(places.size, starting.size),
      AT_WORK_PER_PLACE * settings.WORKER_CONCURRENCY - new Set([...atWork, ...places.keys()]).size,
    );
    if (room <= 0) return false;

    if (Math.abs(Date.now() - markedAt) >= POLL_MS) {
      markedAt = Date.now();
      await markReady(db);
    }
    const runs = await takeDueRuns(db, lastServed, room);
    for (const run of runs) {
      places.set(run.id, Date.now());
      const started: Promise<void> = startWorkflow(client, run)
        .catch(async (error: unknown) => {
          failure = error;
          places.delete(run.id);
          await db.activityRun.updateMany({
            where: { id: run.id, finished_at: null },
            data: { dispatch_at: new Date(), ready: true },
          });
        })
        // If that fails too, the lease brings the run back.
        .catch(() => {})
        .finally(() => starting.delete(started));
      starting.add(started);
    }
    const wrapped = runs.length < room && lastServed !== "";
    lastServed = runs.length < room ? "" : (runs.at(-1)?.lineage ?? "");
    // With room left, runs of a lower priority may be due.
    return wrapped || (runs.length > 0 && runs.length < room && runs[0]?.priority !== DEFAULT_PRIORITY);
  });

  return {
    nudge: loop.nudge,
    during(runId, work) {
      atWork.add(runId);
      return work().finally(() => atWork.delete(runId));
    },
    passed(runId) {
      if (places.delete(runId)) loop.nudge();
    },
    stop: loop.stop,
  };
}

/** Marks the runs whose sleep is over. Picking looks only at marked runs, so those that sleep cost it nothing. */
export async function markReady(db: Queries): Promise<void> {
  await db.$executeRaw`
    UPDATE activity_runs SET ready = true WHERE id = ANY(ARRAY(
      SELECT id FROM activity_runs WHERE NOT ready AND dispatch_at <= ${new Date()}
      ORDER BY dispatch_at LIMIT ${READY_PER_TURN} FOR NO KEY UPDATE SKIP LOCKED))`;
}

/**
 * Takes only runs of the highest priority that is due. Among those, definitions take turns, from the one after
 * `after`, so that a noisy one starves no other.
 */
export function takeDueRuns(db: Queries, after: string, limit: number): Promise<DueRun[]> {
  const now = new Date();
  return db.$queryRaw<DueRun[]>`
    WITH RECURSIVE highest AS (
      SELECT priority FROM activity_runs WHERE ready AND dispatch_at <= ${now} ORDER BY priority DESC LIMIT 1
    ), turns(lineage) AS (
      SELECT ${after}::text
      UNION ALL
      SELECT (SELECT run.lineage FROM activity_runs run
              WHERE run.ready AND run.priority = (TABLE highest) AND run.dispatch_at <= ${now} AND run.lineage > turns.lineage
              ORDER BY run.lineage LIMIT 1)
      FROM turns WHERE turns.lineage IS NOT NULL
    ), picked AS (
      SELECT due.id FROM (SELECT lineage FROM turns OFFSET 1 LIMIT ${DEFINITIONS_PER_TURN}) turn, LATERAL (
        SELECT id, row_number() OVER (ORDER BY seq) AS place FROM (
          SELECT id, seq FROM activity_runs
          WHERE ready AND priority = (TABLE highest) AND lineage = turn.lineage AND dispatch_at <= ${now}
          ORDER BY seq LIMIT ${limit}) first) due
      ORDER BY due.place, turn.lineage LIMIT ${limit}
    ), taken AS (
      UPDATE activity_runs
      SET dispatch_at = ${inMs(LEASE_MS)}, ready = false, burst_key = NULL,
          started_at = CASE WHEN planned_at IS NULL THEN ${now} ELSE coalesce(started_at, ${now}) END
      WHERE id = ANY(ARRAY(
        SELECT id FROM activity_runs WHERE id = ANY(ARRAY(SELECT id FROM picked)) AND dispatch_at <= ${now}
        FOR NO KEY UPDATE SKIP LOCKED))
      RETURNING id, seq, lineage, definition_id, summary, planned_at, replan_at, priority
    )
    SELECT id, lineage, definition_id, summary, planned_at, replan_at, priority FROM taken ORDER BY lineage, seq`;
}

async function startWorkflow(client: Client, run: DueRun): Promise<void> {
  // The UI renders the summary as Markdown, and part of it comes from the event.
  const staticSummary = `${run.definition_id}: ${run.summary}`.replace(/[^\w .:/,-]+/g, " ").slice(0, 200);
  const options = { workflowId: run.id, taskQueue: TASK_QUEUE, args: [run.id], staticSummary };
  // Its workflow may be asleep.
  if (run.planned_at || run.replan_at) {
    await client.workflow.signalWithStart(RUN_WORKFLOW, { ...options, signal: WAKE_SIGNAL });
    return;
  }
  try {
    await client.workflow.start(RUN_WORKFLOW, { ...options, requestEagerStart: true });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}

/**
 * Starts and wakes the workflows of the runs that are due. It lives in the worker, so that Temporal can hand a new
 * workflow straight back, and it takes no more runs than the worker has room for: the backlog stays in Postgres.
 */

import { type Client, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { type Loop, startLoop } from "../common/loop.ts";
import { type DueRun, definitionsWithMany, giveBack, markReady, peekQueue, takeDueRuns } from "../engine/queue.ts";
import type { RunServices } from "./services.ts";
import { RUN_WORKFLOW, TASK_QUEUE, WAKE_SIGNAL } from "./workflows/protocol.ts";

/** While notifications do not arrive, or due runs wait for room. */
const POLL_MS = 200;
/** A turn returns this, a due time in the past, to have the next one follow after POLL_MS. */
const POLL = new Date(0);
/** A started run takes one of WORKER_CONCURRENCY places for this long at most: after that it is probably waiting. */
const PLACE_MS = 1000;
/** A run that was started and is not at work here after this time has gone to another worker. */
const ARRIVAL_MS = 10_000;
/** Temporal's slots for each place. Past those, runs would queue in Temporal, where nobody takes turns. */
export const SLOTS_PER_PLACE = 4;

export interface Dispatcher extends Loop {
  /** Counts a run as being at work here until `work` ends. */
  during<Result>(runId: string, work: () => Promise<Result>): Promise<Result>;
  /** Frees the run's place. */
  passed(runId: string): void;
}

export function startDispatcher({ db, log, settings }: RunServices, client: Client): Dispatcher {
  /** When each run's workflow was started, or infinity until Temporal has answered. */
  const started = new Map<string, number>();
  const atWork = new Set<string>();
  let lastServed = "";
  let failure: unknown;

  async function turn(): Promise<true | Date | null> {
    if (failure) {
      const error = failure;
      failure = undefined;
      throw error;
    }
    for (const [id, since] of started) if (performance.now() - since > ARRIVAL_MS) started.delete(id);
    const placesInUse = [...started.values()].filter((since) => performance.now() - since < PLACE_MS).length;
    const present = [...new Set([...atWork, ...started.keys()])];
    const freeSlots = SLOTS_PER_PLACE * settings.WORKER_CONCURRENCY - present.length;
    // A definition gets no further run while it has as many here as there are free slots. So one alone can fill about
    // half of them, a second half of the rest, and some are always left. One turn must not go far past that share.
    const room = Math.min(settings.WORKER_CONCURRENCY - placesInUse, Math.ceil(freeSlots / 8));
    if (room <= 0) return POLL;

    const { anyReady, nextDue } = await peekQueue(db);
    if (nextDue && nextDue <= new Date()) await markReady(db);
    else if (!anyReady) return nextDue;
    const excluded = present.length < freeSlots ? [] : await definitionsWithMany(db, present, freeSlots);
    const runs = await takeDueRuns(db, lastServed, room, excluded);
    for (const run of runs) void start(run);
    const more = runs.length > 0 || lastServed !== "";
    lastServed = runs.length < room ? "" : (runs.at(-1)?.lineage ?? "");
    return more || POLL;
  }

  async function start(run: DueRun): Promise<void> {
    started.set(run.id, Number.POSITIVE_INFINITY);
    try {
      await startWorkflow(client, run);
      if (started.has(run.id)) started.set(run.id, performance.now());
    } catch (error) {
      failure = error;
      started.delete(run.id);
      // If this fails too, the lease brings the run back.
      await giveBack(db, run.id).catch(() => {});
      loop.nudge();
    }
  }

  const loop = startLoop("Starting runs", POLL_MS, log, turn, db.changesTo("activity_runs"));
  return {
    ...loop,
    during(runId, work) {
      atWork.add(runId);
      return work().finally(() => atWork.delete(runId));
    },
    passed(runId) {
      if (started.delete(runId)) loop.nudge();
    },
  };
}

async function startWorkflow(client: Client, run: DueRun): Promise<unknown> {
  // The UI renders the summary as Markdown, and part of it comes from the event.
  const staticSummary = `${run.definition_id}: ${run.summary}`.replace(/[^\w .:/,-]+/g, " ").slice(0, 200);
  const options = { workflowId: run.id, taskQueue: TASK_QUEUE, args: [run.id], staticSummary };
  const mayBeAsleep = run.planned_at || run.replan_at;
  if (mayBeAsleep) return client.workflow.signalWithStart(RUN_WORKFLOW, { ...options, signal: WAKE_SIGNAL });
  return client.workflow.start(RUN_WORKFLOW, { ...options, requestEagerStart: true }).catch((error: unknown) => {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  });
}

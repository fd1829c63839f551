/**
 * Starts and wakes the workflows of the runs that are due. It lives in the worker, so that Temporal can hand a new
 * workflow straight back, and it takes no more runs than the worker has room for: the backlog stays in Postgres.
 */

import { randomUUID } from "node:crypto";
import { type Client, WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { inMs } from "../common/backoff.ts";
import { type Loop, startLoop } from "../common/loop.ts";
import { fillBatch } from "../engine/batches.ts";
import { type DueRun, definitionsWithMany, giveBack, markReady, peekQueue, takeDueRuns } from "../engine/queue.ts";
import type { RunServices } from "./services.ts";
import { RUN_WORKFLOW, TASK_QUEUE, WAKE_SIGNAL } from "./workflows/protocol.ts";

/** While notifications do not arrive, or due runs wait for room. */
const POLL_MS = 200;
/** A turn returns this, a due time in the past, to have the next one follow after POLL_MS. */
const POLL = new Date(0);
/** A started run takes one of WORKER_CONCURRENCY places for this long at most: after that it is probably waiting. */
const PLACE_MS = 1000;
/** A workflow that was started and is not at work here after this time has gone to another worker. */
const ARRIVAL_MS = 10_000;
/** Temporal's slots for each place. Past those, runs would queue in Temporal, where nobody takes turns. */
export const SLOTS_PER_PLACE = 4;

/** From this many runs at once there is a backlog, and plain runs share workflows. */
const BACKLOG = 8;
const MOST_BATCHES = 4;
/** How long a batch should take, so that it ends while it has its places. */
const BATCH_MS = 800;
/** A batch takes all places, and has up to this many runs for each. */
const RUNS_PER_PLACE = 16;
/** After a batch that took all that was due, runs gather for this long, since a workflow costs as much for few as for many. */
const GATHER_MS = 400;

export interface Dispatcher extends Loop {
  /** Counts a workflow as being at work here until `work` ends. */
  during<Result>(workflowId: string, work: () => Promise<Result>): Promise<Result>;
  /** Frees the workflow's places. */
  passed(workflowId: string): void;
}

export function startDispatcher({ db, log, settings }: RunServices, client: Client): Dispatcher {
  /** When each workflow was started, or infinity until Temporal has answered. */
  const started = new Map<string, number>();
  const atWork = new Set<string>();
  /** The runs of each batch. The first few stand for it in the count of slots. */
  const batches = new Map<string, string[]>();
  const places = settings.WORKER_CONCURRENCY;
  let batchSize = 2 * places;
  let lastBatch = { since: Number.NEGATIVE_INFINITY, tookAll: false };
  let lastServed = "";
  let failure: unknown;

  const runsOf = (workflowIds: string[]): string[] =>
    workflowIds.flatMap((id) => batches.get(id)?.slice(0, BACKLOG) ?? id);
  const hasPlace = (id: string): boolean =>
    performance.now() - (started.get(id) ?? Number.NEGATIVE_INFINITY) < PLACE_MS;

  async function turn(): Promise<true | Date | null> {
    if (failure) {
      const error = failure;
      failure = undefined;
      throw error;
    }
    for (const [id, since] of started) if (performance.now() - since > ARRIVAL_MS) started.delete(id);
    for (const id of batches.keys()) if (!started.has(id) && !atWork.has(id)) batches.delete(id);
    const placesInUse = [...started.keys()]
      .filter(hasPlace)
      .reduce((sum, id) => sum + (batches.has(id) ? places : 1), 0);
    const present = runsOf([...new Set([...atWork, ...started.keys()])]);
    const freeSlots = SLOTS_PER_PLACE * places - present.length;
    // A definition gets no further run while it has as many here as there are free slots. So one alone can fill about
    // half of them, a second half of the rest, and some are always left. One turn must not go far past that share.
    const room = Math.min(places - placesInUse, Math.ceil(freeSlots / 8));
    if (room <= 0) return POLL;
    const sinceBatch = performance.now() - lastBatch.since;
    if (lastBatch.tookAll && sinceBatch < GATHER_MS) return inMs(GATHER_MS - sinceBatch);
    // This backlog may meet a slower tracker than the last.
    if (sinceBatch > ARRIVAL_MS) batchSize = 2 * places;

    const { anyReady, nextDue } = await peekQueue(db);
    if (nextDue && nextDue <= new Date()) await markReady(db);
    else if (!anyReady) return nextDue;
    const excluded = present.length < freeSlots ? [] : await definitionsWithMany(db, present, freeSlots);
    const runs = await takeDueRuns(db, lastServed, room, excluded);
    const isBacklog = placesInUse + runs.length >= BACKLOG || (sinceBatch < PLACE_MS && runs.length > 1);
    const sharing = isBacklog && batches.size < MOST_BATCHES;
    const plain = sharing ? runs.filter(({ batchable }) => batchable) : [];
    for (const run of runs) if (!plain.includes(run)) startAlone(run);
    if (plain.length > 0) await startBatch(plain, excluded);
    const more = runs.length > 0 || lastServed !== "";
    lastServed = runs.length < room ? "" : (runs.at(-1)?.lineage ?? "");
    return more || POLL;
  }

  function startAlone(run: DueRun): void {
    void start(run.id, [run.id], () => startWorkflow(client, run));
  }

  async function startBatch(taken: DueRun[], excluded: string[]): Promise<void> {
    const workflowId = `batch-${randomUUID()}`;
    // An earlier batch that is still here is slow.
    const ids = await fillBatch(db, workflowId, taken, batches.size === 0 ? batchSize : places, excluded);
    lastBatch = { since: performance.now(), tookAll: !(await peekQueue(db)).anyReady };
    // Those that somebody was changing at that moment.
    for (const run of taken) if (!ids.includes(run.id)) startAlone(run);
    if (ids.length === 0) return;
    batches.set(workflowId, ids);
    const options = { workflowId, taskQueue: TASK_QUEUE, args: [ids], staticSummary: `A batch of ${ids.length}` };
    void start(workflowId, ids, () => client.workflow.start(RUN_WORKFLOW, { ...options, requestEagerStart: true }));
  }

  async function start(workflowId: string, runIds: string[], request: () => Promise<unknown>): Promise<void> {
    started.set(workflowId, Number.POSITIVE_INFINITY);
    try {
      await request();
      if (started.has(workflowId)) started.set(workflowId, performance.now());
    } catch (error) {
      failure = error;
      started.delete(workflowId);
      // If this fails too, the lease brings the runs back.
      await giveBack(db, runIds).catch(() => {});
      loop.nudge();
    }
  }

  /** Batches grow while they end in time. Behind a slow tracker they stay small. */
  function resize(size: number, tookMs: number): void {
    const fitting = Math.floor((size * BATCH_MS) / tookMs);
    batchSize = tookMs > BATCH_MS ? fitting : Math.max(batchSize, Math.min(fitting, 2 * size));
    batchSize = Math.min(Math.max(batchSize, places), places * RUNS_PER_PLACE);
  }

  const loop = startLoop("Starting runs", POLL_MS, log, turn, db.changesTo("activity_runs"));
  return {
    ...loop,
    during(workflowId, work) {
      const since = performance.now();
      atWork.add(workflowId);
      return work().finally(() => {
        atWork.delete(workflowId);
        const size = batches.get(workflowId)?.length;
        if (size) resize(size, performance.now() - since);
      });
    },
    passed(workflowId) {
      if (started.delete(workflowId)) loop.nudge();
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

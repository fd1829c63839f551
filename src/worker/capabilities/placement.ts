/**
 * Which worker runs a step of an operator's action. Placing it on a task queue is a guess made from Postgres; the
 * worker that gets it asks again, under a lock, before it runs anything.
 */

import { backoffMs, inMs } from "../../common/backoff.ts";
import type { JsonObject } from "../../common/json.ts";
import type { Attempt } from "../../engine/attempt.ts";
import { noteUnplaced } from "../../engine/progress.ts";
import { StepFailure, StepWait } from "../../engine/step-errors.ts";
import type { Step } from "../../engine/steps.ts";
import type { Wait } from "../../engine/waits.ts";
import { wakeSteps } from "../../engine/wake.ts";
import { busySlots, liveWorkers, previousWorker, type Slot, serves, takeSlot } from "../../engine/workers.ts";
import type { OperatorAction } from "../../language/actions/operator-action.ts";
import { lock, type Queries } from "../../store/database.ts";
import type { RunServices } from "../services.ts";
import { capabilityQueue, type Placement, TASK_QUEUE, workerQueue } from "../workflows/protocol.ts";

/** A step that has not been taken by then is placed anew: its worker may have died. */
const TAKEN_WITHIN_MS = 10_000;
/** A waiting step is woken when its turn may have come. It also checks for itself, this often. */
const RECHECK_MS = { least: 3000, most: 30_000 };
const MAX_WOKEN = 100;

/** No worker can take the step now. It is placed again at `until`, or when its run is woken. */
export type Unplaced = { wait: Wait; until: Date };

/** `able` are the live workers that may run the step. Its affinity names `previous`, and requires it if `bound`. */
async function survey(tx: Queries, action: OperatorAction, step: Step) {
  const previous = await previousWorker(tx, step);
  const bound = previous !== null && step.affinity?.mode === "required";
  const able = (await liveWorkers(tx)).filter((worker) => serves(worker, action.capability)).map(({ id }) => id);
  const slots = await busySlots(tx, step.id);
  return { able: bound ? able.filter((id) => id === previous) : able, previous, bound, slots };
}

/** An exclusive action runs once at a time among all workers, and alone on its own. */
function hasRoom(worker: string, action: OperatorAction, slots: Slot[]): boolean {
  const running = slots.filter((slot) => slot.attempt !== null);
  if (action.exclusive) return !running.some((slot) => slot.worker_id === worker || slot.action === action.name);
  const here = slots.filter((slot) => slot.worker_id === worker);
  const same = here.filter((slot) => slot.action === action.name);
  return !here.some((slot) => slot.exclusive) && same.length < (action.max_per_worker ?? Number.POSITIVE_INFINITY);
}

export async function placeStep(tx: Queries, action: OperatorAction, step: Step): Promise<Placement | Unplaced> {
  const { able, previous, bound, slots } = await survey(tx, action, step);
  const free = able.filter((worker) => hasRoom(worker, action, slots));
  const limits = { timeoutMs: action.timeout, scheduleToStartMs: TAKEN_WITHIN_MS };
  const on = (taskQueue: string): Placement => ({ taskQueue, ...limits });
  if (free.length > 0) {
    if (step.wait_kind) await noteUnplaced(tx, step, null);
    if (previous && free.includes(previous)) return on(workerQueue(previous));
    const anyFree = free[step.attempt % free.length] ?? "";
    return on(free.length === able.length ? capabilityQueue(action.capability) : workerQueue(anyFree));
  }
  // Any worker can fail a step whose worker is gone, or find that its condition is false.
  if ((bound && able.length === 0) || (step.deferred && step.attempt === 0)) return on(TASK_QUEUE);

  if (action.exclusive) await reserve(tx, action, step, able, slots);
  const wait: Wait =
    able.length === 0 ? { kind: "capability", key: action.capability } : { kind: "room", key: action.name };
  await noteUnplaced(tx, step, wait);
  const recheckMs = Math.max(backoffMs(step.waiting_since ?? new Date(), RECHECK_MS.most), RECHECK_MS.least);
  return { wait, until: inMs(recheckMs) };
}

/** Keeps new steps off the least busy worker, or a stream of them would keep an exclusive one waiting for ever. */
async function reserve(tx: Queries, action: OperatorAction, step: Step, able: string[], slots: Slot[]): Promise<void> {
  const load = (worker: string): number => slots.filter((slot) => slot.worker_id === worker).length;
  const [worker_id] = able.toSorted((a, b) => load(a) - load(b));
  if (!worker_id || slots.some((slot) => slot.action === action.name)) return;
  await takeSlot(tx, step, { worker_id, exclusive: true, attempt: null });
}

/** Takes a slot on this worker and stores `checkpoint` with it, or throws. */
export function admitStep(
  { db, worker }: RunServices,
  action: OperatorAction,
  attempt: Attempt,
  checkpoint: JsonObject,
): Promise<void> {
  const { step } = attempt;
  return db.$transaction(async (tx) => {
    await lock(tx, "worker slots");
    const { able, previous, bound, slots } = await survey(tx, action, step);
    if (bound && able.length === 0) {
      if (!worker.isSteady()) throw new StepWait({ kind: "worker", key: previous });
      throw new StepFailure(
        `This step requires the worker ${previous}, which ran the one before it with the affinity key ` +
          `"${step.affinity?.key}". That worker has stopped, or does not serve ${action.capability}.`,
      );
    }
    if (!serves(worker, action.capability))
      throw new StepWait({ kind: "capability", key: action.capability }, new Date());
    if ((bound && previous !== worker.id) || !hasRoom(worker.id, action, slots)) {
      throw new StepWait({ kind: "room", key: action.name }, new Date());
    }
    await takeSlot(tx, step, { worker_id: worker.id, exclusive: action.exclusive, attempt: step.attempt });
    await attempt.saveCheckpoint(checkpoint, tx);
    await attempt.beginSend({ repeatable: true }, tx);
  });
}

/** Wakes the steps that have waited longest for this, as many as could now run. */
export async function wakeWaitingSteps({ db, catalogues }: RunServices, kind: "capability" | "room"): Promise<void> {
  for (const { wait_key } of await db.ledgerStep.groupBy({ by: "wait_key", where: { wait_kind: kind } })) {
    const { actions } = await catalogues.latest();
    const action = kind === "room" ? actions.findLast(({ name }) => name === wait_key) : undefined;
    await wakeSteps(db, kind, [wait_key ?? ""], action?.exclusive ? 1 : (action?.max_per_worker ?? MAX_WOKEN));
  }
}

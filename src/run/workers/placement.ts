/**
 * Which worker runs a step of an operator's action. Placing it on a task queue is a guess made from Postgres; the
 * worker that gets it asks again, under a lock, before it runs anything.
 */
import type { OperatorAction } from "../../language/actions/operator-action.ts";
import type { JsonObject } from "../../language/json.ts";
import { lock, type Queries } from "../../store/database.ts";
import { wakeRuns } from "../../store/runs.ts";
import type { Step } from "../../store/steps.ts";
import { busySlots, liveWorkers, previousWorker, type Slot, serves, takeSlot } from "../../store/workers.ts";
import { type Attempt, StepWait } from "../../trackers/ledger/attempt.ts";
import { backoffMs, inMs } from "../../waits.ts";
import { StepFailure, type Unplaced } from "../actions/handler.ts";
import type { RunServices } from "../services.ts";
import { capabilityQueue, type Placement, TASK_QUEUE, workerQueue } from "../workflows/protocol.ts";

/** A step that has not been taken by then is placed anew: its worker may have died. */
const TAKEN_WITHIN_MS = 10_000;
/** A waiting step is woken when its turn may have come. It also looks for itself, this often. */
const LOOK_MS = { least: 3000, most: 30_000 };
const MAX_WOKEN = 100;

const WAITS = { capability: "capability ", room: "a worker with room for " };

interface Survey {
  /** The live workers that may run the step. */
  able: string[];
  /** The worker that the step's affinity names. */
  previous: string | null;
  /** Set when that worker is required. */
  bound: boolean;
  slots: Slot[];
}

async function survey(tx: Queries, action: OperatorAction, step: Step): Promise<Survey> {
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
  const on = (taskQueue: string): Placement => ({
    taskQueue,
    timeoutMs: action.timeout,
    scheduleToStartMs: TAKEN_WITHIN_MS,
  });
  if (free.length > 0) {
    if (step.waiting_for) await tx.ledgerStep.updateMany({ where: { id: step.id }, data: { waiting_for: null } });
    if (previous && free.includes(previous)) return on(workerQueue(previous));
    const anyFree = free[step.attempt % free.length] ?? "";
    return on(free.length === able.length ? capabilityQueue(action.capability) : workerQueue(anyFree));
  }
  // Any worker can fail a step whose worker is gone, or find that its condition is false.
  if ((bound && able.length === 0) || (step.deferred && step.attempt === 0)) return on(TASK_QUEUE);

  if (action.exclusive) await reserve(tx, action, step, able, slots);
  const waiting_for = able.length === 0 ? WAITS.capability + action.capability : WAITS.room + action.name;
  const waiting_since = step.waiting_since ?? new Date();
  await tx.ledgerStep.updateMany({ where: { id: step.id }, data: { waiting_for, waiting_since } });
  return { waitingFor: waiting_for, until: inMs(Math.max(backoffMs(waiting_since, LOOK_MS.most), LOOK_MS.least)) };
}

/** Keeps new steps off the least busy worker, or a stream of them would keep an exclusive one waiting for ever. */
async function reserve(tx: Queries, action: OperatorAction, step: Step, able: string[], slots: Slot[]): Promise<void> {
  const load = (worker: string): number => slots.filter((slot) => slot.worker_id === worker).length;
  const [worker_id] = able.toSorted((a, b) => load(a) - load(b));
  if (!worker_id || slots.some((slot) => slot.action === action.name)) return;
  await takeSlot(tx, step, { worker_id, exclusive: true, reserving: true });
}

/** Takes a slot on this worker and stores `decision` with it, or throws. */
export function admitStep(
  { db, worker }: RunServices,
  action: OperatorAction,
  attempt: Attempt,
  decision: JsonObject,
): Promise<void> {
  const { step } = attempt;
  return db.$transaction(async (tx) => {
    await lock(tx, "worker slots");
    const { able, previous, bound, slots } = await survey(tx, action, step);
    if (bound && able.length === 0) {
      if (!worker.isSteady()) throw new StepWait(`a sign of life from the worker ${previous}`);
      throw new StepFailure(
        `This step requires the worker ${previous}, which ran the one before it with the affinity key ` +
          `"${step.affinity?.key}". That worker has stopped, or does not serve ${action.capability}.`,
      );
    }
    if (!serves(worker, action.capability)) throw new StepWait(WAITS.capability + action.capability, new Date());
    if ((bound && previous !== worker.id) || !hasRoom(worker.id, action, slots)) {
      throw new StepWait(WAITS.room + action.name, new Date());
    }
    await takeSlot(tx, step, { worker_id: worker.id, exclusive: action.exclusive, reserving: false });
    await attempt.update({ decision, waiting_for: null }, tx);
  });
}

/** Wakes the runs of the steps that have waited longest for this, as many as could now run. */
export async function wakeWaitingSteps({ db, catalogues }: RunServices, what: keyof typeof WAITS): Promise<void> {
  const waiting = await db.$queryRaw<{ action: string; runs: string[] }[]>`
    SELECT action, (array_agg(run_id ORDER BY seq))[1:${MAX_WOKEN}::int] AS runs FROM task_spawn_log
    WHERE status IN ('pending', 'sending') AND starts_with(waiting_for, ${WAITS[what]}) GROUP BY action`;
  if (waiting.length === 0) return;
  const { actions } = await catalogues.latest();
  const ids = waiting.flatMap(({ action: name, runs }) => {
    const action = what === "room" ? actions.findLast((one) => one.name === name) : undefined;
    return runs.slice(0, action?.exclusive ? 1 : (action?.max_per_worker ?? MAX_WOKEN));
  });
  await wakeRuns(db, ids);
}

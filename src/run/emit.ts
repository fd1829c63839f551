/** The second half of a run: carry out the stored plan as far as it can go now. */
import { expireApprovals } from "../store/approvals.ts";
import type { Database, Queries } from "../store/database.ts";
import { getRun } from "../store/runs.ts";
import { cancelSteps, type Step, stepsOfRun } from "../store/steps.ts";
import { wakeNextInLine } from "../trackers/ledger/keys.ts";
import { handlerOf } from "./actions/handlers.ts";
import { addUndoSteps } from "./add-steps.ts";
import { type LoadedRun, loadRun } from "./load.ts";
import { groupsOf, isDue, nextMove } from "./moves.ts";
import { performStep, type Supervisor } from "./perform.ts";
import type { RunServices } from "./services.ts";
import { settleRun } from "./settle.ts";
import type { Progress } from "./workflows/protocol.ts";

/** No step is begun later than this into a pass, so that a long run shows its progress and shares its worker. */
const PASS_MS = 4000;

export async function emitTasks(services: RunServices, runId: string): Promise<Progress> {
  const loaded = await loadRun(services, runId);
  const deadline = Date.now() + PASS_MS;
  if (loaded.run.cancelled) await underLock(services.db, runId, (tx) => cancelSteps(tx, runId, "keep cleanup"));
  const steps = await stepsOfRun(services.db, runId);
  // Others may have been asleep in the line behind a step that was cancelled.
  for (const { status, key_id } of steps)
    if (status === "cancelled" && key_id) await wakeNextInLine(services.db, key_id);
  for (const group of groupsOf(steps)) {
    if (Date.now() > deadline) break;
    await advance(services, loaded, group, deadline);
  }
  return settleRun(services, loaded);
}

async function advance(services: RunServices, loaded: LoadedRun, start: Step[], deadline: number): Promise<void> {
  const { db } = services;
  const { run } = loaded;
  for (let group = start; Date.now() <= deadline; group = await stepsOfRun(db, run.id, start[0])) {
    const move = nextMove(group, run);
    // The pass ends here, so that the run shows as rolling back before anything is undone.
    if (move?.kind === "undo") return addUndoSteps(db, move.steps);
    if (move?.kind !== "step" || !isDue(move.step, run)) return;
    const { step } = move;
    if (step.status === "waiting_for_approval") {
      return underLock(db, run.id, (tx) => expireApprovals(tx, run.id));
    }
    if (handlerOf(step).place || !(await performStep(services, loaded, step.id, group))) return;
    if (group.length === 1) return;
  }
}

/** Keeps a person from deciding on the run's steps at the same moment. */
function underLock(db: Database, runId: string, change: (tx: Queries) => Promise<void>): Promise<void> {
  return db.$transaction(async (tx) => {
    await getRun(tx, runId, { lock: true });
    await change(tx);
  });
}

/** Performs a step that was placed on a task queue, if the ledger agrees that it is its turn. */
export async function emitPlacedStep(
  services: RunServices,
  runId: string,
  stepId: string,
  supervise: Supervisor,
): Promise<void> {
  const loaded = await loadRun(services, runId);
  const group = groupsOf(await stepsOfRun(services.db, runId)).find((steps) => steps.some(({ id }) => id === stepId));
  const move = group && nextMove(group, loaded.run);
  if (!group || move?.kind !== "step" || move.step.id !== stepId || !isDue(move.step, loaded.run)) return;
  await performStep(services, loaded, stepId, group, supervise);
}

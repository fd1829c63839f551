/** The second half of a run: carry out the stored plan as far as it can go now. */

import { actionNamed } from "../actions/registry.ts";
import { allEnded, within } from "../common/deadline.ts";
import { append } from "../common/group-by.ts";
import { expireApprovals } from "../engine/approvals.ts";
import { cancelSteps } from "../engine/control.ts";
import { holdOtherItems } from "../engine/flow/caps.ts";
import { wakeNextInLine } from "../engine/key-queue.ts";
import { groupsOf, isDue, nextMove } from "../engine/moves.ts";
import { addUndoSteps } from "../engine/plans.ts";
import { withRunLocked } from "../engine/runs.ts";
import { type Step, stepsOfRun } from "../engine/steps.ts";
import { type LoadedRun, loadRun } from "./load.ts";
import { performStep, type Supervisor } from "./perform.ts";
import { isLarge, recordProgress } from "./progress.ts";
import type { RunServices } from "./services.ts";
import type { Progress } from "./workflows/protocol.ts";

/** No step is begun later than this into a pass, so that a long run shows its progress and shares its worker. */
const PASS_MS = 4000;
/** A group that takes longer goes on by itself, and the pass turns to the groups for other repositories. */
const SLOW_MS = 1000;

interface Pass {
  services: RunServices;
  loaded: LoadedRun;
  deadline: number;
  /** The steps under way that began before the deadline. The pass has to wait for them, and begins others meanwhile. */
  awaited: Set<Step>;
}

export async function emitTasks(services: RunServices, runId: string): Promise<Progress> {
  const { db, log } = services;
  const loaded = await loadRun(services, runId);
  if (loaded.run.cancelled) await withRunLocked(db, runId, (tx) => cancelSteps(tx, runId, "keep cleanup"));
  const steps = await stepsOfRun(db, runId);
  // Others may have been asleep in the line behind a step that was cancelled.
  for (const { status, key_id } of steps) if (status === "cancelled" && key_id) await wakeNextInLine(db, key_id);
  // A large run logs one summary, and its steps' own lines only at the level `debug`.
  const stepLog = isLarge(steps) ? Object.assign(Object.create(log), { info: log.debug, warn: log.debug }) : log;
  const deadline = Date.now() + PASS_MS;
  await advanceAll({ services: { ...services, log: stepLog }, loaded, deadline, awaited: new Set() }, groupsOf(steps));
  return recordProgress(services, loaded, steps);
}

function isOver({ deadline, awaited }: Pass): boolean {
  return Date.now() > deadline && awaited.size === 0;
}

/** One group after the other, unless one is slow. Those for one repository always keep their order. */
async function advanceAll(pass: Pass, groups: Step[][]): Promise<void> {
  const { run } = pass.loaded;
  const queues = new Map<string, Step[][]>();
  const working: Promise<void>[] = [];

  async function drain(repo: string): Promise<void> {
    for (const group of queues.get(repo) ?? []) await advance(pass, group);
    queues.delete(repo);
  }
  for (const group of groups) {
    if (isOver(pass)) break;
    const move = nextMove(group, run);
    if (!move || (move.kind === "step" && !isDue(move.step, run))) continue;
    const repo = move.kind === "step" ? `${move.step.tracker} ${move.step.repo?.toLowerCase()}` : "";
    const isUnderWay = queues.has(repo);
    append(queues, repo, group);
    if (isUnderWay) continue;
    const work = drain(repo);
    working.push(work);
    await within(SLOW_MS, work).catch(() => {});
  }
  await allEnded(working);
}

async function advance(pass: Pass, start: Step[]): Promise<void> {
  const { services, loaded, awaited } = pass;
  const { db } = services;
  const { run } = loaded;
  for (let group = start; !isOver(pass); group = await stepsOfRun(db, run.id, start[0])) {
    const move = nextMove(group, run);
    // The pass ends here, so that the run shows as rolling back before anything is undone.
    if (move?.kind === "undo") return addUndoSteps(db, move.steps);
    if (move?.kind !== "step" || !isDue(move.step, run)) return;
    const { step } = move;
    if (step.status === "waiting_for_approval") return withRunLocked(db, run.id, (tx) => expireApprovals(tx, run.id));
    if (actionNamed(step.action).placement) return;
    if (Date.now() <= pass.deadline) awaited.add(step);
    const end = await performStep(services, loaded, step.id, group).finally(() => awaited.delete(step));
    if (end === "held" && !step.key_id && actionNamed(step.action).counts === "alone") {
      // The steps that this pass has read are then out of date.
      if (await withRunLocked(db, run.id, (tx) => holdOtherItems(tx, step))) pass.deadline = 0;
    }
    if (end !== "ended" || group.length === 1) return;
  }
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

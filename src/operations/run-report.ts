/** All that there is to say about one run: how it stands, how it got there, and what a person can do to it now. */
import { obstacleTo, RUN_CONTROLS, type RunControl, undecidedSteps } from "../engine/prospects.ts";
import { getRun } from "../engine/runs.ts";
import { stepsOfRun } from "../engine/steps.ts";
import type { Caller } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { heldOffer } from "./held-steps.ts";
import { type Control, type Offer, offer } from "./offers.ts";
import { type RunItem, runItemMaker, type StepItem, stepItemOf } from "./run-items.ts";
import { type Decisions, readDecisions, type TimelineEntry, timelineOf } from "./timeline.ts";
import { type RunWaits, runWaitsMaker } from "./waits.ts";

export interface StepDecision {
  verdict: "approved" | "rejected" | "released" | "discarded";
  by: string | null;
  at: string;
  reason: string | null;
  /** The approval in which it was decided. */
  approval: string | null;
  /** The number of its task there, from 1. */
  task: number | null;
}

export type DecidedStep = StepItem & {
  /** The latest that a person made about it. */
  decision: StepDecision | null;
};

export interface RunControls {
  retry: Offer;
  pause: Offer;
  resume: Offer;
  rollback: Offer;
  keep: Offer;
  cancel: Offer;
  abandon: Offer;
  release: Offer;
  discard: Offer;
}

export interface RunReport extends RunItem, RunWaits {
  steps: DecidedStep[];
  /** The ids of its approvals that still wait. */
  open_approvals: string[];
  /** How many finished steps `rollback` would undo. */
  undoable: number;
  /** By the name of each command, whether it would change anything now, and whether the caller may give it. */
  controls: RunControls;
  timeline: TimelineEntry[];
}

const CONTROLS: Record<RunControl, Control> = {
  retry: "retry",
  pause: "pause-run",
  resume: "resume-run",
  rollback: "roll-back",
  keep: "keep",
  cancel: "cancel",
  abandon: "abandon",
};

export async function reportRun(store: CatalogueStore, caller: Caller, id: string): Promise<RunReport> {
  const { db } = store;
  const run = await getRun(db, id);
  const steps = await stepsOfRun(db, id);
  const decisions = await readDecisions(db, id);
  const waits = (await runWaitsMaker(store, [run]))(run);
  const decided = decisionsByStep(decisions);
  const held = steps.filter((step) => step.status === "held").length;
  const offers = RUN_CONTROLS.map((name) => [name, offer(caller, CONTROLS[name], id, obstacleTo(name, run, steps))]);
  return {
    ...(await runItemMaker(store, [run]))(run),
    ...waits,
    steps: steps.map((step) => ({ ...stepItemOf(step), decision: decided.get(step.id) ?? null })),
    open_approvals: decisions.approvals.filter(({ status }) => status === "pending").map((approval) => approval.id),
    undoable: undecidedSteps(run, steps).length,
    controls: {
      ...Object.fromEntries(offers),
      release: heldOffer(caller, "release", id, held),
      discard: heldOffer(caller, "discard", id, held),
    },
    timeline: await timelineOf(db, run, steps, decisions, waits.waits),
  };
}

/** A cap holds a step only after its approval, so a release or a discard is the later decision. */
function decisionsByStep({ approvals, controls }: Decisions): Map<string, StepDecision> {
  const decided = new Map<string, StepDecision>();
  for (const task of approvals.flatMap(({ tasks }) => tasks)) {
    const { status: verdict, decided_by: by, decided_at: at, approval_id: approval } = task;
    if (!at || (verdict !== "approved" && verdict !== "rejected")) continue;
    for (const id of task.step_ids)
      decided.set(id, { verdict, by, at: at.toISOString(), approval, task: task.position + 1, reason: task.reason });
  }
  for (const { control, step_ids, decided_by: by, decided_at } of controls) {
    const verdict = control === "release" ? "released" : "discarded";
    for (const id of step_ids)
      decided.set(id, { verdict, by, at: decided_at.toISOString(), reason: null, approval: null, task: null });
  }
  return decided;
}

/** What an action must offer so that the engine can run it as a step. */
import type { JsonObject } from "../../language/json.ts";
import type { Queries } from "../../store/database.ts";
import type { Step, Undo } from "../../store/steps.ts";
import type { Attempt } from "../../trackers/ledger/attempt.ts";
import type { LoadedRun } from "../load.ts";
import type { RunServices } from "../services.ts";
import type { Placement } from "../workflows/protocol.ts";

export interface StepContext {
  services: RunServices;
  loaded: LoadedRun;
  attempt: Attempt;
  /** Filled in, and checked against the action's schema. */
  input: JsonObject;
  /** Fires for a placed step when its run is cancelled (the reason is a StepFailure) or its worker must stop. */
  signal: AbortSignal;
}

export interface Performed {
  /** One word for what happened: `created`, `repeated`. */
  outcome: string;
  code?: number;
  output: JsonObject;
  losses?: string[];
  /** The issue that it was about. `made` marks the step as a task. */
  issue?: { repo: string; number: number; url: string; made?: boolean };
  undo?: Undo;
  /** Runs in the transaction that marks the step as done. */
  commit?(tx: Queries): Promise<void>;
}

export interface ActionHandler {
  /**
   * May be called again for the same step, after a crash or a wait. It ends the attempt by throwing StepWait,
   * StepHeld, StepFailure or a TrackerError. Any other error is taken for a passing fault, and the step waits.
   */
  perform(context: StepContext): Promise<Performed>;
  /** Given for slow steps. Each then runs as an activity of its own, and holds back no other group of the run. */
  place?(services: RunServices, loaded: LoadedRun, step: Step, tx: Queries): Promise<Placement | Unplaced>;
}

/** No worker can take the step now. It is placed again at `until`, or when its run is woken. */
export interface Unplaced {
  waitingFor: string;
  until: Date;
}

/** Ends a step for good, or until a person retries the run. */
export class StepFailure extends Error {
  override readonly name = "StepFailure";

  constructor(
    message: string,
    readonly details: { status?: "failed" | "cancelled"; code?: number; output?: JsonObject } = {},
  ) {
    super(message);
  }
}

export function runCancelled(): StepFailure {
  return new StepFailure("The run was cancelled.", { status: "cancelled" });
}

/** What an action throws to end an attempt in another way than by finishing its step. */
import type { JsonObject } from "../common/json.ts";
import type { Queries } from "../store/database.ts";
import { describeWait, type Wait } from "./waits.ts";

/** The step is still to do. With the kind `release` it is held until a person releases or discards it. */
export class StepWait extends Error {
  constructor(
    readonly wait: Wait,
    /** By default, the longer the step has waited, the longer it waits. */
    readonly until?: Date,
    /**
     * For a wait that somebody else ends by waking the sleeping steps. That misses a step which has found that it must
     * wait and has not stored this yet. So once the wait is stored this is asked, and the step goes on if it says yes.
     */
    readonly isOver?: () => Promise<boolean>,
  ) {
    super(describeWait(wait));
  }
}

/** The step waits for a person's approval. */
export class StepNeedsApproval extends Error {
  /** `request` runs in the transaction that ends the attempt. */
  constructor(readonly request: (tx: Queries) => Promise<void>) {
    super("waiting for approval");
  }
}

/** The step ends for good, or until a person retries the run. */
export class StepFailure extends Error {
  constructor(
    message: string,
    readonly details: { status?: "failed" | "cancelled"; code?: number; output?: JsonObject } = {},
  ) {
    super(message);
  }
}

export function runCancelled(more = ""): StepFailure {
  return new StepFailure(`The run was cancelled. ${more}`.trim(), { status: "cancelled" });
}

/** Another attempt has taken over, or a person has ended the step. */
export class Superseded extends Error {}

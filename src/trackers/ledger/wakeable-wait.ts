import { StepWait } from "./attempt.ts";

/**
 * A wait that somebody else ends, by waking the steps that are asleep. That misses a step which has just found that it
 * must wait and has not stored this yet. So once the wait is stored, `isOver` is asked, and the step goes on if it is.
 */
export class WakeableWait extends StepWait {
  constructor(
    waitingFor: string,
    readonly isOver: () => Promise<boolean>,
    until?: Date,
  ) {
    super(waitingFor, until);
  }
}

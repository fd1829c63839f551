/** For a step that calls a service which is busy or away: it tries again for an hour, and then fails. */
import { HOUR, MINUTE } from "../../language/duration.ts";
import type { Step } from "../../store/steps.ts";
import { StepWait } from "../../trackers/ledger/attempt.ts";
import { backoffMs, inMs } from "../../waits.ts";

const PATIENCE_MS = HOUR;
const LONGEST_PAUSE_MS = MINUTE;

/** The wait before the next try, or null when the hour is over. `askedMs` is what the service's `Retry-After` says. */
export function nextTry(step: Step, service: string, why: string, askedMs = 0): StepWait | null {
  const since = step.waiting_since ?? new Date();
  // A step may have waited that long for something else, such as its turn.
  const triedBefore = step.waiting_for?.startsWith(`${service}: `);
  if (triedBefore && Date.now() - since.getTime() > PATIENCE_MS) return null;
  const pause = Math.max(Math.min(askedMs, PATIENCE_MS), backoffMs(since, LONGEST_PAUSE_MS));
  return new StepWait(`${service}: ${why}`, inMs(pause));
}

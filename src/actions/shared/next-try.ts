/** For a step that calls a service which is busy or away: it tries again for an hour, and then fails. */

import { backoffMs, inMs } from "../../common/backoff.ts";
import { HOUR, MINUTE } from "../../common/duration.ts";
import { StepWait } from "../../engine/step-errors.ts";
import type { StepContext } from "../step.ts";

const GIVE_UP_AFTER_MS = HOUR;
const LONGEST_PAUSE_MS = MINUTE;

/** The wait before the next try, or null when the hour is over. `askedMs` is what the service's `Retry-After` says. */
export function nextTry({ step }: StepContext["attempt"], service: string, why: string, askedMs = 0): StepWait | null {
  const since = step.waiting_since ?? new Date();
  // A step may have waited that long for something else, such as its turn.
  const triedBefore = step.wait_kind === "service" && step.wait_key === service;
  if (triedBefore && Date.now() - since.getTime() > GIVE_UP_AFTER_MS) return null;
  const pause = Math.max(Math.min(askedMs, GIVE_UP_AFTER_MS), backoffMs(since, LONGEST_PAUSE_MS));
  return new StepWait({ kind: "service", key: service, detail: why }, inMs(pause));
}

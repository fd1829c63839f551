/** The operation behind each of the console's buttons. */
import type { ChangeReport } from "../common/change.ts";
import { setPaused } from "../operations/definitions.ts";
import { decideParked } from "../operations/events.ts";
import { decideHeld } from "../operations/held-steps.ts";
import type { Control } from "../operations/offers.ts";
import { cancelRun, retryFailed, rollBackRun, setRunPaused } from "../operations/run-control.ts";
import { cancelWait } from "../operations/waits.ts";
import { decide } from "./decisions.ts";
import type { Visit } from "./visit.ts";

/** Acts only on the steps that the page has shown, which its form names. */
function decideShown({ store, caller, id, fields }: Visit, verdict: "release" | "discard"): Promise<ChangeReport> {
  return decideHeld(store, id, verdict, caller.name, fields.shown?.split(" ") ?? [id]);
}

export const COMMANDS: Record<Control, (visit: Visit) => Promise<ChangeReport>> = {
  pause: ({ store, id, caller }) => setPaused(store, id, caller.name),
  resume: ({ store, id }) => setPaused(store, id, null),
  "pause-run": ({ store, id, caller }) => setRunPaused(store, id, true, caller.name),
  "resume-run": ({ store, id, caller }) => setRunPaused(store, id, false, caller.name),
  retry: ({ store, id, caller }) => retryFailed(store, id, caller.name),
  cancel: ({ store, id, caller, fields }) => cancelRun(store, id, { by: caller.name, keepCleanup: !fields.cleanup }),
  abandon: ({ store, id, caller }) => cancelRun(store, id, { by: caller.name, abandon: true, onlyIfUnconfirmed: true }),
  "roll-back": ({ store, id, caller }) => rollBackRun(store, id, "compensate", caller.name),
  keep: ({ store, id, caller }) => rollBackRun(store, id, "keep", caller.name),
  "cancel-wait": ({ store, id, caller }) => cancelWait(store, id, caller.name),
  release: (visit) => decideShown(visit, "release"),
  discard: (visit) => decideShown(visit, "discard"),
  approve: (visit) => decide(visit, "approve"),
  reject: (visit) => decide(visit, "reject"),
  "retry-parked": ({ store, id }) => decideParked(store, id, "retry"),
  "discard-parked": ({ store, id }) => decideParked(store, id, "discard"),
};

/** The page to show after a command: the one that its button was on, unless the command has taken away its subject. */
export function pageAfter(control: Control, back: string | undefined): string | undefined {
  const removes = control === "retry-parked" || control === "discard-parked";
  return removes && back?.startsWith("explain") ? "parked" : back;
}

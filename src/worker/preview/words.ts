/** How the command line and the console speak of a step's effect. */
import type { Effect } from "./effect.ts";
import type { PlannedWrite } from "./recorder.ts";

const VERBS = { comment: "Comment on", edit: "Edit", close: "Close", reopen: "Reopen" };

/** A tracker that only records has no numbers. */
export function nameOf({ repo, number }: Pick<PlannedWrite, "repo" | "number">): string {
  return number ? `${repo}#${number}` : `the task recorded for ${repo}`;
}

export function describeWrite(write: PlannedWrite): string {
  return write.kind === "open" ? `Open an issue in ${write.repo}` : `${VERBS[write.kind]} ${nameOf(write)}`;
}

/** Otherwise a person can only go by the step's input. One that would fail may be retried, and then writes that. */
export function isForeseen(effect: Effect | null): effect is Effect {
  return effect !== null && effect.outcome !== null && effect.outcome !== "failed";
}

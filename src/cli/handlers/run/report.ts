/** What `run` says beside its result. */
import type { Rehearsal } from "../../../language/testing/rehearse.ts";
import { note } from "../../output.ts";

export const STALLED = {
  person: "The run goes on once a person has acted: see `approvals`, `release` and `continue`.",
  worker: "No worker is running. The run is kept and the next worker finishes it, so do not start it again.",
};

export function hasFailed(status: string): boolean {
  return status === "failed" || status === "rolled_back" || status === "cancelled";
}

export function endDryRun(rehearsals: Rehearsal[]): void {
  note("Dry run: nothing was written.");
  const wouldFail = ({ rules, refusals, waits }: Rehearsal): boolean =>
    refusals.length > 0 ||
    waits.some((wait) => wait.error !== null || wait.refusals.length > 0) ||
    rules.some(({ outcome }) => outcome === "rule_eval_error");
  if (rehearsals.some(wouldFail)) process.exitCode = 1;
}

export function warn(warnings: string[], place = ""): void {
  for (const warning of warnings) note(`${place}warning: ${warning}`);
}

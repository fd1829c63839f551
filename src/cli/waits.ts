/** How commands show a wait. */

import { writeJson } from "../common/json.ts";
import type { RunDetail } from "../operations/runs.ts";
import type { WaitItem } from "../operations/wait-items.ts";
import { countStarted, summaryOfWaits } from "../operations/waits.ts";
import { placeName } from "../trackers/registry.ts";
import { type TableColumns, tableOf, when } from "./output.ts";

export const WAIT_TABLE: TableColumns<WaitItem> = {
  id: (wait) => wait.id,
  status: (wait) => wait.status,
  definition: (wait) => wait.definition,
  rule: (wait) => wait.rule,
  key: ({ forge, key }) => key && placeName(forge, key),
  until: (wait) => when(wait.until),
  note: (wait) => wait.reason ?? "",
};

export function waitHeading({ id, status, forge, key, until }: WaitItem): string {
  return `${id}: ${status}, ${key === null ? "" : `key ${JSON.stringify(placeName(forge, key))}, `}until ${when(until)}`;
}

export function describeWait(wait: WaitItem): string {
  return [
    waitHeading(wait),
    `The rule ${wait.rule} of ${wait.definition}${wait.item === null ? "" : `, for the item ${writeJson(wait.item)}`}`,
    `Started at ${when(wait.started_at)} by the run ${wait.run_id}${wait.restarts ? `, in place of ${wait.restarts}` : ""}`,
    wait.ended_at &&
      `Ended at ${when(wait.ended_at)}${wait.ending_run_id ? ` with the run ${wait.ending_run_id}` : ""}`,
    wait.reason,
  ]
    .filter(Boolean)
    .join("\n");
}

/** The lines on the waits that a run has started or ends. */
export function describeWaitsOf(run: RunDetail): string[] {
  if (run.waits.length === 0) return [];
  const more = countStarted(run) > run.waits.length ? [`\`activity-core waits --run ${run.id}\` lists them all.`] : [];
  return ["", summaryOfWaits(run)?.reason ?? "It ends this wait:", tableOf(run.waits, WAIT_TABLE), ...more];
}

/**
 * A rule's wait is a row and nothing else: no workflow, no timer and no worker is kept for it. When it elapses, a new
 * run is queued in which the rule acts.
 */
import { SECOND } from "../../common/duration.ts";
import type { RuleWait } from "../../language/definition.ts";
import { lock, type Queries } from "../../store/database.ts";

export const WAIT_STATUSES = ["waiting", "elapsed", "cancelled", "restarted", "repeat", "dropped"] as const;
export type WaitStatus = (typeof WAIT_STATUSES)[number];

/** How long an event from just before a deadline may take from its sender to us. */
export const TRANSIT_MS = SECOND;

/** Whether an event that is still on its way could change what becomes of such a wait. */
export function dependsOnEvents({ key }: RuleWait): boolean {
  return key !== null;
}

export function dueAtOf(wait: RuleWait, until: Date): Date {
  return new Date(until.getTime() + (dependsOnEvents(wait) ? TRANSIT_MS : 0));
}

/**
 * Whoever changes the waits of a definition holds this until the transaction ends. Against deadlocks, take those of
 * several definitions in one call, which sorts them.
 */
export async function lockWaits(tx: Queries, ...lineages: string[]): Promise<void> {
  for (const lineage of [...new Set(lineages)].sort()) await lock(tx, `waits ${lineage}`);
}

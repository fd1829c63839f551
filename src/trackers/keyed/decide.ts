/** The life of a keyed issue, as a pure function. A live run and `backtest` share it. */
import { parseDuration } from "../../language/duration.ts";
import type { TaskSpec } from "../../language/task.ts";

export interface KeyRecord {
  /**
   * - `none`: it has never had an issue.
   * - `open`: it has one, which a person may have closed since.
   * - `resolved`: `resolve` closed it.
   * - `cleared`: a person closed it, and a `resolve` came later.
   */
  state: "none" | "open" | "resolved" | "cleared";
  last_order: number | null;
  last_cause_order: bigint | null;
  /** How many causes the current issue has had. */
  count: number;
  resolved_at: Date | null;
}

export interface KeyCause {
  order: number;
  /** Breaks a tie in `order`. */
  causeOrder: bigint;
  now: Date;
  /** The issue has moved on from it, although a restored record does not show that. */
  outdated?: boolean;
}

/** The key's issue as the tracker has it. Null when there is none, or it is gone. */
export type Observed = "open" | "closed" | null;

export type UpsertOutcome = "created" | "repeated" | "commented" | "replaced" | "reopened" | "ignored" | "stale";
export type ResolveOutcome = "resolved" | "nothing_open" | "stale";

export function isStale(key: KeyRecord, cause: KeyCause): boolean {
  if (cause.outdated) return true;
  if (key.last_order === null || key.last_cause_order === null) return false;
  return cause.order === key.last_order ? cause.causeOrder < key.last_cause_order : cause.order < key.last_order;
}

const ON_REPEAT = { update: "repeated", comment: "commented", ignore: "ignored", replace: "replaced" } as const;

export function decideUpsert(task: TaskSpec, key: KeyRecord, cause: KeyCause, observed: Observed): UpsertOutcome {
  if (isStale(key, cause)) return "stale";
  if (observed === null) return "created";
  if (observed === "open") return ON_REPEAT[task.on_repeat ?? "update"];
  if (task.on_closed === "reopen") return "reopened";
  if (key.state === "resolved" && key.resolved_at) {
    const since = cause.now.getTime() - key.resolved_at.getTime();
    const within = parseDuration(task.reopen_within ?? "24h");
    if (within > 0 && since <= within) return "reopened";
  }
  // Closing an issue dismisses the trouble that it was about, not new trouble after a recovery.
  return task.on_closed === "ignore" && key.state === "open" ? "ignored" : "created";
}

export function decideResolve(key: KeyRecord, cause: KeyCause, observed: Observed): ResolveOutcome {
  if (isStale(key, cause)) return "stale";
  return observed === "open" ? "resolved" : "nothing_open";
}

/** Whether the outcome counts against the caps: it makes an issue or a comment. */
export function isCounted(outcome: UpsertOutcome | ResolveOutcome): boolean {
  return outcome === "created" || outcome === "replaced" || outcome === "commented";
}

/** The record once the outcome has been carried out. */
export function keyAfter(key: KeyRecord, cause: KeyCause, outcome: UpsertOutcome | ResolveOutcome): KeyRecord {
  const { state, count, resolved_at, last_order, last_cause_order } = key;
  if (outcome === "stale") return { state, count, resolved_at, last_order, last_cause_order };
  const moved = { count, resolved_at, last_order: cause.order, last_cause_order: cause.causeOrder };
  switch (outcome) {
    case "created":
    case "replaced":
      return { ...moved, state: "open", count: 1 };
    case "resolved":
      return { ...moved, state: "resolved", resolved_at: cause.now };
    case "nothing_open":
      return { ...moved, state: state === "open" ? "cleared" : state };
    default:
      return { ...moved, state: "open", count: count + 1 };
  }
}

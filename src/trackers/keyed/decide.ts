/** The life of a keyed issue, as a pure function. A live run and `backtest` share it. */
import { parseDuration } from "../../common/duration.ts";
import type { TaskSpec } from "../../language/task.ts";
import { asLastCause, hasSameOrder, isStale, type KeyCause, type LastCause } from "./order.ts";

export interface KeyRecord extends LastCause {
  /**
   * - `none`: it has never had an issue.
   * - `open`: it has one, which a person may have closed since.
   * - `resolved`: `resolve` closed it.
   * - `cleared`: a person closed it, and a `resolve` came later.
   */
  state: "none" | "open" | "resolved" | "cleared";
  /** How many causes the current issue has had. */
  count: number;
  resolved_at: Date | null;
}

export const NEW_KEY: KeyRecord = {
  state: "none",
  count: 0,
  resolved_at: null,
  last_order: null,
  last_scale: null,
  last_began_at: null,
  last_cause_order: null,
};

/** The key's issue as the tracker has it. Null when there is none, or it is gone. */
export type Observed = { state: "open" | "closed"; title: string } | null;

/** Only a live run, which has the text, tells `refreshed` from `unchanged`. */
export type UpsertOutcome =
  "created" | "repeated" | "refreshed" | "unchanged" | "commented" | "replaced" | "reopened" | "ignored" | "stale";
export type ResolveOutcome = "resolved" | "nothing_open" | "stale";

const ON_REPEAT = {
  update: "repeated",
  comment: "commented",
  ignore: "ignored",
  replace: "replaced",
  refresh: "refreshed",
} as const;

export function decideUpsert(task: TaskSpec, key: KeyRecord, cause: KeyCause, observed: Observed): UpsertOutcome {
  if (isStale(key, cause)) return "stale";
  if (observed === null) return "created";
  if (observed.state === "open") {
    // Two different things can happen at one time, so without an `order` the title has to be the same too.
    const same = hasSameOrder(key, cause) && (cause.explicit || task.title === observed.title);
    return same && task.on_repeat === "replace" ? "repeated" : ON_REPEAT[task.on_repeat ?? "update"];
  }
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
  return observed?.state === "open" ? "resolved" : "nothing_open";
}

/** Whether the outcome counts against the caps: it makes an issue or a comment. */
export function isCounted(outcome: UpsertOutcome | ResolveOutcome): boolean {
  return outcome === "created" || outcome === "replaced" || outcome === "commented";
}

/** The record once the outcome has been carried out. */
export function keyAfter(key: KeyRecord, cause: KeyCause, outcome: UpsertOutcome | ResolveOutcome): KeyRecord {
  const { state, count, resolved_at, last_order, last_scale, last_began_at, last_cause_order } = key;
  const kept = { state, count, resolved_at, last_order, last_scale, last_began_at, last_cause_order };
  if (outcome === "stale") return kept;
  const moved = { ...kept, ...asLastCause(cause, cause.causeOrder) };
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

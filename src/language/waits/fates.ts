/**
 * What becomes of the causes that ask one rule to wait under one key. It goes by when things happened, never by when
 * they arrived, so a live service, a test and a backtest come to the same result from the same events.
 */

/** When something happened. `order` is the order of storage, which breaks ties. */
export interface Moment {
  at: number;
  order: number;
}

export interface WaitStart extends Moment {
  /** The deadline. It is not before `at`. */
  until: number;
  /** The first cancelling event after it. */
  cancellation: Moment | null;
  /** Set when it has ended in a way that no late event can take back: it has acted, or a person has ended it. */
  endedAt: number | null;
}

export interface WaitFate<Start> {
  /** `repeat`: another wait was open for the key, and was kept. `restarted`: a later cause took its place. */
  status: "waiting" | "cancelled" | "restarted" | "repeat";
  /** The wait that was kept, or the one that took its place. */
  other: Start | null;
}

function compareMoments(a: Moment, b: Moment): number {
  return a.at - b.at || a.order - b.order;
}

/** What happens at the very deadline comes after it. */
export function isCancelled({ cancellation, until }: WaitStart): boolean {
  return cancellation !== null && cancellation.at < until;
}

function endOf(start: WaitStart): Moment {
  const { until, cancellation, endedAt } = start;
  if (endedAt === null && cancellation && isCancelled(start)) return cancellation;
  return { at: endedAt ?? until, order: Number.NEGATIVE_INFINITY };
}

/** The fate of each start that has not ended for good. One that is `waiting` acts at its deadline. */
export function fatesOf<Start extends WaitStart>(
  starts: Start[],
  onRepeat: "keep" | "restart",
): Map<Start, WaitFate<Start>> {
  const fates = new Map<Start, WaitFate<Start>>();
  let last: Start | undefined;
  for (const start of starts.toSorted(compareMoments)) {
    const open = last && compareMoments(start, endOf(last)) < 0 ? last : undefined;
    if (start.endedAt === null && open && (onRepeat === "keep" || open.endedAt !== null)) {
      fates.set(start, { status: "repeat", other: open });
      continue;
    }
    // Also with `keep`, a cause that arrived too late gives way to the wait that has acted for its key.
    if (open?.endedAt === null) fates.set(open, { status: onRepeat === "keep" ? "repeat" : "restarted", other: start });
    const status = isCancelled(start) ? "cancelled" : "waiting";
    if (start.endedAt === null) fates.set(start, { status, other: null });
    last = start;
  }
  return fates;
}

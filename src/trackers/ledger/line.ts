/** The steps of one worker take turns at each tracker. */
import pLimit from "p-limit";
import { memoizeWeakly } from "../../language/memoize.ts";
import type { Call, IssueSink } from "../sink.ts";
import type { Attempt } from "./attempt.ts";
import { checkTracker, laneOf } from "./outages.ts";

/** For each worker. A small forge stores one issue at a time, and with many requests at once it answers none in time. */
const CALLS_AT_ONCE = 4;
const lineAt = memoizeWeakly((_sink: IssueSink) => pLimit(CALLS_AT_ONCE));

export function inLine<Result>(attempt: Attempt, sink: IssueSink, work: () => Promise<Result>): Promise<Result> {
  const line = lineAt(sink);
  const queued = line.activeCount >= CALLS_AT_ONCE;
  return line(async () => {
    // Those ahead in the line may have been told to wait.
    if (queued) await checkTracker(attempt.ledger.db, laneOf(sink, attempt.step.repo));
    await attempt.renew();
    return work();
  });
}

/** The call's time begins when its turn comes. */
export function callTracker<Result>(
  attempt: Attempt,
  sink: IssueSink,
  request: (call: Call) => Promise<Result>,
): Promise<Result> {
  return inLine(attempt, sink, () => request({ signal: AbortSignal.timeout(attempt.ledger.timeoutMs) }));
}

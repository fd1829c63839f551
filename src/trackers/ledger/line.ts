/** The steps of one worker take turns at each tracker. */

import { backoffMs, inMs } from "../../common/backoff.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import type { Attempt } from "../../engine/attempt.ts";
import { StepWait } from "../../engine/step-errors.ts";
import { wakeSteps } from "../../engine/wake.ts";
import { type Call, type IssueSink, TrackerError } from "../sink.ts";
import { FairLine, KEPT_WAITING } from "./fair-line.ts";
import { checkTracker } from "./outages.ts";

/** The end of a call wakes the steps that were turned away. This is for when that worker has stopped. */
const RECHECK_MS = 30_000;

const lineAt = memoizeWeakly((_sink: IssueSink) => ({ line: new FairLine(), reposWithSleepers: new Set<string>() }));
/** An attempt that has made a call is never turned away, since the step would have to repeat that call. */
const hasCalled = new WeakSet<Attempt>();

/** Most steps that wait for a slow repository sleep meanwhile, so that they take no room in the worker. */
export async function inLine<Result>(attempt: Attempt, sink: IssueSink, work: () => Promise<Result>): Promise<Result> {
  const { ledger, step } = attempt;
  const { line, reposWithSleepers } = lineAt(sink);
  const repo = `${sink.name}:${step.repo?.toLowerCase()}`;
  const queued = line.isFull();
  const endTurn = await line.enter({ repo, lineage: step.lineage, mayLeave: !hasCalled.has(attempt) });
  if (!endTurn) {
    const until = inMs(RECHECK_MS + backoffMs(step.waiting_since ?? new Date()));
    throw new StepWait({ kind: "line", key: repo }, until, async () => {
      reposWithSleepers.add(repo);
      return line.waitingFor(repo) === 0;
    });
  }
  hasCalled.add(attempt);
  try {
    // Those ahead in the line may have been told to wait.
    if (queued) await checkTracker(ledger.db, sink, step);
    await attempt.renew();
    return await work();
  } finally {
    endTurn();
    const room = KEPT_WAITING - line.waitingFor(repo);
    if (room > 0 && reposWithSleepers.delete(repo)) {
      // A failure here must not hide how the call went.
      const woken = await wakeSteps(ledger.db, "line", [repo], room).catch(() => room);
      if (woken === room) reposWithSleepers.add(repo);
    }
  }
}

/** The call's time begins when its turn comes. */
export function callTracker<Result>(
  attempt: Attempt,
  sink: IssueSink,
  request: (call: Call) => Promise<Result>,
): Promise<Result> {
  return inLine(attempt, sink, () => request({ signal: AbortSignal.timeout(attempt.ledger.timeoutMs) }));
}

/** Sends a change that does no harm when it is repeated, unless a pause or a cancellation has come first. */
export async function sendChange<Result>(attempt: Attempt, request: () => Promise<Result>): Promise<Result> {
  const { sent } = attempt.step;
  await attempt.beginSend({ repeatable: true });
  try {
    const result = await request();
    attempt.noteSent("yes");
    return result;
  } catch (error) {
    if (error instanceof TrackerError && (error.kind === "permanent" || error.rateLimit)) attempt.noteSent(sent);
    throw error;
  }
}

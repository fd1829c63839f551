/** The reads of a preview. A person is waiting for them, and a page that keeps itself current repeats them. */

import { LRUCache } from "lru-cache";
import { MINUTE, SECOND } from "../../common/duration.ts";
import type { Settings } from "../../config/settings.ts";
import { configureForges, configureSinks } from "../../trackers/configure.ts";
import { type Call, TrackerError } from "../../trackers/sink.ts";

/** For all the reads of one preview. What has not been read by then is reported as not known. */
const BUDGET_MS = 8 * SECOND;

const recent = new LRUCache<string, Promise<unknown>>({ max: 200, ttl: MINUTE });

export type TrackerReader = ReturnType<typeof trackerReader>;

/** With `reuse`, an answer that another preview got within the last minute will do. */
export function trackerReader(settings: Settings, reuse: boolean) {
  const timeoutMs = Math.min(BUDGET_MS, settings.TRACKER_TIMEOUT_SECONDS * SECOND);
  const signal = AbortSignal.timeout(BUDGET_MS);
  const own = new Map<string, Promise<unknown>>();

  async function inTime<Result>(request: (call: Call) => Promise<Result>): Promise<Result> {
    if (signal.aborted) throw new TrackerError("unavailable", `no answer within ${BUDGET_MS / SECOND} s`);
    return request({ signal });
  }

  return {
    sinks: new Map(configureSinks(settings).map((sink) => [sink.name, sink])),
    forges: configureForges(settings),
    timeoutMs,
    inTime,
    isLate: (): boolean => signal.aborted,
    /** Asks once for each `subject`. */
    once<Result>(subject: string, request: (call: Call) => Promise<Result>): Promise<Result> {
      let answer = own.get(subject) ?? (reuse ? recent.get(subject) : undefined);
      if (!answer) {
        answer = inTime(request);
        recent.set(subject, answer);
      }
      own.set(subject, answer);
      return answer as Promise<Result>;
    },
  };
}

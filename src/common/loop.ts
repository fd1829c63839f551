import type { Logger } from "../telemetry/log.ts";

export interface Loop {
  /** Runs a turn now, or right after the one under way. */
  nudge(): void;
  /** Resolves once the turn under way is over. */
  stop(): Promise<void>;
}

/** Tells a loop when it may have work, so that it need not poll. */
export interface Notifications {
  /** `wake` is also called whenever `arriving` changes. Gives the function that unsubscribes. */
  subscribe(wake: () => void): () => void;
  arriving(): boolean;
}

/** The safety net: a loop that relies on notifications takes a turn at least this often. */
const SWEEP_MS = 60_000;
const PAUSE_AFTER_ERROR_MS = 1000;

/**
 * Does background work turn by turn, never two at once. A turn follows every `everyMs`, or, for as long as
 * `notifications` arrive, on each of those. A turn may return true to have the next follow at once, or the Date at
 * which more work is due. A failure is logged when it first occurs, and the loop goes on.
 */
export function startLoop(
  name: string,
  everyMs: number,
  log: Logger,
  turn: (stopping: AbortSignal) => Promise<unknown>,
  notifications?: Notifications,
): Loop {
  const stopping = new AbortController();
  let nudged = false;
  let failing = false;
  let wake = (): void => {};

  // Loops that swept at the same moment would each need a connection, so the first sweep comes at a random time.
  const sweepsFrom = performance.now() - Math.random() * 0.75 * SWEEP_MS;

  function pauseAfter(result: unknown): number {
    if (result === true) return 0;
    const untilSweep = Math.ceil(SWEEP_MS - ((performance.now() - sweepsFrom) % SWEEP_MS));
    const longest = notifications?.arriving() ? untilSweep : everyMs;
    if (!(result instanceof Date)) return longest;
    const dueInMs = result.getTime() - Date.now();
    // Work that is due and was not done is polled for. The added millisecond is for a timer that fires early.
    return dueInMs < 0 ? everyMs : Math.min(dueInMs + 1, longest);
  }

  async function attempt(): Promise<number> {
    try {
      const result = await turn(stopping.signal);
      if (failing) log.info(`${name} works again`);
      failing = false;
      return pauseAfter(result);
    } catch (error) {
      if (!failing && !stopping.signal.aborted) log.error({ err: error }, `${name} failed, and will be tried again`);
      failing = true;
      return Math.min(Math.max(everyMs, PAUSE_AFTER_ERROR_MS), 10 * PAUSE_AFTER_ERROR_MS);
    }
  }

  function nudge(): void {
    nudged = true;
    if (!failing) wake();
  }

  const unsubscribe = notifications?.subscribe(nudge);
  const done = (async (): Promise<void> => {
    while (!stopping.signal.aborted) {
      nudged = false;
      const pause = await attempt();
      if (stopping.signal.aborted || pause === 0 || (nudged && !failing)) continue;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, pause);
        wake = (): void => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  })();

  return {
    nudge,
    async stop(): Promise<void> {
      stopping.abort();
      unsubscribe?.();
      wake();
      await done;
    },
  };
}

export function stopTogether(...parts: Pick<Loop, "stop">[]): Pick<Loop, "stop"> {
  return { stop: async () => void (await Promise.all(parts.map((part) => part.stop()))) };
}

import type { Logger } from "./log.ts";

export interface Loop {
  /** Runs a turn now, or right after the one under way. */
  nudge(): void;
  /** Resolves once the turn under way is over. */
  stop(): Promise<void>;
}

const PAUSE_AFTER_ERROR_MS = 1000;

/**
 * Does background work turn by turn, never two at once. A turn that returns true has left work undone, and the next
 * follows at once. A failure is logged when it first occurs, and the loop goes on.
 */
export function startLoop(name: string, everyMs: number, log: Logger, turn: () => Promise<unknown>): Loop {
  let stopped = false;
  let nudged = false;
  let failing = false;
  let wake = (): void => {};

  async function attempt(): Promise<number> {
    try {
      const more = await turn();
      if (failing) log.info(`${name} works again`);
      failing = false;
      return more === true || nudged ? 0 : everyMs;
    } catch (error) {
      if (!failing && !stopped) log.error({ err: error }, `${name} failed, and will be tried again`);
      failing = true;
      return Math.min(Math.max(everyMs, PAUSE_AFTER_ERROR_MS), 10 * PAUSE_AFTER_ERROR_MS);
    }
  }

  const done = (async (): Promise<void> => {
    while (!stopped) {
      nudged = false;
      const pause = await attempt();
      if (stopped || pause === 0) continue;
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
    nudge(): void {
      nudged = true;
      if (!failing) wake();
    },
    async stop(): Promise<void> {
      stopped = true;
      wake();
      await done;
    },
  };
}

/** Waiting at the start for a server that is away. */
import pRetry from "p-retry";
import { messageOf, ServerAway } from "./language/errors.ts";
import type { Logger } from "./log.ts";

interface Patience {
  log: Logger;
  signal: AbortSignal;
  /** Called once, when the first try has found the server away. */
  onAway?(): unknown;
}

const LONGEST_PAUSE_MS = 2000;
const TRIES_PER_WARNING = 30;

/**
 * Tries until it works. When the very first try is refused outright, as with a wrong password, that is thrown:
 * somebody is there to read it. Later on a server may refuse for a while as it comes up.
 */
export function patiently<Result>(attempt: () => Promise<Result>, { log, signal, onAway }: Patience): Promise<Result> {
  return pRetry(attempt, {
    signal,
    retries: Number.POSITIVE_INFINITY,
    minTimeout: 250,
    maxTimeout: LONGEST_PAUSE_MS,
    async onFailedAttempt({ error, attemptNumber }) {
      if (attemptNumber === 1 && !(error instanceof ServerAway)) throw error;
      if (attemptNumber % TRIES_PER_WARNING === 1) log.warn(`Waiting for a server. ${messageOf(error)}`);
      if (attemptNumber === 1) await onAway?.();
    },
  });
}

/** Waiting at the start for a server that is away. */
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { messageOf, ServerAway } from "./language/errors.ts";
import type { Logger } from "./log.ts";

interface Patience {
  log: Logger;
  signal: AbortSignal;
  /** Between two tries. */
  longestPauseMs?: number;
}

const TRIES_PER_WARNING = 30;
/** A server that is slow, or an address that swallows packets, holds up the start no longer than this. */
const FIRST_TRY_MS = 5000;

/**
 * Tries until it works. When the very first try is refused outright, as with a wrong password, that is thrown:
 * somebody is there to read it. Later on a server may refuse for a while as it comes up.
 */
export function patiently<Result>(attempt: () => Promise<Result>, patience: Patience): Promise<Result> {
  return retry(attempt, patience, (error) => {
    if (!(error instanceof ServerAway)) throw error;
  });
}

/**
 * The same for a server without which the start goes on. It resolves when the server is there, away or slow, and from
 * then on no refusal ends the wait.
 */
export async function lookFor<Result>(
  attempt: () => Promise<Result>,
  patience: Patience,
): Promise<{ arrival: Promise<Result> }> {
  let wentOn = false;
  let goOn = (): void => {};
  const away = new Promise<void>((resolve) => {
    goOn = resolve;
  });
  const arrival = retry(attempt, patience, (error) => {
    if (!wentOn && !(error instanceof ServerAway)) throw error;
    goOn();
  });
  await Promise.race([arrival, away, sleep(FIRST_TRY_MS, undefined, { ref: false })]);
  wentOn = true;
  return { arrival };
}

function retry<Result>(
  attempt: () => Promise<Result>,
  { log, signal, longestPauseMs = 2000 }: Patience,
  onFirstFailure: (error: Error) => void,
): Promise<Result> {
  return pRetry(attempt, {
    signal,
    retries: Number.POSITIVE_INFINITY,
    minTimeout: longestPauseMs / 8,
    maxTimeout: longestPauseMs,
    onFailedAttempt({ error, attemptNumber }) {
      signal.throwIfAborted();
      if (attemptNumber === 1) onFirstFailure(error);
      if (attemptNumber % TRIES_PER_WARNING === 1) log.warn(`Waiting for a server. ${messageOf(error)}`);
    },
  });
}

/** Waiting at the start for a server that is away. */
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import type { Logger } from "../telemetry/log.ts";
import { messageOf, ServerUnavailable } from "./errors.ts";

interface RetryOptions {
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
export function retryUntilAvailable<Result>(
  attempt: () => Promise<Result>,
  { log, signal, longestPauseMs = 2000 }: RetryOptions,
  /** Aborted when the first try is over. From then on, a refusal is waited out too. */
  firstTry = new AbortController(),
): Promise<Result> {
  return pRetry(attempt, {
    signal,
    retries: Number.POSITIVE_INFINITY,
    minTimeout: longestPauseMs / 8,
    maxTimeout: longestPauseMs,
    onFailedAttempt({ error, attemptNumber }) {
      signal.throwIfAborted();
      if (!firstTry.signal.aborted && !(error instanceof ServerUnavailable)) throw error;
      firstTry.abort();
      if (attemptNumber % TRIES_PER_WARNING === 1) log.warn(`Waiting for a server. ${messageOf(error)}`);
    },
  });
}

/**
 * The same for a server without which the start goes on. It resolves when the server is there, away or slow, and from
 * then on no refusal ends the wait.
 */
export async function retryInBackground<Result>(
  attempt: () => Promise<Result>,
  options: RetryOptions,
): Promise<{ arrival: Promise<Result> }> {
  const firstTry = new AbortController();
  const arrival = retryUntilAvailable(attempt, options, firstTry);
  const awayOrSlow = sleep(FIRST_TRY_MS, undefined, { ref: false, signal: firstTry.signal }).catch(() => {});
  await Promise.race([arrival, awayOrSlow]);
  firstTry.abort();
  return { arrival };
}

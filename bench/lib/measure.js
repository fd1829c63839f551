import { setTimeout as sleep } from "node:timers/promises";

/** No single wait is longer. */
export const PATIENCE_MS = 600_000;

/** By nearest rank. */
export function percentile(values, percent) {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1];
}

export function median(values) {
  return (percentile(values, 50) + values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]) / 2;
}

/** In milliseconds. */
export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Gives the first truthy result. */
export async function until(what, look, everyMs = 20) {
  for (const end = performance.now() + PATIENCE_MS; performance.now() < end; await sleep(everyMs)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/**
 * Gives each side its results. The sides take turns, so that a busy moment slows them all, and each round begins
 * with another one, so that none always inherits the same one's leftovers.
 */
export async function byTurns(sides, rounds, measure) {
  const results = sides.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const offset of sides.keys()) {
      const index = (round + offset) % sides.length;
      results[index].push(await measure(sides[index]));
    }
  }
  return results;
}

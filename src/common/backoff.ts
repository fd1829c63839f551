/** When to try again. */

/** Half of the time that has passed since the trouble began, within bounds. */
export function backoffMs(since: Date, maxMs = 10 * 60_000): number {
  return Math.min(Math.max((Date.now() - since.getTime()) / 2, 1000), maxMs);
}

export function inMs(ms: number): Date {
  return new Date(Date.now() + ms);
}

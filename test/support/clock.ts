/** Time that passes only when a test says so. Ordinary timers stay real, so sockets and `expect.poll` work as ever. */
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { onTestFinished, vi } from "vitest";

export interface Clock {
  advance(ms: number): void;
  elapsed(): number;
  sleeping(): number;
  /** Waits until something sleeps, and moves to the end of the sleep that ends first. */
  wake(): Promise<void>;
  /** Skips each sleep until `work` ends. */
  through<Result>(work: Promise<Result>): Promise<Result>;
}

/** Stops `Date` and the sleeps of `node:timers/promises` until the test ends. */
export function stopClock(): Clock {
  const start = Date.now();
  const sleepers: { until: number; wake(): void }[] = [];
  let onSleep = () => {};

  vi.setSystemTime(start);
  const sleep = vi.spyOn(timers, "setTimeout").mockImplementation(
    (ms = 0, value, { signal } = {}) =>
      new Promise((resolve, reject) => {
        if (ms <= 0) return resolve(value);
        if (signal?.aborted) return reject(signal.reason);
        if (signal) signal.onabort = () => reject(signal.reason);
        sleepers.push({ until: Date.now() + ms, wake: () => resolve(value) });
        onSleep();
      }),
  );
  syncBuiltinESMExports();
  onTestFinished(() => {
    vi.useRealTimers();
    sleep.mockRestore();
    syncBuiltinESMExports();
  });

  async function asleep() {
    if (sleepers.length === 0) await new Promise<void>((resolve) => (onSleep = resolve));
  }

  async function wake() {
    await asleep();
    const [first] = sleepers.sort((a, b) => a.until - b.until).splice(0, 1);
    vi.setSystemTime(Math.max(first.until, Date.now()));
    first.wake();
  }

  return {
    wake,
    sleeping: () => sleepers.length,
    elapsed: () => Date.now() - start,
    advance: (ms) => void vi.setSystemTime(Date.now() + ms),
    async through(work) {
      const ended = work.then(() => "ended");
      while ((await Promise.race([ended, asleep()])) !== "ended") await wake();
      return work;
    },
  };
}

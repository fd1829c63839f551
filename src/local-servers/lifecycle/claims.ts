/**
 * A claim is an empty file named for the process that made it. It lapses the moment that process dies, with no
 * time-out to wait for, which is why claims serve both to count a server's users and as a lock.
 */
import { randomBytes, randomInt } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { identifyProcess, isAlive } from "./processes.ts";

type Withdraw = () => void;

export function claim(folder: string): Withdraw {
  const { pid, started } = identifyProcess(process.pid);
  const file = join(folder, [pid, started, randomBytes(4).toString("hex")].join("_"));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(file, "");
  return () => rmSync(file, { force: true });
}

/** Counts the claims of living processes, and clears away the others. */
export function countClaims(folder: string): number {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  let count = 0;
  for (const name of readdirSync(folder)) {
    const [pid, started] = name.split("_");
    if (started && isAlive({ pid: Number(pid), started })) count += 1;
    else rmSync(join(folder, name), { force: true });
  }
  return count;
}

/** Each contender claims before it counts, so two can never both find themselves alone. */
export function tryLock(folder: string): Withdraw | undefined {
  if (countClaims(folder) > 0) return undefined;
  const withdraw = claim(folder);
  if (countClaims(folder) === 1) return withdraw;
  withdraw();
  return undefined;
}

export async function withLock<T>(folder: string, work: () => Promise<T>): Promise<T> {
  for (;;) {
    const unlock = tryLock(folder);
    if (unlock) return Promise.resolve().then(work).finally(unlock);
    await sleep(randomInt(10, 60));
  }
}

/** For work that takes a moment. It blocks the process while it waits. */
export function withLockSync<T>(folder: string, work: () => T): T {
  for (;;) {
    const unlock = tryLock(folder);
    if (!unlock) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, randomInt(10, 60));
      continue;
    }
    try {
      return work();
    } finally {
      unlock();
    }
  }
}

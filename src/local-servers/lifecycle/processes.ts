import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A process id with the time at which its process started, so that a reused id is not taken for the same process. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

const STOP_GRACE_MS = 30_000;

/** Undefined when the process has ended, even if its parent has not collected it yet. */
function startTimeOf(pid: number): string | undefined {
  try {
    if (process.platform === "linux") {
      const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
      const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      const [state, threads, ticksSinceBoot] = [fields[0], fields[17], fields[19]];
      // The main thread turns zombie while the others still hold the process's ports.
      if (state === "Z" && Number(threads) <= 1) return undefined;
      return `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").slice(0, 8)}-${ticksSinceBoot}`;
    }
    const options = { encoding: "utf8", env: { LC_ALL: "C", TZ: "UTC" } } as const;
    const [state, ...time] = execFileSync("/bin/ps", ["-o", "stat=,lstart=", "-p", `${pid}`], options).split(/\s+/);
    return state?.startsWith("Z") ? undefined : time.join("").replaceAll(":", "");
  } catch (error) {
    // Running out of file descriptors, say, must not pass for the death of a server.
    const { code, status } = error as { code?: string; status?: number };
    if (code === "ENOENT" || code === "ESRCH" || status === 1) return undefined;
    throw error;
  }
}

export function identifyProcess(pid: number): ProcessIdentity {
  return { pid, started: startTimeOf(pid) ?? "ended" };
}

export function isAlive({ pid, started }: ProcessIdentity): boolean {
  return startTimeOf(pid) === started;
}

export function signalProcess(target: ProcessIdentity, signal: NodeJS.Signals): void {
  try {
    if (isAlive(target)) process.kill(target.pid, signal);
  } catch (error) {
    if (isAlive(target)) throw error;
  }
}

/** Asks a process to end, kills it if it takes too long, and waits until it is gone. */
export async function stopProcess(target: ProcessIdentity, signal: NodeJS.Signals): Promise<void> {
  const deadline = Date.now() + STOP_GRACE_MS;
  signalProcess(target, signal);
  while (isAlive(target)) {
    if (Date.now() > deadline) signalProcess(target, "SIGKILL");
    await sleep(10);
  }
}

/** Runs a program in a process group of its own, of which nothing outlives the attempt or the worker. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { MAX_OUTPUT_BYTES } from "../../../actions/shared/exchange.ts";
import { messageOf } from "../../../common/errors.ts";
import { AttemptFailure, type Invocation } from "./runner.ts";

/** Between SIGTERM and SIGKILL. */
const GRACE_MS = 2000;
const LOG_BYTES = 64 * 1024;

interface Program {
  argv: string[];
  env?: Record<string, string>;
  stdin: string;
  /** The file descriptor that its output comes on. The others are its log, of which only the end is kept. */
  outputOn: 1 | 3;
}

/** The `code` is as a shell gives it: 128 plus the number of a signal that ended the program. */
export async function runProcessGroup(program: Program, invocation: Invocation) {
  invocation.signal.throwIfAborted();
  const child = await startProgram(program, invocation);
  const group = child.pid as number;
  const watchdog = watchOver(group);
  const tooMuch = new AbortController();
  const signal = AbortSignal.any([invocation.signal, tooMuch.signal]);

  const output: Buffer[] = [];
  let size = 0;
  let log = Buffer.alloc(0);
  const pipes = child.stdio.slice(1) as Readable[];
  for (const [index, pipe] of pipes.entries()) {
    pipe.on("data", (chunk: Buffer) => {
      if (index + 1 !== program.outputOn) {
        log = Buffer.concat([log, chunk]).subarray(-LOG_BYTES);
        return;
      }
      size += chunk.length;
      if (size <= MAX_OUTPUT_BYTES) output.push(chunk);
      else tooMuch.abort(new AttemptFailure("its output is over 1 MiB", { final: true }));
    });
  }
  // A program need not read its input.
  child.stdin?.on("error", () => {}).end(program.stdin);

  const [exited, closed] = [once(child, "exit"), once(child, "close")];
  const stopped = !(await once(child, "exit", { signal }).catch(() => null));
  if (stopped) {
    signalGroup(group, "SIGTERM");
    await Promise.race([exited, sleep(GRACE_MS)]);
  }
  signalGroup(group, "SIGKILL");
  // A process that has left the group may hold the pipes open.
  await Promise.race([closed, sleep(GRACE_MS)]);
  for (const pipe of child.stdio) pipe?.destroy();
  watchdog.kill("SIGKILL");
  (stopped ? signal : tooMuch.signal).throwIfAborted();

  const code = child.exitCode ?? 128 + constants.signals[child.signalCode ?? "SIGKILL"];
  return { code, output: new TextDecoder().decode(Buffer.concat(output)), log: wholeLines(log) };
}

async function startProgram({ argv, env, outputOn }: Program, invocation: Invocation): Promise<ChildProcess> {
  const [name = "", ...args] = argv;
  try {
    const child = spawn(name, args, {
      cwd: invocation.folder,
      detached: true,
      stdio: outputOn === 3 ? ["pipe", "pipe", "pipe", "pipe"] : "pipe",
      env: {
        PATH: process.env.PATH,
        ACTIVITY_RUN_ID: invocation.runId,
        ACTIVITY_IDEMPOTENCY_KEY: invocation.idempotencyKey,
        ACTIVITY_ATTEMPT: String(invocation.attempt),
        ACTIVITY_WORKER: invocation.workerId,
        ...invocation.variables,
        ...invocation.secrets,
        ...env,
      },
    });
    await once(child, "spawn");
    return child;
  } catch (error) {
    const why = {
      ENOENT: `this worker lacks it, its interpreter or the folder ${invocation.folder}`,
      EACCES: "it is not executable; run chmod +x on it",
      E2BIG: "its arguments are too long; a program can read long values from standard input",
    }[String((error as NodeJS.ErrnoException).code)];
    throw new AttemptFailure(`${name} could not be started: ${why ?? messageOf(error)}`, { code: 127 });
  }
}

/** A worker that is killed can stop nothing, but its pipes close. This waits for that, and sees only the group's id. */
function watchOver(group: number): ChildProcess {
  const script = `read _; kill -s KILL -- -${group}`;
  const watchdog = spawn("/bin/sh", ["-c", script], { detached: true, stdio: ["pipe", "ignore", "ignore"], env: {} });
  return watchdog.on("error", () => {});
}

function signalGroup(group: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-group, signal);
  } catch {
    // None of it is left.
  }
}

/** The cut at the start of a full log may have gone through a secret, whose rest would not be recognised. */
function wholeLines(log: Buffer): string {
  return log.length < LOG_BYTES ? log.toString() : log.toString().replace(/^.*/, "");
}

/**
 * A pasted definition may compute for as long as it likes. So drafts are tried one at a time, in a thread that can be
 * ended at any moment, and the service's own thread only passes text on.
 */
import { on, once } from "node:events";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { formatDuration, MINUTE, SECOND } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import { packagePath } from "../../common/package-root.ts";
import type { Settings } from "../../config/settings.ts";
import type { Draft } from "../../operations/try-draft.ts";

export const TIME_LIMIT_MS = 20 * SECOND;
const HEAP_MIB = 256;
const MAX_WAITING = 4;
/** After this long without a draft, the thread gives its memory back. */
const IDLE_MS = 5 * MINUTE;

/** All that the thread is told. A kind of tracker goes by its name. */
export interface ThreadData {
  databaseUrl: string;
  trackers?: { name: string; kind: string }[];
}

/** One card of the results. */
export interface Section {
  markup: string;
  /** The lines that it finds fault with. */
  lines: number[];
}

/** From the thread. `refusal` ends a try early. */
export type Message = Section | { done: true; refusal?: string };

export type TryRunner = (draft: Draft, hungUp: AbortSignal) => AsyncGenerator<Section>;

/** Each try gives its sections as they come, and throws a UserError if it is refused or stopped. */
export function createTryRunner(
  { DATABASE_URL = "", knownTrackers }: Pick<Settings, "DATABASE_URL" | "knownTrackers">,
  limitMs = TIME_LIMIT_MS,
): TryRunner {
  const inTurn = pLimit(1);
  let thread: Worker | undefined;
  let idle: NodeJS.Timeout | undefined;

  async function end(): Promise<void> {
    const ended = thread?.terminate();
    thread = undefined;
    await ended;
  }

  async function begin(): Promise<Worker> {
    const trackers = knownTrackers?.map(({ name, kind }) => ({ name, kind: kind.name }));
    const workerData: ThreadData = { databaseUrl: DATABASE_URL, trackers };
    const resourceLimits = { maxOldGenerationSizeMb: HEAP_MIB };
    const worker = new Worker(packagePath("dist/try-thread.js"), { workerData, resourceLimits });
    thread = worker.on("error", () => thread === worker && void end());
    await once(worker, "message");
    return worker;
  }

  async function* tryInThread(draft: Draft, hungUp: AbortSignal): AsyncGenerator<Section> {
    const worker = thread ?? (await begin());
    const late = AbortSignal.timeout(limitMs);
    try {
      const messages = on(worker, "message", { signal: AbortSignal.any([late, hungUp]) });
      worker.postMessage(draft);
      for await (const [message] of messages as AsyncIterable<[Message]>) {
        if (!("done" in message)) yield message;
        else if (message.refusal) throw new UserError(message.refusal, "invalid");
        else return;
      }
    } catch (error) {
      if (error instanceof UserError) throw error;
      await end();
      if (hungUp.aborted) return;
      if (late.aborted) throw stopped(`after ${formatDuration(limitMs)}`);
      throw Object(error).code === "ERR_WORKER_OUT_OF_MEMORY" ? stopped(`at ${HEAP_MIB} MiB of memory`) : error;
    }
  }

  return async function* (draft, hungUp) {
    if (inTurn.pendingCount >= MAX_WAITING) {
      throw new UserError("Several other definitions are being tried. Try again in a moment.", "conflict");
    }
    const giveUpTurn = await new Promise<() => void>((resolve) => void inTurn(() => new Promise<void>(resolve)));
    clearTimeout(idle);
    try {
      if (!hungUp.aborted) yield* tryInThread(draft, hungUp);
    } finally {
      thread?.unref();
      idle = setTimeout(end, IDLE_MS).unref();
      giveUpTurn();
    }
  };
}

function stopped(when: string): UserError {
  return new UserError(`It was stopped ${when}. The commands \`test\` and \`backtest\` have no such limit.`);
}

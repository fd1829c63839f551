/**
 * Shares one server among the processes that use a data folder. Each holds a claim in `users-…/`; starting, joining and
 * stopping happen under the lock in `lock/`; the last user to leave stops the server.
 */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../common/errors.ts";
import { lazily } from "../../common/memoize.ts";
import type { Report } from "../install/program.ts";
import { makePrivateFolder } from "../private-files.ts";
import { claim, countClaims, tryLock, withLock } from "./claims.ts";
import { beforeDeath } from "./exit.ts";
import { launch } from "./launch.ts";
import { isAlive, signalProcess, stopProcess } from "./processes.ts";
import {
  folderId,
  followLog,
  logFileOf,
  type ManagedServer,
  readState,
  type ServerState,
  writeState,
} from "./server.ts";

const WATCH_INTERVAL_MS = 500;
const LONGEST_RETRY_MS = 30_000;

export interface Lease {
  ports: number[];
  release(): Promise<void>;
}

/** The server's state if it serves right now. */
export function servingState(home: string): ServerState | undefined {
  const state = readState(home);
  return state?.ready && isAlive(state.process) ? state : undefined;
}

/** Joins the server, starting it if need be, and keeps it running until the lease is released. */
export async function share(server: ManagedServer, report: Report): Promise<Lease> {
  makePrivateFolder(server.home);
  const id = folderId(server.home);
  const folderIsGone = (): boolean => folderId(server.home) !== id;
  const users = join(server.home, `users-${id}`);
  const lock = join(server.home, "lock");
  let locked = false;
  let leave = (): void => {};

  const underLock = <T>(work: () => Promise<T>): Promise<T> =>
    withLock(lock, () => {
      locked = true;
      return work().finally(() => {
        locked = false;
      });
    });

  /** Gives up this user's claim. If it was the last, returns the server that must now be stopped. */
  function leaveLast(): ServerState | undefined {
    leave();
    const state = countClaims(users) === 0 ? readState(server.home) : undefined;
    try {
      if (state) writeState(server.home, { ...state, ready: false });
    } catch (error) {
      // On a full disk the server has to be stopped all the same.
      report(messageOf(error));
    }
    return state;
  }

  const cancelCleanup = beforeDeath(() => {
    const abandoned = !folderIsGone() && (locked || tryLock(lock)) ? leaveLast() : undefined;
    if (abandoned) signalProcess(abandoned.process, signalFor(server, abandoned));
  });

  let current = await underLock(async () => {
    const othersKnowThePorts = countClaims(users) > 0;
    const state = await ensureServing(server, othersKnowThePorts, report);
    leave = claim(users);
    return state;
  }).catch((error: unknown) => {
    cancelCleanup();
    throw error;
  });

  const watching = new AbortController();
  let readLog = followLog(server);
  const watcher = repeatUntil(watching.signal, report, async () => {
    if (folderIsGone()) return;
    if (server.needsRestart?.(await readLog())) await stopProcess(current.process, "SIGKILL");
    if (isAlive(current.process)) return;
    report(`${server.title} has stopped. Starting it again; its log is ${logFileOf(server)}`);
    current = await underLock(() => ensureServing(server, true, report));
    readLog = followLog(server);
  });

  async function release(): Promise<void> {
    watching.abort();
    await watcher;
    if (folderIsGone()) {
      await stopProcess(current.process, server.stopSignal);
    } else {
      await underLock(async () => {
        const abandoned = leaveLast();
        if (abandoned) await stopProcess(abandoned.process, signalFor(server, abandoned));
      });
    }
    cancelCleanup();
  }

  return { ports: current.ports, release: lazily(release) };
}

/** A server that is still starting may ignore its stop signal, so it is killed. All three recover from that. */
function signalFor(server: ManagedServer, state: ServerState): NodeJS.Signals {
  return state.ready ? server.stopSignal : "SIGKILL";
}

async function ensureServing(server: ManagedServer, keepPorts: boolean, report: Report): Promise<ServerState> {
  const serving = servingState(server.home);
  if (serving) return serving;
  const previous = readState(server.home);
  if (previous) await stopProcess(previous.process, signalFor(server, previous));
  return launch(server, previous?.ports ?? [], keepPorts, report);
}

/** Repeats a check, less often while it fails, without keeping the process alive. */
async function repeatUntil(signal: AbortSignal, report: Report, check: () => Promise<void>): Promise<void> {
  let delay = WATCH_INTERVAL_MS;
  while (await sleep(delay, true, { signal, ref: false }).catch(() => false)) {
    try {
      await check();
      delay = WATCH_INTERVAL_MS;
    } catch (error) {
      report(messageOf(error));
      delay = Math.min(delay * 2, LONGEST_RETRY_MS);
    }
  }
}

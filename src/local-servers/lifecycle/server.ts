import { createReadStream, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Program, Report } from "../install/program.ts";
import { writePrivateFile } from "../private-files.ts";
import type { ProcessIdentity } from "./processes.ts";

/** How to reach the servers. The addresses of managed Postgres and NATS hold a password: never print them. */
export interface Addresses {
  postgres: { databaseUrl: string };
  /** `unsyncedFolder`: where a managed NATS has its events, if it does not sync them itself. */
  nats: { natsUrl: string; unsyncedFolder?: string };
  temporal: { temporalAddress: string; temporalUiUrl?: string };
}

/** What the lifecycle needs to know about one kind of server. */
export interface ManagedServer {
  title: string;
  /** The folder that holds its data, log and state. */
  home: string;
  /** One entry for each port it listens on: the customary number, or null when any will do. */
  ports: (number | null)[];
  /** What it logs once it serves. Unlike a probe of its port, this cannot come from someone else's server. */
  readyText: RegExp;
  stopSignal: NodeJS.Signals;
  /** Installs and sets up what is missing, and says how to run the server. Called only while it is not running. */
  prepare(ports: number[], report: Report): Promise<Program>;
  /** Called only while it serves. */
  addressesAt(ports: number[]): Addresses[keyof Addresses];
  /** Called once it serves, before anyone is given its address. */
  onReady?(): void;
  /**
   * Whether the server has met something that only a new start mends, although it may live on. It is asked again and
   * again, with what the server has logged meanwhile.
   */
  needsRestart?(log: string): boolean;
}

export interface ServerState {
  process: ProcessIdentity;
  ports: number[];
  /** False while it starts or stops. Whoever finds it so, with the lock free, replaces the server. */
  ready: boolean;
}

export function logFileOf({ home }: ManagedServer): string {
  return join(home, "server.log");
}

/** Each call of the function gives what the server has logged since the last. */
export function followLog(server: ManagedServer): () => Promise<string> {
  const file = logFileOf(server);
  const sizeNow = (): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  let seen = sizeNow();
  return async () => {
    const start = seen;
    seen = sizeNow();
    return seen > start ? text(createReadStream(file, { start, end: seen - 1 })) : "";
  };
}

/** Tells a folder from a copy of it. Undefined when there is none. */
export function folderId(home: string): string | undefined {
  return statSync(home, { bigint: true, throwIfNoEntry: false })?.ino.toString();
}

export function writeState(home: string, state: ServerState): void {
  writePrivateFile(join(home, "state.json"), JSON.stringify({ ...state, folder: folderId(home) }));
}

export function readState(home: string): ServerState | undefined {
  const file = join(home, "state.json");
  if (!statSync(file, { throwIfNoEntry: false })) return undefined;
  const state: ServerState & { folder: string } = JSON.parse(readFileSync(file, "utf8"));
  // A copy of a data folder must not join the servers of the original.
  return state.folder === folderId(home) ? state : undefined;
}

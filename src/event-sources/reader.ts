/** What the `reader.ts` of a kind of event source gives, and what it is given. */

import type { Finding } from "../common/finding.ts";
import type { Settings } from "../config/settings.ts";
import type { Mapping } from "../language/events/mapping-fence.ts";
import { type Database, type Queries, reasonOf } from "../store/database.ts";
import type { Logger } from "../telemetry/log.ts";
import type { EventSourceKind } from "./kind.ts";
import type { ReadSource } from "./registry.ts";

export interface ReaderParts {
  db: Database;
  settings: Settings;
  log: Logger;
  /** To call once events are in the outbox. Behind a pooler in transaction mode, nothing else wakes the router. */
  onOutbox(): void;
}

export interface Turn {
  /** Until the next turn. Zero when more is waiting. */
  pauseMs: number;
  /** How many payloads wait at the source, if it keeps them for us. */
  backlog?: number;
  /** All that happened before this time has been stored. A reader that gives it holds up the waits that its events can cancel. */
  readUntil?: Date;
  /** Something that loses events although the turn went well. The source counts as failing. */
  trouble?: string;
}

/**
 * One process at a time has a source's reader. One that was frozen may still end a turn after another has taken over,
 * so a turn that is taken twice must give events with the same ids.
 */
export interface Reader {
  /** One that throws makes the source count as failing, and is tried again after a growing pause. */
  turn(stopping: AbortSignal): Promise<Turn>;
  /** The bounds of that pause. A failure with a numeric `retryAfterMs` is waited out for at least so long. */
  backoff: { minMs: number; maxMs: number };
  close?(): Promise<void>;
}

export interface Connecting<Own extends Mapping = Mapping> {
  /** The `source` of its mappings. */
  name: string;
  /** Missing only with `remove`, which also works once the event types are gone. */
  source?: ReadSource<Own>;
  remove: boolean;
  /** How long the service may take to get a test payload. */
  waitMs: number;
  /** Ends that wait early. */
  signal?: AbortSignal;
}

export interface Connection {
  /** What `run` would change, for somebody else to run. */
  script(): Promise<string>;
  run(db: Database): Promise<Finding[]>;
}

export interface ReaderModule<Own extends Mapping = Mapping> {
  /** Makes no request. If it throws, as for a missing setting, that is the source's failure. */
  openReader(source: ReadSource<Own>, parts: ReaderParts): Reader;
  /** For `doctor`, which also reports a reader that is failing. It changes nothing. `db` is null while Postgres is away. */
  diagnose?(source: ReadSource<Own>, settings: Settings, db: Database | null): Promise<Finding[]>;
  /** For `doctor`: warns of what is still set up for a source that is none of `sources`. */
  leftovers?(sources: ReadSource<Own>[], settings: Settings): Finding[];
  /** Hears the ids of the events that `parked --retry` has made of a payload which this kind has parked. */
  noteRetried?(tx: Queries, ids: string[]): Promise<void>;
  connect?(request: Connecting<Own>, settings: Settings): Connection;
}

/** Found by the folder's name, since a descriptor that imported its reader would make `check` load that too. */
export function readerModuleOf({ name }: EventSourceKind): Promise<ReaderModule> {
  return import(`./${name}/reader.ts`);
}

/** When none of a host's addresses takes the connection, Node's error has a code and no message. */
export function reasonOrCode(error: unknown): string {
  return reasonOf(error) || String(Object(error).code ?? error);
}

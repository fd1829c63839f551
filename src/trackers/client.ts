/** What the `client.ts` in a kind's folder exports, and how it reads its settings. */

import { UserError } from "../common/errors.ts";
import type { Finding } from "../common/finding.ts";
import type { Settings } from "../config/settings.ts";
import type { Catalogues } from "../store/catalogue.ts";
import type { Database, Queries } from "../store/database.ts";
import type { Uptime } from "../store/receivers.ts";
import type { Logger } from "../telemetry/log.ts";
import type { Connector } from "./connect/connector.ts";
import type { Forge } from "./forge.ts";
import type { Tracker } from "./kind.ts";
import type { Call, IssueSink } from "./sink.ts";

export interface ClientModule {
  /** Makes no request. Throws a UserError for a setting that is missing or wrong. */
  createClient(tracker: Tracker): TrackerClient;
  /** Runs in each receiver, also for a tracker that is not selected: events can come from where no task goes. */
  startCatchUp?(tracker: Tracker, parts: CatchUpParts): { stop(): Promise<void> };
  /** Null when there is nothing that it can catch up. A router asks, which may lack the tracker's settings. */
  catchUpProgress?(db: Queries, tracker: string): Promise<CatchUpProgress | null>;
}

/** How far catch-up has come, by our clock. */
export interface CatchUpProgress {
  /** What happened before this is in the outbox or further on, apart from the `troubles`. */
  checkedUntil: Date;
  /** What the forge has sent again was accepted before this. */
  resentUntil?: Date;
  /** Events from `from` on may be missing, of this owner or with null of any. `what` follows the word "because". */
  troubles: { owner: string | null; from: Date; since: Date; what: string }[];
}

export interface TrackerClient {
  sink: IssueSink;
  forge?: Forge;
  connector?: Connector;
  /** For `doctor`, so it changes nothing. `repo` is one that the service has written to, if there is one. */
  diagnose(repo: string | null, call: Call): Promise<Finding[]>;
}

export interface CatchUpParts {
  db: Database;
  catalogues: Catalogues;
  settings: Settings;
  log: Logger;
  uptime: Uptime;
  /** How many received events the routers have still to take. */
  backlog(): Promise<number>;
  stopping: AbortSignal;
  /** For one request. It also aborts with `stopping`. */
  deadline(): AbortSignal;
}

export function missing({ variables }: Tracker, key: string, what: string): never {
  throw new UserError(`${variables[key]} is not set. Set it to ${what}. See docs/reference/trackers.md.`, "invalid");
}

export function urlOf({ values: { url }, variables }: Tracker): string | undefined {
  if (url === undefined) return undefined;
  const { username, password, search, hash } = new URL(url);
  if (!(username || password || search || hash)) return url;
  const cure = 'Take out the login, and anything from "?" or "#" on.';
  throw new UserError(`${variables.url} must be a plain address. ${cure}`, "invalid");
}

export function tokenOf({ values, variables }: Tracker): string | undefined {
  const token = values.token?.trim() || undefined;
  if (!token || !/[^!-~]/.test(token)) return token;
  const cure = "Copy the token again, by itself.";
  throw new UserError(`${variables.token} holds a space or a character that no token has. ${cure}`, "invalid");
}

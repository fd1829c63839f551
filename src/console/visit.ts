/** What a page is given, and what it gives back. */

import type { Settings } from "../config/settings.ts";
import type { Bus } from "../ingest/bus/bus.ts";
import type { ReadHealth } from "../operations/doctor/service.ts";
import type { Caller } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import type { Logger } from "../telemetry/log.ts";
import type { RepeatedPress } from "./cookies.ts";
import type { TryRunner } from "./try/runner.ts";
import type { Content } from "./view/html.ts";
import type { Fields } from "./view/links.ts";

export interface ConsoleParts {
  store: CatalogueStore;
  settings: Settings;
  log: Logger;
  bus?: Bus;
  health: ReadHealth;
}

/** One request of someone who is signed in. */
export interface Visit extends ConsoleParts {
  caller: Caller;
  formToken: string;
  /** The key of the session's row. */
  sessionHash: string;
  repeatedPress: RepeatedPress;
  /** Relative to the console's root, as `runs?status=failed`. */
  address: string;
  /** The address without its query. */
  path: string;
  /** What the page or the button is about. Empty for a list. */
  id: string;
  /** Of the query or the form. One that was left empty is missing. */
  fields: Fields;
  /** Aborts when the browser no longer waits for the answer. */
  hungUp: AbortSignal;
  tryDraft: TryRunner;
  /** The script is asking, for a page that is open already. */
  isRefresh?: boolean;
  /** What had been typed on this page when one of its buttons was pressed. */
  typed?: Fields;
}

export interface View {
  title: string;
  /** The path of the section to mark in the navigation, where the page's own path does not tell. */
  section?: string;
  /** Stands beside the title. */
  status?: Content;
  lead?: Content;
  buttons?: Content;
  body: Content;
}

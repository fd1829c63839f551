/** What `connect` needs of a forge. */
import type { Finding } from "../../common/finding.ts";
import type { Queries } from "../../store/database.ts";
import type { Call } from "../sink.ts";

export interface StepFinding extends Finding {
  step: "rights" | "webhook" | "delivery";
}

export interface Hook {
  url: string;
  secret: string;
  /** Values of the forge's event header. */
  events: string[];
}

export interface SavedHook {
  /** In the forge's API. */
  path: string;
  /** Whose webhook it is. */
  owner: string;
  created: boolean;
  /** Each of the webhooks, on a forge where an owner may need one for each of its repositories. */
  parts?: { name: string; path: string }[];
  /** What it will not deliver, each with its cure. */
  warnings: string[];
}

/** Values of the forge's event header that a webhook does not send. `cure` is a sentence. */
export interface MissingEvents {
  owner: string;
  events: string[];
  cure: string;
}

/** `Target` is what the forge has found out about the owner or repository whose events are wanted. */
export interface Connector<Target = unknown> {
  /** `name` is an owner or a repository. */
  findTarget(name: string, call: Call): Promise<Target>;
  /** Tries what the service will do with the token, in ways that change nothing. */
  checkRights(target: Target, call: Call): Promise<StepFinding[]>;
  /** Sees to it that the target's events go to `hook.url`, through one webhook where that is possible. */
  saveHook(target: Target, hook: Hook, call: Call): Promise<SavedHook>;
  /**
   * Has the forge send a delivery that is no event, waits for `arrival`, and removes what it made for that. Null for a
   * webhook that the forge offers no way to try.
   */
  sendProbe<T>(target: Target, hook: Hook & SavedHook, arrival: () => Promise<T>, call: Call): Promise<T | null>;
  /** The likely reason why the probe did not arrive. */
  explainSilence(target: Target, hook: Hook & SavedHook, call: Call): Promise<string>;
  /** For `doctor`: those of the webhooks that it knows of, and may read, which lack some of `hook.events`. */
  missingEvents?(db: Queries, hook: Omit<Hook, "secret">, call: Call): Promise<MissingEvents[]>;
  /** Gives how many of the webhooks of `name` led to `url`. */
  removeHooks(name: string, url: string, call: Call): Promise<number>;
  /** Has catch-up look after `name` from now on. */
  watch(db: Queries, name: string, hook: SavedHook): Promise<unknown>;
  /** Undoes `watch`, and gives how many things were watched. */
  unwatch(db: Queries, name: string): Promise<number>;
}

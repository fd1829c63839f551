import type { ActionSignature } from "../actions/action.ts";
import type { KnownTrackers } from "../trackers/kind.ts";
import type { ActivityDefinition } from "./definition.ts";
import type { EventType } from "./event.ts";
import type { Policy } from "./policy/policy.ts";

/** What definitions are checked against and evaluated with. */
export interface Vocabulary {
  eventTypes: ReadonlyMap<string, EventType>;
  /** Every version of the operator's actions. The built-in ones are not listed. */
  actions: readonly ActionSignature[];
  /** Without one, each source has its defaults. */
  policy?: Policy;
  /** From the settings of this process, and never stored. */
  trackers?: KnownTrackers;
}

/** Everything that decides what an event does: read from files, or one stored revision. */
export interface Catalogue extends Vocabulary {
  definitions: ReadonlyMap<string, ActivityDefinition>;
}

/** A folder of definition files. */
export interface DefinitionSource {
  /** How the policy and the database know it. */
  name: string;
  path: string;
  /** Put before each id, with a dot. */
  prefix?: string;
}

/** The name of the operator's own folder, which is trusted more than other sources. */
export const OWN_SOURCE = "./activity-definitions";

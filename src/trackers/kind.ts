/**
 * A kind of tracker is a folder with two modules. `kind.ts` holds its descriptor, which `check` loads too, so it imports
 * no client library and no database. `client.ts` holds what talks to the tracker (see client.ts in this folder).
 */
import type { Json } from "../common/json.ts";
import type { Proof } from "../event-sources/webhook/kind.ts";
import type { ClaimedSubject } from "../language/event.ts";
import type { ForgeDelivery } from "../language/events/identity.ts";
import type { Headers } from "../language/events/sources.ts";

/** The name of the variable that holds each setting: `url`, `token`, and any of the kind's own. */
export type SettingNames = Record<string, string>;

export interface TrackerKind {
  /** Also the name of its folder, and the start of its event types. */
  name: string;
  variables: SettingNames;
  /** The settings that together select it while ISSUE_SINK is not set. Without any, ISSUE_SINK has to name it. */
  selectedBy?: string[];
  /** Its tasks are recorded in the ledger, and go nowhere. */
  onlyRecords?: boolean;
  /** Its lines in the `.env.example` that `init` writes. */
  envExample?: string;
  isRepository(name: string): boolean;
  /** For a kind that also sends webhooks and can be read from. */
  forge?: ForgeKind;
}

export interface ForgeKind {
  /** For messages: `GitHub`. */
  title: string;
  /** By the last part of the address at which they arrive. The first list of headers that fits names the sender. */
  routes: Record<string, WebhookHeaders>;
  /** Of a form, it signs the JSON inside and not the body. */
  signsInsideForm?: boolean;
  /** It stops calling a hook that answers with errors. So a proved delivery that gives no event is answered with 200. */
  disablesFailingHooks?: boolean;
  isPing(event: string, payload: Json): boolean;
  identify(event: string, payload: Json, json: Buffer): ForgeDelivery;
  /** Where a payload names its repository, and the number and URL of its issue or pull request. Nothing is checked yet. */
  subjectOf(payload: Json): Record<keyof ClaimedSubject, unknown>;
  /** The owner or repository whose hook has sent this, for a forge that catches up with all that it hears from. */
  hookOwner?(event: string, payload: Json, headers: Headers): string | undefined;
  /** The events that our own writes cause, such as `issue.closed`. */
  echoes: string[];
  /** What a hook has to subscribe to for an event type, where the values of the event header do not say that. */
  subscriptionsOf?(type: string): string[] | undefined;
  /** Its receivers ask it what a provisional event stands for, so its mappings may have `provisional`. */
  answersProvisional?: boolean;
  /** An issue's body as an event has it, without what the sink has added. */
  plainBody?(body: string): string;
  /** An issue can move to another repository, and a request for its old address follows it. */
  transfersIssues?: boolean;
  /** Issue 7 and pull request 7 can both exist. Its sink then has `requireUnambiguous`. */
  numbersPullsApart?: boolean;
  /** A public repository can have parts that only members see. Its forge then has `isConfidential`. */
  hasConfidentialParts?: boolean;
  /** What stands between the repository and the number in a page's address, unless that is `/issues/` and `/pull/`. */
  pages?: { issues: string[]; pulls: string };
  /** Each workflow file numbers its runs by itself, so the count begins again when the file is renamed. */
  numbersRunsByFile?: boolean;
  /** What its clone addresses begin with, given the setting `url`. Git is given the tracker's token for those. */
  gitUrl(url: string | undefined): string | undefined;
}

/** Each list is in order of preference. */
export interface WebhookHeaders {
  event: [own: string, ...string[]];
  delivery: [own: string, ...string[]];
  /** Any one of them is enough. */
  proofs: [own: Proof, ...Proof[]];
}

/** One tracker, as the operator has set it up. A kind builds its client from this alone. */
export interface Tracker {
  /** What ISSUE_SINK, definitions and stored rows call it. */
  name: string;
  kind: TrackerKind;
  variables: SettingNames;
  values: Record<string, string | undefined>;
  /** The folder that relative paths start from. */
  root: string;
  /** In place of the kind's own settling time. */
  settleMs?: number;
}

/** The selected trackers, the default first. Undefined where the settings select none, as in CI: any name may then exist. */
export type KnownTrackers = readonly (Pick<Tracker, "name" | "kind"> & Partial<Pick<Tracker, "values">>)[] | undefined;

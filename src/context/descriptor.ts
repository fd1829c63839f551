/**
 * What a type of context source says about itself. `check` loads every descriptor, so a source's file imports no
 * client of a service: it fetches with the `SourceServices` that it is given.
 */
import type * as z from "zod";
import type { Json } from "../common/json.ts";
import type { ExpressionChecker } from "../language/definitions/checker.ts";
import type { ValueType } from "../language/event.ts";
import type { Path } from "../language/files/yaml.ts";
import type { Evaluation } from "../language/planning/evaluation.ts";
import type { BoundedRead, Forge, ListedIssue } from "../trackers/forge.ts";
import type { HttpRequest } from "./http/request.ts";
import type { Key, KeyValues } from "./keys.ts";

/** What a request reads on the forge that its `tracker` names. `key` is the key that holds the name. */
export type ForgeAccess<Name = string, Value = Json[]> = { key: Name } & (
  | { kind: "repository" /** It shows no more of the repository than its issues do. */; issuesOnly: boolean }
  /** The value is a list, and the policy judges each item by its repository. A definition that is not named is the reader. */
  | { kind: "owner" | "definition"; repositoryOf(item: Value[number & keyof Value]): ItemOrigin }
);

type ItemOrigin = { repo: string; private: boolean; tracker?: string; issuesOnly?: boolean };

/** A read fails past this many bytes of a file, or items of a list. A `slow` one may take a request for each item. */
export type ReadLimit = { bytes: number } | { items: number; slow?: true };

/** An issue that a definition has made, as the ledger knows it. */
export type LedgerTask = Record<"tracker" | "repo" | "key" | "title" | "state" | "url", string> & {
  number: number;
  private: boolean;
};

export type IssueItem = Omit<ListedIssue, "state"> & { state: string; replied: boolean };

export interface SourceServices {
  /** Adds those of the source's `costly` fields that a rule may read, and drops what the policy hides. Call it within `readForge`. */
  withCostlyFields(issues: ListedIssue[], forge: Forge, bounds: BoundedRead): Promise<IssueItem[]>;
  /** Oldest first. It fails past `max` of them. */
  readTasks(definition: string, states: string[], max: number): Promise<LedgerTask[]>;
  /** The parsed reply of one of HTTP_ALLOWED_HOSTS, or of a connection. */
  get(request: HttpRequest): Promise<Json>;
  /** Refuses a source whose `reads` gives null, since the policy has not been asked. */
  readForge<Result>(limit: ReadLimit, read: (forge: Forge, bounds: BoundedRead) => Promise<Result>): Promise<Result>;
}

export type SourceDescriptor<Keys = Record<string, Key>, Value = Json, Fetched = Value> = {
  type: string;
  /** Markdown for the reference. */
  description: string;
  /** Its keys besides `name` and `type`. Dates in them are read in the definition's zone. */
  keys(timezone: string): Keys;
  /** Gives expressions the value's type. Fields that it does not name are taken out of a fetched value. */
  value: z.ZodType<Value, Fetched>;
  /** Fields that take further requests or much memory. They need fetching only when a rule may read them. */
  costly?: string[];
  /** For a value whose type depends on what the definition says. */
  typeOf?(source: KeyValues<Keys>): ValueType;
  /** Reports the mistakes that no single key shows. */
  check?(source: NoInfer<KeyValues<Keys>>, checker: ExpressionChecker, path: Path): void;
  /** For the policy and the guard on private text. Null when it reads no forge. */
  reads(request: KeyValues<Keys>): ForgeAccess<keyof Keys, NoInfer<Value>> | null;
} & (
  | { compute(source: KeyValues<Keys>, evaluation: Evaluation): NoInfer<Value> }
  | { fetch(request: KeyValues<Keys>, services: SourceServices): Promise<NoInfer<Value | Fetched>> }
);

/** Holds a descriptor's functions to its own keys and value, which the rest of the code sees as plain JSON. */
export function defineSource<Keys extends Record<string, Key>, Value extends Json, Fetched>(
  descriptor: SourceDescriptor<Keys, Value, Fetched>,
): SourceDescriptor {
  return descriptor as unknown as SourceDescriptor;
}

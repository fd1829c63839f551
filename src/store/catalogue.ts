/** Reads revisions of the catalogue. A revision never changes, so each is read once and kept. */

import { LRUCache } from "lru-cache";
import { UserError } from "../common/errors.ts";
import { memoizeWeakly } from "../common/memoize.ts";
import { nearest } from "../common/nearest.ts";
import type { OperatorAction } from "../language/actions/operator-action.ts";
import type { Catalogue } from "../language/catalogue.ts";
import type { ActivityDefinition } from "../language/definition.ts";
import type { EventType } from "../language/event.ts";
import { withNewTwins } from "../language/events/forge-types.ts";
import { POLICY_FILE, type Policy } from "../language/policy/policy.ts";
import type { Queries } from "./database.ts";
import type { CatalogueEntry } from "./generated/client.ts";
import { together } from "./together.ts";

export interface StoredDefinition extends ActivityDefinition {
  /** The first id that it had. The ledger and the keys use it, so that a rename loses nothing. */
  lineage: string;
  /** The commit that brought this version, when its source is a repository. */
  commit: string | null;
}

/** What each kind of entry holds. */
export interface EntryDocuments {
  definition: StoredDefinition;
  event_type: EventType;
  action: OperatorAction;
  policy: Policy;
}

export type EntryKind = "definition" | "event_type" | "action" | "policy";

export interface StoredCatalogue extends Catalogue {
  /** Zero before the first sync. */
  revision: number;
  definitions: ReadonlyMap<string, StoredDefinition>;
  actions: readonly OperatorAction[];
}

export interface Catalogues {
  /** Inside a transaction, pass it, so that no second connection is needed. */
  latest(queries?: Queries): Promise<StoredCatalogue>;
  at(revision: number, queries?: Queries): Promise<StoredCatalogue>;
}

type Entry = Pick<CatalogueEntry, "kind" | "name" | "hash"> & { document: unknown };

const latestRevision = together(async (queries, callers: null[]) => {
  const [{ id }] = await queries.$queryRaw<[{ id: number | null }]>`SELECT max(id) AS id FROM catalogue_revisions`;
  return callers.map(() => id ?? 0);
});

export function createCatalogues(db: Queries, trackers?: Catalogue["trackers"]): Catalogues {
  // Unchanged documents are shared between revisions, and with them what was compiled from them.
  let documents = new Map<string, unknown>();

  async function read(revision: number, queries: Queries): Promise<StoredCatalogue> {
    const known = documents;
    const rows = await queries.$queryRaw<Entry[]>`
      SELECT kind, name, hash,
             CASE WHEN hash NOT IN (SELECT unnest(${[...known.keys()]}::text[])) THEN document END AS document
      FROM catalogue_entries
      WHERE from_revision <= ${revision} AND (to_revision IS NULL OR to_revision > ${revision})
      ORDER BY name`;
    const readMeanwhile = revisions.get(revision);
    if (readMeanwhile) return readMeanwhile;
    const entries = rows.map((row) => ({ ...row, document: row.document ?? known.get(row.hash) }));
    documents = new Map(entries.map((entry) => [entry.hash, entry.document]));
    const catalogue = { ...assemble(revision, entries), trackers };
    revisions.set(revision, catalogue);
    return catalogue;
  }

  const revisions = new LRUCache<number, StoredCatalogue>({ max: 16 });
  // A read is shared only among callers with the same `queries`. A transaction must not wait for the pool's read,
  // which may be waiting for that transaction's connection.
  const readsOf = memoizeWeakly((_: Queries) => new Map<number, Promise<StoredCatalogue>>());

  async function at(revision: number, queries = db): Promise<StoredCatalogue> {
    const reads = readsOf(queries);
    const known = revisions.get(revision) ?? reads.get(revision);
    if (known) return known;
    const reading = read(revision, queries).finally(() => reads.delete(revision));
    reads.set(revision, reading);
    return reading;
  }

  async function latest(queries = db): Promise<StoredCatalogue> {
    return at(await latestRevision(queries, null), queries);
  }
  return { at, latest };
}

function assemble(revision: number, entries: Entry[]): StoredCatalogue {
  const ofKind = <Kind extends EntryKind>(kind: Kind): Map<string, EntryDocuments[Kind]> =>
    new Map(entries.filter((entry) => entry.kind === kind).map((e) => [e.name, e.document as EntryDocuments[Kind]]));
  const eventTypes = ofKind("event_type");
  return {
    revision,
    definitions: new Map([...ofKind("definition")].map(([id, stored]) => [id, withNewTwins(stored, eventTypes)])),
    eventTypes,
    actions: [...ofKind("action").values()],
    policy: ofKind("policy").get(POLICY_FILE),
  };
}

const byLineage = memoizeWeakly(
  ({ definitions }: StoredCatalogue) => new Map([...definitions.values()].map((one) => [one.lineage, one])),
);

/** The definition that has this lineage, whatever its id is by now. */
export function definitionOfLineage(catalogue: StoredCatalogue, lineage: string): StoredDefinition | undefined {
  return byLineage(catalogue).get(lineage);
}

export function definitionNamed(catalogue: StoredCatalogue, id: string): StoredDefinition {
  const definition = catalogue.definitions.get(id);
  if (definition) return definition;
  const hint = didYouMean(catalogue, id) ?? "`activity-core definitions` lists the synced ones.";
  throw new UserError(`There is no definition ${id}. ${hint}`, "not_found");
}

export function didYouMean(catalogue: StoredCatalogue, id: string): string | undefined {
  const guess = nearest(id, catalogue.definitions.keys());
  return guess ? `Did you mean ${guess}?` : undefined;
}

/** Makes revisions of the catalogue. Everything that changes it goes through `revise`, one at a time. */
import { chunksOf } from "../common/event-loop.ts";
import { digest } from "../common/json.ts";
import type { Catalogues, EntryDocuments, EntryKind, StoredCatalogue } from "../store/catalogue.ts";
import { allowLongPauses, asJson, type Database, lock, type Queries } from "../store/database.ts";

export interface Change {
  kind: EntryKind;
  name: string;
  change: "added" | "updated" | "removed" | "deactivated";
}

export interface Revision {
  readonly tx: Queries;
  /** The catalogue before this revision. */
  readonly before: StoredCatalogue;
  /** Those made so far. */
  readonly changes: readonly Change[];
  /** Sets an entry, and says whether that changes it. */
  put<Kind extends EntryKind>(kind: Kind, name: string, document: EntryDocuments[Kind], as?: Change["change"]): boolean;
  remove(kind: EntryKind, name: string): void;
}

export interface CatalogueStore {
  db: Database;
  catalogues: Catalogues;
}

/** Also gives the revision in force afterwards. There is no new one when nothing changed. */
export async function revise<Result>(
  { db, catalogues }: CatalogueStore,
  options: { reason: string; dryRun?: boolean },
  edit: (revision: Revision) => Promise<Result>,
): Promise<{ result: Result; changes: Change[]; revision: number }> {
  return db.$transaction(async (tx) => {
    await allowLongPauses(tx);
    await lock(tx, "catalogue");
    const before = await catalogues.latest(tx);
    const current = await tx.catalogueEntry.findMany({
      where: { to_revision: null },
      select: { kind: true, name: true, hash: true },
    });
    const hashes = new Map(current.map((entry) => [`${entry.kind} ${entry.name}`, entry.hash]));
    const changes: Change[] = [];
    const entries: { kind: EntryKind; name: string; hash: string; document: object }[] = [];

    await tx.$executeRaw`SAVEPOINT edit`;
    const result = await edit({
      tx,
      before,
      changes,
      put(kind, name, document, as) {
        // Hashed as text, because the order of keys is part of a document.
        const hash = digest(JSON.stringify(document));
        const old = hashes.get(`${kind} ${name}`);
        if (hash === old) return false;
        entries.push({ kind, name, hash, document });
        changes.push({ kind, name, change: as ?? (old ? "updated" : "added") });
        return true;
      },
      remove: (kind, name) => changes.push({ kind, name, change: "removed" }),
    });
    if (options.dryRun) await tx.$executeRaw`ROLLBACK TO SAVEPOINT edit`;
    if (options.dryRun || changes.length === 0) return { result, changes, revision: before.revision };

    const { id: revision } = await tx.catalogueRevision.create({ data: { reason: options.reason } });
    await tx.$executeRaw`
      UPDATE catalogue_entries SET to_revision = ${revision}
      WHERE to_revision IS NULL AND (kind, name) IN
        (SELECT * FROM unnest(${changes.map((c) => c.kind)}::text[], ${changes.map((c) => c.name)}::text[]))`;
    const rows = entries.map((entry) => ({ ...entry, document: asJson(entry.document), from_revision: revision }));
    for (const data of chunksOf(rows)) await tx.catalogueEntry.createMany({ data });
    return { result, changes, revision };
  });
}

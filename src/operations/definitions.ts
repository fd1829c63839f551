import { UserError } from "../common/errors.ts";
import type { DefinitionStatus, Trigger } from "../language/definition.ts";
import { definitionNamed, type StoredDefinition } from "../store/catalogue.ts";
import { type CatalogueStore, revise } from "../sync/revise.ts";
import { saveDefinitions } from "../sync/save-definitions.ts";
import { limitOf, mapPage, oneOf, type Page, type PageQuery, pageOf } from "./paging.ts";

export const DEFINITION_STATUSES: DefinitionStatus[] = [
  "draft",
  "active",
  "paused",
  "deprecated",
  "archived",
  "inactive",
];

export interface DefinitionItem {
  id: string;
  name: string;
  owner: string | null;
  status: DefinitionStatus;
  paused_by: string | null;
  triggers: Trigger[];
  source: string;
  file: string;
  commit: string | null;
  /** Why its file was refused at the last sync. The last good version is in force. */
  problem: string | null;
  updated_at: string;
}

export async function listDefinitions(
  { db }: CatalogueStore,
  query: PageQuery & { status?: string; owner?: string } = {},
): Promise<Page<DefinitionItem>> {
  const rows = await db.activityDefinition.findMany({
    where: { status: oneOf("status", query.status, DEFINITION_STATUSES), owner: query.owner, id: { gt: query.cursor } },
    omit: { rules_json: true, instructions_json: true, context_sources_json: true, governance_json: true },
    orderBy: { id: "asc" },
    take: limitOf(query) + 1,
  });
  return mapPage(pageOf(rows, query, "id"), ({ lineage, file_status, trigger_json, status, updated_at, ...row }) => ({
    ...row,
    status: status as DefinitionStatus,
    triggers: trigger_json as unknown as Trigger[],
    updated_at: updated_at.toISOString(),
  }));
}

/** A definition in full, as it is in force. */
export async function showDefinition(
  { db, catalogues }: CatalogueStore,
  id: string,
): Promise<StoredDefinition & Pick<DefinitionItem, "paused_by" | "problem">> {
  const definition = definitionNamed(await catalogues.latest(), id);
  const select = { paused_by: true, problem: true };
  return {
    ...definition,
    ...(await db.activityDefinition.findUniqueOrThrow({ where: { id: definition.id }, select })),
  };
}

/** What the ledger and the runs know a definition by. */
export async function lineageOf(
  { db, catalogues }: CatalogueStore,
  id: string | undefined,
): Promise<string | undefined> {
  if (id === undefined) return undefined;
  const row = await db.activityDefinition.findUnique({ where: { id }, select: { lineage: true } });
  return (row ?? definitionNamed(await catalogues.latest(), id)).lineage;
}

/** Pauses a definition in the name of `by`, or with null lifts that pause. Gives its status afterwards. */
export async function setPaused(store: CatalogueStore, id: string, by: string | null): Promise<DefinitionStatus> {
  const { result } = await revise(store, { reason: `${by ? "pause" : "resume"} of ${id}` }, async (revision) => {
    const definition = definitionNamed(revision.before, id);
    const row = await revision.tx.activityDefinition.findUniqueOrThrow({ where: { id } });
    const status = row.file_status as DefinitionStatus;
    if (!by && status !== "active" && !row.paused_by) {
      throw new UserError(
        `${id} is ${status} because of its file, not of a pause. Change the file and sync.`,
        "conflict",
      );
    }
    await saveDefinitions(revision, [{ definition: { ...definition, status }, pausedBy: by }]);
    // Saving makes the row anew, or leaves it out when the status stays as it is.
    await revision.tx.activityDefinition.update({ where: { id }, data: { paused_by: by, problem: row.problem } });
    return by && status === "active" ? "paused" : status;
  });
  return result;
}

import { type ChangeReport, type Obstacle, unchanged } from "../common/change.ts";
import type { DefinitionStatus, Trigger } from "../language/definition.ts";
import { definitionNamed, type StoredDefinition } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import type { Caller } from "../store/tokens.ts";
import { type CatalogueStore, revise } from "../sync/revise.ts";
import { saveDefinitions } from "../sync/save-definitions.ts";
import { type Offer, offer } from "./offers.ts";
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
  /** Its status, unless that is `active` and its only trigger is a one-off that was `cancelled` or has `finished`. */
  state: DefinitionStatus | "cancelled" | "finished";
  /** Its one-off was cancelled, and will not fire. */
  one_off_cancelled: boolean;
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
  const spent = await spentOneOffs(
    db,
    rows.map((row) => row.lineage),
  );
  return mapPage(pageOf(rows, query, "id"), ({ lineage, file_status, trigger_json, updated_at, ...row }) => {
    const current = { status: row.status as DefinitionStatus, triggers: trigger_json as unknown as Trigger[] };
    return { ...row, ...current, ...stateOf(current, spent.get(lineage)), updated_at: updated_at.toISOString() };
  });
}

type Spent = "cancelled" | "finished";
type State = Pick<DefinitionItem, "state" | "one_off_cancelled">;

/** The one-offs among these definitions that will not fire any more, by their lineage. */
async function spentOneOffs(db: Queries, lineages: string[]): Promise<Map<string, Spent>> {
  const rows = await db.$queryRaw<{ lineage: string; cancelled: boolean }[]>`
    SELECT lineage, cancelled FROM schedules
    WHERE lineage = ANY(${lineages}::text[]) AND trigger->>'type' = 'scheduled' AND next_at IS NULL`;
  return new Map(rows.map(({ lineage, cancelled }) => [lineage, cancelled ? "cancelled" : "finished"]));
}

function stateOf({ status, triggers }: Pick<DefinitionItem, "status" | "triggers">, spent: Spent | undefined): State {
  const alone = status === "active" && triggers.every(({ type }) => type === "scheduled");
  return { state: (alone && spent) || status, one_off_cancelled: spent === "cancelled" };
}

/** A definition in full, as it is in force. */
export async function showDefinition(
  { db, catalogues }: CatalogueStore,
  id: string,
): Promise<StoredDefinition & Pick<DefinitionItem, "paused_by" | "problem"> & State> {
  const definition = definitionNamed(await catalogues.latest(), id);
  const select = { paused_by: true, problem: true };
  return {
    ...definition,
    ...stateOf(definition, (await spentOneOffs(db, [definition.lineage])).get(definition.lineage)),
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

type PauseState = Pick<DefinitionItem, "id" | "status" | "paused_by">;

function obstacleToPausing({ id, status, paused_by }: PauseState, paused: boolean): Obstacle | null {
  if (paused) return paused_by ? { reason: `${id} is paused already, by ${paused_by}.`, holds: true } : null;
  if (paused_by) return null;
  if (status === "active") return { reason: `${id} is active, and not paused.`, holds: true };
  return { reason: `${id} is ${status} because of its file, not of a pause. Change the file and sync.` };
}

export function pauseOffer(caller: Caller, definition: PauseState, control: "pause" | "resume"): Offer {
  return offer(caller, control, definition.id, obstacleToPausing(definition, control === "pause"));
}

export type PauseChange = ChangeReport & Pick<DefinitionItem, "id" | "status">;

/** Pauses a definition in the name of `by`, or with null lifts that pause. `status` is the one afterwards. */
export async function setPaused(store: CatalogueStore, id: string, by: string | null): Promise<PauseChange> {
  const reason = `${by ? "pause" : "resume"} of ${id}`;
  const { result } = await revise<PauseChange>(store, { reason }, async (revision) => {
    const definition = definitionNamed(revision.before, id);
    const row = await revision.tx.activityDefinition.findUniqueOrThrow({ where: { id } });
    const obstacle = obstacleToPausing({ id, status: definition.status, paused_by: row.paused_by }, Boolean(by));
    if (obstacle) return { id, status: definition.status, ...unchanged(obstacle) };

    const status = row.file_status as DefinitionStatus;
    await saveDefinitions(revision, [{ definition: { ...definition, status }, pausedBy: by }]);
    // Saving makes the row anew, or leaves it out when the status stays as it is.
    await revision.tx.activityDefinition.update({ where: { id }, data: { paused_by: by, problem: row.problem } });
    const change = { id, status, changed: [id] };
    if (status === "active" && !by) return { ...change, message: `${id} is active.` };
    if (status === "active") {
      const message = `${id} is paused. It starts no run and begins no step until it is resumed.`;
      return { ...change, status: "paused", message };
    }
    return by
      ? { ...change, message: `${id} is ${status} because of its file, and will now stay paused when that changes.` }
      : {
          ...change,
          message: `The pause by ${row.paused_by} is lifted.`,
          warning: `${id} is still ${status} because of its file, so it does not run. Change the file and sync.`,
        };
  });
  return result;
}

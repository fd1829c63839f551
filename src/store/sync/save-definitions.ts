import { inBatches, mapBreathing } from "../../breathe.ts";
import type { DefinitionStatus } from "../../language/definition.ts";
import type { StoredDefinition } from "../catalogue.ts";
import { asJson } from "../database.ts";
import { holdQueuedRuns, resumeRuns } from "../pauses.ts";
import { followDefinitions } from "../schedules.ts";
import type { Revision } from "./revise.ts";

export interface DefinitionState {
  /** With the status that its file gives it, or `inactive`. */
  definition: StoredDefinition;
  /** The operator who paused it. That outlasts any sync. */
  pausedBy: string | null;
}

/** Stores the definitions, and has their open runs follow a pause or its end. */
export async function saveDefinitions(revision: Revision, states: DefinitionState[]): Promise<void> {
  await saveChanged(revision, states);
  const lineagesIf = (paused: boolean): string[] =>
    states
      .filter(({ definition, pausedBy }) => paused === (pausedBy !== null || definition.status === "paused"))
      .map(({ definition }) => definition.lineage);
  await holdQueuedRuns(revision.tx, lineagesIf(true));
  await resumeRuns(revision.tx, lineagesIf(false));
}

/** Puts into the revision, `activity_definitions` and the schedules those of the definitions that have changed. */
async function saveChanged(revision: Revision, states: DefinitionState[]): Promise<void> {
  const { tx, before } = revision;
  const put = await mapBreathing(states, ({ definition: asInFile, pausedBy }) => {
    const status: DefinitionStatus = pausedBy && asInFile.status === "active" ? "paused" : asInFile.status;
    const definition = { ...asInFile, status };
    const gone = status === "inactive" && before.definitions.get(definition.id)?.status !== "inactive";
    const isNew = revision.put("definition", definition.id, definition, gone ? "deactivated" : undefined);
    return isNew ? [{ definition, file_status: asInFile.status, paused_by: pausedBy }] : [];
  });
  const changed = put.flat();
  // Under an operator's pause, the file may go from active to paused or back without changing the definition.
  for (const { definition, pausedBy } of states) {
    const data = { file_status: definition.status };
    if (pausedBy) await tx.activityDefinition.updateMany({ where: { id: definition.id }, data });
  }
  if (changed.length === 0) return;

  const updated_at = new Date();
  await tx.$executeRaw`
    DELETE FROM activity_definitions WHERE id = ANY(${changed.map(({ definition }) => definition.id)}::text[])`;
  const rows = changed.map(({ definition, file_status, paused_by }) => {
    const { id, lineage, name, owner, status, source, file, commit } = definition;
    return {
      ...{ id, lineage, name, owner, status, file_status, paused_by, source, file, commit, updated_at },
      trigger_json: asJson(definition.triggers),
      context_sources_json: asJson(definition.context_sources),
      governance_json: asJson(definition.governance),
      rules_json: asJson(definition.rules),
      instructions_json: asJson(definition.instructions),
    };
  });
  for (const data of inBatches(rows)) await tx.activityDefinition.createMany({ data });
  await followDefinitions(
    tx,
    changed.map(({ definition }) => definition),
  );
}

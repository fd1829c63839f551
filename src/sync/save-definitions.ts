import { chunksOf, mapYielding } from "../common/event-loop.ts";
import { pick } from "../common/pick.ts";
import { followPauses } from "../engine/approvals.ts";
import { holdQueuedRuns, resumeRuns } from "../engine/pauses.ts";
import { dropWaits } from "../engine/rule-waits/end.ts";
import { lockWaits } from "../engine/rule-waits/rows.ts";
import type { DefinitionStatus } from "../language/definition.ts";
import type { DefinitionFile } from "../language/definitions/parse.ts";
import { keepsWaits } from "../language/waits/cancellations.ts";
import type { StoredDefinition } from "../store/catalogue.ts";
import { definitionOfLineage } from "../store/catalogue.ts";
import { asJson, type Queries } from "../store/database.ts";
import { followDefinitions } from "../store/schedules.ts";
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
  await followPauses(revision.tx);
}

/** Puts into the revision, `activity_definitions` and the schedules those of the definitions that have changed. */
async function saveChanged(revision: Revision, states: DefinitionState[]): Promise<void> {
  const { tx, before } = revision;
  const put = await mapYielding(states, ({ definition: asInFile, pausedBy }) => {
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
  const definitions = changed.map(({ definition }) => definition);
  await tx.$executeRaw`
    DELETE FROM activity_definitions WHERE id = ANY(${definitions.map(({ id }) => id)}::text[])`;
  const rows = changed.map(({ definition, ...state }) => ({
    ...pick(definition, "id", "lineage", "name", "owner", "status", "source", "file", "commit"),
    ...state,
    updated_at,
    trigger_json: asJson(definition.triggers),
    context_sources_json: asJson(definition.context_sources),
    governance_json: asJson(definition.governance),
    rules_json: asJson(definition.rules),
    instructions_json: asJson(definition.instructions),
  }));
  for (const data of chunksOf(rows)) await tx.activityDefinition.createMany({ data });
  const waiting = definitions.filter(({ lineage }) =>
    definitionOfLineage(before, lineage)?.rules.some(({ wait }) => wait),
  );
  await lockWaits(tx, ...waiting.map(({ lineage }) => lineage));
  for (const definition of waiting) {
    // After a rename, the old id is inactive and the new one has the lineage.
    const successor = states.find((one) => one.definition.lineage === definition.lineage && keepsWaits(one.definition));
    await dropWaits(tx, definition.lineage, successor?.definition);
  }
  await followDefinitions(tx, definitions);
}

/** Keeps the text of these files. It writes only those that have changed. */
export async function saveTexts(tx: Queries, files: DefinitionFile[]): Promise<void> {
  for (const some of chunksOf(files)) {
    await tx.$executeRaw`
      INSERT INTO definition_texts
      SELECT * FROM unnest(${some.map(({ id }) => id)}::text[], ${some.map(({ text = "" }) => text)}::text[]) AS file(id, text)
      WHERE NOT EXISTS (SELECT FROM definition_texts kept WHERE (kept.id, kept.text) = (file.id, file.text))
      ON CONFLICT (id) DO UPDATE SET text = excluded.text`;
  }
}

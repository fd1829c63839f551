/** Files → Postgres. The files are read under the catalogue's lock, so of two syncs the later has the newer files. */

import { readActions } from "../language/actions/registry.ts";
import type { DefinitionFile } from "../language/definitions/parse.ts";
import { eventTypeFolders, readEventTypes } from "../language/events/registry.ts";
import { shownPath } from "../language/files/paths.ts";
import type { Problem } from "../language/problem.ts";
import { definitionSources, policyOf, readDefinitions } from "../language/workspace.ts";
import { modelFor } from "../run/instructions/model.ts";
import type { Settings } from "../settings.ts";
import { syncActions } from "../store/sync/actions.ts";
import { syncDefinitions } from "../store/sync/definitions.ts";
import { syncEventTypes } from "../store/sync/event-types.ts";
import { syncPolicy } from "../store/sync/policy.ts";
import { type CatalogueStore, type Change, revise } from "../store/sync/revise.ts";

export interface SyncOptions {
  /** Definitions are checked against the event types, so syncing them syncs those first. */
  what: "event types" | "everything";
  dryRun?: boolean;
  prune?: boolean;
}

export interface SyncReport {
  revision: number;
  changes: Change[];
  problems: Problem[];
  /** Actions, definitions and the policy whose file is broken and which keep their last good version. */
  kept: string[];
}

export async function syncFiles(store: CatalogueStore, settings: Settings, options: SyncOptions): Promise<SyncReport> {
  const { what, dryRun, prune = false } = options;
  const { result, ...revised } = await revise(store, { reason: `sync of ${what}`, dryRun }, async (revision) => {
    const types = readEventTypes(eventTypeFolders(settings));
    const eventTypes = await syncEventTypes(revision, types);
    const problems = types.problems.map((problem) => ({ ...problem, file: shownPath(problem.file) }));
    if (what === "event types") return { problems, kept: [] };

    const registry = readActions(settings, revision.before.actions);
    const { actions, problems: ofActions } = syncActions(revision, registry, { prune });
    const { policy, ...ofPolicy } = syncPolicy(revision, policyOf(settings, actions), { prune });
    const reading = readDefinitions(definitionSources(settings), { ...revision.before, eventTypes, actions, policy });
    const synced = await syncDefinitions(revision, reading, { prune, covers: () => true });
    return {
      problems: [
        ...problems,
        ...ofActions,
        ...ofPolicy.problems,
        ...reading.problems,
        ...synced.problems,
        ...withoutModel(settings, reading.files),
      ],
      kept: [...registry.kept, ...ofPolicy.kept, ...synced.kept],
    };
  });
  return { ...revised, ...result };
}

function withoutModel(settings: Settings, files: DefinitionFile[]): Problem[] {
  return files.flatMap(({ path, definition }) =>
    (definition?.instructions ?? []).flatMap((instruction): Problem[] => {
      const model = modelFor(settings, instruction);
      if (!("missing" in model)) return [];
      const message = `the instruction ${instruction.id} will not be executed, as ${model.missing}`;
      return [{ file: path, line: instruction.line, severity: "warning", message }];
    }),
  );
}

/** Files → Postgres. The files are read under the catalogue's lock, so of two syncs the later has the newer files. */

import { resolve } from "node:path";
import pLimit from "p-limit";
import type { Settings } from "../config/settings.ts";
import { OWN_ACTIONS, readActions } from "../language/actions/folders.ts";
import type { DefinitionFile } from "../language/definitions/parse.ts";
import { eventTypeFolders, readEventTypes } from "../language/events/registry.ts";
import { shownPath } from "../language/files/paths.ts";
import { POLICY_FILE } from "../language/policy/policy.ts";
import type { Problem } from "../language/problem.ts";
import { isRepositoryName } from "../language/repositories.ts";
import { definitionSources, policyOf, readDefinitions } from "../language/workspace.ts";
import { syncActions } from "../sync/actions.ts";
import { OtherCheckout, recordCheckout } from "../sync/checkouts.ts";
import { syncDefinitions } from "../sync/definitions.ts";
import { syncEventTypes } from "../sync/event-types.ts";
import { syncPolicy } from "../sync/policy.ts";
import { recordProblems } from "../sync/problems.ts";
import { errorIn, NOTHING_SYNCED, type SyncReport } from "../sync/report.ts";
import { type CatalogueStore, revise } from "../sync/revise.ts";
import { modelFor } from "../worker/instructions/model.ts";
import { FETCHES_AT_ONCE, locationsOf, registerRepositories, syncRepository } from "./repositories/sync.ts";

export interface SyncOptions {
  /** Definitions are checked against the event types, so syncing them syncs those first. */
  what: "event types" | "everything";
  dryRun?: boolean;
  prune?: boolean;
  /** Leaves the git repositories as they are, and does not fetch them. */
  offline?: boolean;
}

/** The files and folders that a sync reads. */
export function syncedPaths(settings: Settings): string[] {
  const others = ["event-types", OWN_ACTIONS, POLICY_FILE, ...settings.EVENT_TYPE_DIRS, ...settings.ACTION_DIRS];
  return [
    ...definitionSources(settings).map(({ path }) => path),
    ...others.map((path) => resolve(settings.root, path)),
  ];
}

/** A checkout that lacks what another has synced changes nothing, and that is a problem in the result. */
export async function syncFiles(store: CatalogueStore, settings: Settings, options: SyncOptions): Promise<SyncReport> {
  try {
    return await syncCheckout(store, settings, options);
  } catch (error) {
    if (!(error instanceof OtherCheckout)) throw error;
    const { revision } = await store.catalogues.latest();
    const problems = [errorIn(settings.root, error.message)];
    if (!options.dryRun) await recordProblems(store.db, { checkout: problems });
    return { ...NOTHING_SYNCED, revision, problems };
  }
}

async function syncCheckout(store: CatalogueStore, settings: Settings, options: SyncOptions): Promise<SyncReport> {
  const { what, dryRun, prune = false } = options;
  const locations = locationsOf(settings);
  const { result, ...revised } = await revise(store, { reason: `sync of ${what}`, dryRun }, async (revision) => {
    const types = readEventTypes(eventTypeFolders(settings));
    const eventTypes = await syncEventTypes(revision, types);
    const problems = types.problems.map((problem) => ({ ...problem, file: shownPath(problem.file) }));
    const checkout = { root: settings.root, prune, eventTypes: types.eventTypes };
    if (what === "event types") {
      await recordCheckout(revision, checkout);
      await recordProblems(revision.tx, { "event types": problems });
      return { problems, kept: [], renamed: [], vocabulary: null };
    }

    const registry = readActions(settings, revision.before.actions);
    const { actions, problems: ofActions } = syncActions(revision, registry, { prune });
    const { policy, ...ofPolicy } = syncPolicy(revision, policyOf(settings, actions), { prune });
    const vocabulary = { eventTypes, actions, policy, trackers: settings.knownTrackers };
    const reading = await readDefinitions(definitionSources(settings), vocabulary, locations);
    // Each repository has a sync of its own, unless it is no longer listed and is to go.
    const covers = (source: string): boolean =>
      !isRepositoryName(source) || (prune && !locations.some(({ name }) => name === source));
    const synced = await syncDefinitions(revision, reading, { prune, covers });
    await recordCheckout(revision, {
      ...checkout,
      actions: registry.actions,
      definitions: reading.definitions,
      repositories: locations,
      renamed: synced.renamed,
    });
    const definitions = [
      ...ofPolicy.problems,
      ...reading.problems,
      ...synced.problems,
      ...withoutModel(settings, reading.files),
      ...(await registerRepositories(revision, locations, prune)),
    ];
    await recordProblems(revision.tx, { "event types": problems, actions: ofActions, definitions, checkout: [] });
    return {
      vocabulary,
      renamed: synced.renamed,
      problems: [...problems, ...ofActions, ...definitions],
      kept: [...registry.kept, ...ofPolicy.kept, ...synced.kept],
    };
  });
  const { vocabulary } = result;
  const ofRepositories =
    vocabulary && !options.offline
      ? await pLimit(FETCHES_AT_ONCE).map(locations, (location) => {
          const rehearsal = dryRun ? { location, vocabulary } : undefined;
          return syncRepository(store, settings, location.name, { force: true, prune, rehearsal });
        })
      : [];
  const parts = [{ ...revised, ...result }, ...ofRepositories];
  return {
    revision: Math.max(...parts.map((part) => part.revision)),
    changes: parts.flatMap((part) => part.changes),
    problems: parts.flatMap((part) => part.problems),
    kept: parts.flatMap((part) => part.kept),
    renamed: parts.flatMap((part) => part.renamed),
  };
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

/** A repository's branch → the catalogue. */

import { posix, resolve } from "node:path";
import { UserError } from "../../common/errors.ts";
import { digest } from "../../common/json.ts";
import type { Settings } from "../../config/settings.ts";
import type { Vocabulary } from "../../language/catalogue.ts";
import { cleanJson } from "../../language/events/values.ts";
import { splitLines } from "../../language/files/text.ts";
import type { Problem } from "../../language/problem.ts";
import { type Definitions, readGiven } from "../../language/workspace.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import { asJson, type Queries } from "../../store/database.ts";
import type { DefinitionRepo } from "../../store/generated/client.ts";
import { type DefinitionSync, syncDefinitions } from "../../sync/definitions.ts";
import { storable } from "../../sync/problems.ts";
import { errorIn, NOTHING_SYNCED, type SyncReport } from "../../sync/report.ts";
import { type CatalogueStore, type Revision, revise } from "../../sync/revise.ts";
import { type Alert, type BrokenFile, updateFileAlerts } from "./alerts.ts";
import { type CommitFiles, fetchSnapshot, type Location, tipOf } from "./fetch.ts";

export interface RepositorySyncOptions {
  /** Reads the files even if neither they nor what they are checked against has changed. */
  force?: boolean;
  prune?: boolean;
  /** Makes it a dry run, of what a dry run of the whole sync would have stored. */
  rehearsal?: { location: Location; vocabulary: Vocabulary };
  signal?: AbortSignal;
}

export const FETCHES_AT_ONCE = 8;
const MAX_ATTEMPTS = 5;

export function locationsOf({ root, ACTIVITY_DEFINITION_REPOS }: Settings): Location[] {
  return ACTIVITY_DEFINITION_REPOS.map(({ name, url, branch, folder }) => ({
    name,
    branch,
    folder,
    url: url.startsWith(".") ? resolve(root, url) : url,
  }));
}

/**
 * Stores which repositories there are. Routers follow those, whatever their own settings say, so a stale replica
 * undoes nothing and no repository goes live before the policy that was synced with it.
 */
export async function registerRepositories(
  { tx }: Revision,
  locations: Location[],
  prune: boolean,
): Promise<Problem[]> {
  const rows = await tx.definitionRepo.findMany();
  for (const location of locations) {
    const { name, url, branch, folder } = location;
    const row = rows.find((one) => one.name === name);
    if (!row) await tx.definitionRepo.create({ data: location });
    else if (row.url !== url || row.branch !== branch || row.folder !== folder) {
      const data = { ...location, synced_with: null, version: row.version + 1 };
      await tx.definitionRepo.update({ where: { name }, data });
    }
  }
  const unlisted = rows.filter((row) => !locations.some(({ name }) => name === row.name));
  if (!prune) {
    const message =
      "this repository is not in ACTIVITY_DEFINITION_REPOS; it is still followed unless you sync with --prune";
    return unlisted.map(({ name }) => errorIn(name, message));
  }
  for (const row of unlisted) {
    await updateFileAlerts(tx, row, row.alerts as Alert[], []);
    await tx.definitionRepo.delete({ where: { name: row.name } });
  }
  return [];
}

/** A repository that cannot be read changes no definition, and is a problem in the result. */
export async function syncRepository(
  store: CatalogueStore,
  settings: Settings,
  name: string,
  options: RepositorySyncOptions = {},
): Promise<SyncReport> {
  const { db } = store;
  const { rehearsal, signal } = options;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const row = await db.definitionRepo.findUnique({ where: { name } });
    const location = rehearsal?.location ?? row;
    if (!location) break;
    const untouched = { name, version: row?.version ?? -1 };
    let snapshot: CommitFiles;
    try {
      const tip = await tipOf(settings, location, signal);
      if (!options.force && row?.synced_with === (await fingerprint(db, tip))) {
        await db.definitionRepo.updateMany({ where: untouched, data: reached() });
        break;
      }
      snapshot = await fetchSnapshot(settings, location, signal);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const data = { error: error.message, failing_since: row?.failing_since ?? new Date() };
      if (!rehearsal) await db.definitionRepo.updateMany({ where: untouched, data });
      const message = `${location.url} cannot be read, so its definitions stay as they are: ${error.message}`;
      return { ...NOTHING_SYNCED, problems: [errorIn(name, message)] };
    }

    const reason = `sync of ${name} at ${snapshot.commit.slice(0, 12)}`;
    const { result, ...revised } = await revise(store, { reason, dryRun: Boolean(rehearsal) }, async (revision) => {
      if (rehearsal) return apply(revision, location, snapshot, options);
      // What another process stored during our fetch may be the newer commit. Only a fetch that begins now can tell.
      const current = await revision.tx.definitionRepo.findFirst({ where: untouched });
      if (!current) return null;
      const applied = await apply(revision, current, snapshot, options);
      await record(revision, current, snapshot, applied);
      return applied;
    });
    if (result) return { ...result.synced, ...revised };
  }
  return NOTHING_SYNCED;
}

function reached(): Pick<DefinitionRepo, "checked_at" | "error" | "failing_since"> {
  return { checked_at: new Date(), error: null, failing_since: null };
}

/** Stands for a commit together with the event types, actions and policy in force. */
async function fingerprint(queries: Queries, commit: string): Promise<string> {
  const entries = await queries.$queryRaw`
    SELECT hash FROM catalogue_entries WHERE to_revision IS NULL AND kind <> 'definition' ORDER BY hash`;
  return digest([commit, entries]);
}

type Applied = { synced: DefinitionSync; reading: Definitions };

/** Stores how the repository stands, and raises the alerts for its files. */
async function record(revision: Revision, row: DefinitionRepo, snapshot: CommitFiles, applied: Applied): Promise<void> {
  const { tx, before } = revision;
  const next = { name: row.name, commit: snapshot.commit, version: row.version + 1 };
  const broken = brokenFiles(row, snapshot, applied, before);
  await tx.definitionRepo.update({
    where: { name: row.name },
    data: {
      ...next,
      ...reached(),
      synced_with: await fingerprint(tx, snapshot.commit),
      problems: asJson(storable(applied.synced.problems)),
      alerts: await updateFileAlerts(tx, next, row.alerts as Alert[], cleanJson(broken)),
    },
  });
}

async function apply(
  revision: Revision,
  { name, folder }: Location,
  { commit, files, skipped, hasFolder }: CommitFiles,
  { rehearsal, prune }: RepositorySyncOptions,
): Promise<Applied> {
  const source = { name, prefix: name };
  const given = [...files].map(([file, content]) => ({ source, file, path: `${name}/${file}`, content }));
  const reading = await readGiven(given, rehearsal?.vocabulary ?? revision.before);
  if (!hasFolder && !prune) {
    const message =
      `the commit ${commit.slice(0, 12)} has no folder ${folder || "."}, so nothing is changed; ` +
      "to have no definitions, leave a README.md in the folder";
    return { reading, synced: { kept: [], renamed: [], problems: [errorIn(name, message)] } };
  }

  // A commit that empties the folder is meant, unlike a folder on a disk that may only be unmounted.
  const covers = (one: string): boolean => one === name;
  const { problems, ...synced } = await syncDefinitions(revision, reading, { commit, prune: true, covers });
  const message = "links and submodules in a repository are not followed";
  const warnings = skipped.map((file): Problem => ({ file: `${name}/${file}`, line: 1, severity: "warning", message }));
  return { reading, synced: { ...synced, problems: [...reading.problems, ...problems, ...warnings] } };
}

function brokenFiles(
  { name, folder }: Location,
  { files }: CommitFiles,
  { reading, synced: { problems } }: Applied,
  { definitions }: StoredCatalogue,
): BrokenFile[] {
  const ids = new Map(reading.files.map(({ file, id }) => [file, id]));
  const synced = [...definitions.values()].filter(({ source, status }) => source === name && status !== "inactive");
  const lastGood = new Map(synced.map((definition) => [definition.file, definition]));
  const firstLines = new Map<string, number>();
  for (const { file, line, severity } of problems.toReversed()) {
    if (severity === "error") firstLines.set(file.slice(name.length + 1), line);
  }
  return [...firstLines].map(([file, line]) => ({
    file: posix.join(folder, file),
    line,
    definition_id: ids.get(file) ?? lastGood.get(file)?.id ?? "",
    owner: ownerIn(files.get(file)) ?? lastGood.get(file)?.owner ?? "",
  }));
}

/** Looked for line by line, since the frontmatter may be the very thing that cannot be parsed. */
function ownerIn(content: Uint8Array | string | undefined): string | undefined {
  const lines = content instanceof Uint8Array ? splitLines(content) : [];
  return lines.map((line) => /^owner:\s*["']?([\w@./-]{1,100})["']?\s*(#|$)/.exec(line)?.[1]).find(Boolean);
}

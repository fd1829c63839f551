/** A repository's branch → the catalogue. */
import { posix, resolve } from "node:path";
import type { Vocabulary } from "../../language/catalogue.ts";
import { UserError } from "../../language/errors.ts";
import { cleanJson } from "../../language/events/values.ts";
import { splitLines } from "../../language/files/text.ts";
import { digest } from "../../language/json.ts";
import type { Problem } from "../../language/problem.ts";
import { type Definitions, readGiven } from "../../language/workspace.ts";
import type { Settings } from "../../settings.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import { asJson, type Queries } from "../../store/database.ts";
import type { DefinitionRepo } from "../../store/generated/client.ts";
import { type DefinitionSync, syncDefinitions } from "../../store/sync/definitions.ts";
import { type CatalogueStore, type Change, type Revision, revise } from "../../store/sync/revise.ts";
import { type Alert, type BrokenFile, updateAlerts } from "./alerts.ts";
import { fetchSnapshot, type Location, type Snapshot, tipOf } from "./fetch.ts";

export interface RepositorySync extends DefinitionSync {
  changes: Change[];
  /** The one in force afterwards, or zero when the files were not read. */
  revision: number;
}

export interface RepositorySyncOptions {
  /** Reads the files even if neither they nor what they are checked against has changed. */
  force?: boolean;
  prune?: boolean;
  /** Makes it a dry run, of what a dry run of the whole sync would have stored. */
  rehearsal?: { location: Location; vocabulary: Vocabulary };
  signal?: AbortSignal;
}

const NOTHING: RepositorySync = { revision: 0, changes: [], problems: [], kept: [], renamed: [] };
export const FETCHES_AT_ONCE = 8;
const MAX_ATTEMPTS = 5;
const STORED_PROBLEMS = 100;

export function locationsOf({ root, ACTIVITY_DEFINITION_REPOS }: Settings): Location[] {
  return ACTIVITY_DEFINITION_REPOS.map(({ name, url, branch, folder }) => ({
    ...{ name, branch, folder },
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
      await tx.definitionRepo.update({
        where: { name },
        data: { ...location, synced_with: null, version: row.version + 1 },
      });
    }
  }
  const unlisted = rows.filter((row) => !locations.some(({ name }) => name === row.name));
  if (!prune) {
    const message =
      "this repository is not in ACTIVITY_DEFINITION_REPOS; it is still followed unless you sync with --prune";
    return unlisted.map(({ name }) => ({ file: name, line: 1, severity: "error", message }));
  }
  for (const row of unlisted) {
    await updateAlerts(tx, row, row.alerts as Alert[], []);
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
): Promise<RepositorySync> {
  const { db } = store;
  const { rehearsal, signal } = options;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const row = await db.definitionRepo.findUnique({ where: { name } });
    const location = rehearsal?.location ?? row;
    if (!location) break;
    const untouched = { name, version: row?.version ?? -1 };
    let snapshot: Snapshot;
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
      return { ...NOTHING, problems: [{ file: name, line: 1, severity: "error", message }] };
    }

    const reason = `sync of ${name} at ${snapshot.commit.slice(0, 12)}`;
    const { result, ...revised } = await revise(
      store,
      { reason, dryRun: rehearsal !== undefined },
      async (revision) => {
        if (rehearsal) return (await apply(revision, location, snapshot, options)).synced;
        // What another process stored during our fetch may be the newer commit. Only a fetch that begins now can tell.
        const current = await revision.tx.definitionRepo.findFirst({ where: untouched });
        return current && record(revision, current, snapshot, options);
      },
    );
    if (result) return { ...result, ...revised };
  }
  return NOTHING;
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

async function record(
  revision: Revision,
  row: DefinitionRepo,
  snapshot: Snapshot,
  options: RepositorySyncOptions,
): Promise<DefinitionSync> {
  const { tx, before } = revision;
  const { synced, reading } = await apply(revision, row, snapshot, options);
  const next = { name: row.name, commit: snapshot.commit, version: row.version + 1 };
  const broken = brokenFiles(row, snapshot, reading, synced.problems, before);
  const errorsFirst = synced.problems.toSorted((a, b) => a.severity.localeCompare(b.severity));
  await tx.definitionRepo.update({
    where: { name: row.name },
    data: {
      ...next,
      ...reached(),
      synced_with: await fingerprint(tx, snapshot.commit),
      problems: asJson(cleanJson(errorsFirst.slice(0, STORED_PROBLEMS))),
      alerts: await updateAlerts(tx, next, row.alerts as Alert[], cleanJson(broken)),
    },
  });
  return synced;
}

async function apply(
  revision: Revision,
  { name, folder }: Location,
  { commit, files, skipped, hasFolder }: Snapshot,
  { rehearsal, prune }: RepositorySyncOptions,
): Promise<{ synced: DefinitionSync; reading: Definitions }> {
  const source = { name, prefix: name };
  const given = [...files].map(([file, content]) => ({ source, file, path: `${name}/${file}`, content }));
  const reading = await readGiven(given, rehearsal?.vocabulary ?? revision.before);
  if (!hasFolder && !prune) {
    const message =
      `the commit ${commit.slice(0, 12)} has no folder ${folder || "."}, so nothing is changed; ` +
      "to have no definitions, leave a README.md in the folder";
    return {
      reading,
      synced: { kept: [], renamed: [], problems: [{ file: name, line: 1, severity: "error", message }] },
    };
  }

  // A commit that empties the folder is meant, unlike a folder on a disk that may only be unmounted.
  const { problems, ...synced } = await syncDefinitions(revision, reading, {
    commit,
    prune: true,
    covers: (one) => one === name,
  });
  const message = "links and submodules in a repository are not followed";
  const warnings = skipped.map((file): Problem => ({ file: `${name}/${file}`, line: 1, severity: "warning", message }));
  return { reading, synced: { ...synced, problems: [...reading.problems, ...problems, ...warnings] } };
}

function brokenFiles(
  { name, folder }: Location,
  { files }: Snapshot,
  reading: Definitions,
  problems: Problem[],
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

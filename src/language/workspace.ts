/** Everything that the files of a project say: its vocabulary and its definitions, with their problems. */

import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { mapYielding } from "../common/event-loop.ts";
import { packagePath } from "../common/package-root.ts";
import type { KnownTrackers } from "../trackers/kind.ts";
import { type ActionSettings, actionFolders, readActions } from "./actions/folders.ts";
import { type Catalogue, type DefinitionSource, OWN_SOURCE, type Vocabulary } from "./catalogue.ts";
import type { ActivityDefinition } from "./definition.ts";
import { checkCalls, checkIds } from "./definitions/across-files.ts";
import { checkLoops } from "./definitions/loops.ts";
import { type DefinitionFile, type FileLocation, parseDefinition, unreadFile } from "./definitions/parse.ts";
import { eventTypeFolders, readEventTypes } from "./events/registry.ts";
import { isReadme } from "./files/folder.ts";
import { distinctFolders, pathInside, shownPath } from "./files/paths.ts";
import { POLICY_FILE } from "./policy/policy.ts";
import { type PolicyReading, readPolicy } from "./policy/policy-file.ts";
import type { Problem } from "./problem.ts";
import { listSources, type SourceFiles } from "./source-files.ts";

export interface WorkspaceSettings extends ActionSettings {
  ACTIVITY_DEFINITION_DIRS: string[];
  ACTIVITY_DEFINITION_REPOS?: { name: string }[];
  EVENT_TYPE_DIRS: string[];
  knownTrackers?: KnownTrackers;
}

export interface Definitions extends Omit<SourceFiles, "locations"> {
  /** Those of the files that have no error. */
  definitions: ActivityDefinition[];
  files: DefinitionFile[];
  /** `id` is null when not even that could be read. */
  broken: { source: string; file: string; id: string | null }[];
}

/** The default folder, then the listed ones. A folder that is listed twice, however it is spelled, is one source. */
export function definitionSources({ root, ACTIVITY_DEFINITION_DIRS }: WorkspaceSettings): DefinitionSource[] {
  const folders = [OWN_SOURCE, ...ACTIVITY_DEFINITION_DIRS].map((folder) => resolve(root, folder));
  return distinctFolders(folders).map((folder) => sourceAt(root, folder));
}

function sourceAt(root: string, path: string): DefinitionSource {
  const inside = pathInside(root, path);
  return { name: inside === null ? path : `./${inside}`, path };
}

export function readVocabulary(settings: WorkspaceSettings): Vocabulary & { problems: Problem[] } {
  const { eventTypes, problems } = readEventTypes(eventTypeFolders(settings));
  const registry = readActions(settings);
  return {
    eventTypes: new Map(eventTypes.map((type) => [type.type, type])),
    actions: registry.actions,
    trackers: settings.knownTrackers,
    problems: [...problems, ...registry.problems],
  };
}

export function policyOf(settings: WorkspaceSettings, actions: Vocabulary["actions"]): PolicyReading {
  const sources = [...definitionSources(settings), ...(settings.ACTIVITY_DEFINITION_REPOS ?? [])];
  return readPolicy(settings.root, sources, { actions, trackers: settings.knownTrackers });
}

export function readVocabularyWithPolicy(settings: WorkspaceSettings): Vocabulary & { problems: Problem[] } {
  const vocabulary = readVocabulary(settings);
  const { policy, problems } = policyOf(settings, vocabulary.actions);
  return { ...vocabulary, policy, problems: [...vocabulary.problems, ...problems] };
}

/** For a sync, which may run beside a receiver. `repositories` are the git sources, which are not read here. */
export async function readDefinitions(
  sources: DefinitionSource[],
  vocabulary: Vocabulary,
  repositories: unknown[] = [],
): Promise<Definitions> {
  const found = listSources(sources);
  const files = await mapYielding(found.locations, (location) => parseDefinition(location, vocabulary));
  return gather(files, found, { policy: vocabulary.policy, repositories });
}

/**
 * What the commands that need no service work on. With `paths`, only the definitions in those files and folders
 * are read; a folder that holds `activity-definitions` stands for that, and one with `event-types` brings those.
 */
export function readWorkspace(given: WorkspaceSettings, paths: string[] = []): Definitions & { catalogue: Catalogue } {
  const settings = withEventTypesAt(paths, given);
  const { problems, ...vocabulary } = readVocabularyWithPolicy(settings);
  const { policy } = vocabulary;
  const found = listDefinitions(settings, paths);
  const files = found.locations.map((location) => parseDefinition(location, vocabulary));
  const whole = paths.length === 0 ? { policy, repositories: settings.ACTIVITY_DEFINITION_REPOS } : undefined;
  const read = gather(files, found, whole);
  const definitions = new Map(read.definitions.map((definition) => [definition.id, definition]));
  return {
    ...read,
    problems: [...problems, ...read.problems],
    catalogue: { ...vocabulary, definitions },
  };
}

/** Reads files that came from elsewhere than a folder. `content` is the bytes, or the reason why there are none. */
export async function readGiven(
  files: (FileLocation & { content: Uint8Array | string })[],
  vocabulary: Vocabulary,
): Promise<Definitions> {
  const parsed = await mapYielding(files, ({ content, ...location }) =>
    typeof content === "string" ? unreadFile(location, content) : parseDefinition(location, vocabulary, content),
  );
  return gather(parsed, { locations: [], problems: [], unreadable: [], missing: [] });
}

/** What to tell someone who has no project here yet, or null. */
export function whyNoFiles({ files, missing }: { files: unknown[]; missing: string[] }): string | null {
  if (files.length > 0 || missing.length === 0) return null;
  return `There is no ${missing[0]} folder here. \`activity-core init\` makes one.`;
}

/** The definition files at `paths`, or without any in all the folders. */
export function findDefinitions(settings: WorkspaceSettings, paths: string[]): SourceFiles {
  return listDefinitions(withEventTypesAt(paths, settings), paths);
}

function listDefinitions(settings: WorkspaceSettings, paths: string[]): SourceFiles {
  if (paths.length === 0) return listSources(definitionSources(settings));
  const { root } = settings;
  const vocabularyFolders = [
    packagePath("event-types"),
    ...eventTypeFolders(settings),
    ...actionFolders(settings),
    join(root, POLICY_FILE),
  ];
  const isVocabulary = (path: string): boolean => vocabularyFolders.some((folder) => pathInside(folder, path) !== null);
  const wanted = [...new Set(paths.map((path) => resolve(root, path)))].filter(
    (path) => !isReadme(basename(path)) && !isVocabulary(path),
  );
  const folders = new Set(wanted.filter((path) => existsSync(path) && statSync(path).isDirectory()));
  const found = listSources(
    [...folders].map((path) => sourceAt(root, existsSync(join(path, OWN_SOURCE)) ? join(path, OWN_SOURCE) : path)),
  );
  found.locations = found.locations.filter(({ path }) => !isVocabulary(resolve(path)));
  for (const path of wanted.filter((path) => !folders.has(path))) {
    found.locations.push({ source: sourceAt(root, dirname(path)), file: basename(path), path: shownPath(path) });
  }

  const sources = definitionSources(settings).sort((a, b) => b.path.length - a.path.length);
  const locations = new Map(found.locations.map((location) => [location.path, inSource(sources, location)]));
  return { ...found, locations: [...locations.values()] };
}

/** Files that are tried from outside the sources, as the examples are, may have an `event-types` folder beside them. */
export function withEventTypesAt(paths: string[], settings: WorkspaceSettings): WorkspaceSettings {
  const sources = definitionSources(settings);
  const folders = paths
    .map((path) => resolve(settings.root, path))
    .map((path) => join(existsSync(path) && statSync(path).isFile() ? dirname(path) : path, "event-types"))
    .filter((folder) => existsSync(folder) && sources.every(({ path }) => pathInside(path, folder) === null));
  return { ...settings, EVENT_TYPE_DIRS: [...settings.EVENT_TYPE_DIRS, ...folders] };
}

/** A file that is named by its path is still held to the source that it is in. One in none counts as the operator's. */
function inSource(sources: DefinitionSource[], location: FileLocation): FileLocation {
  for (const source of sources) {
    const file = pathInside(source.path, location.path);
    if (file !== null) return { ...location, source, file };
  }
  return { ...location, source: { name: OWN_SOURCE } };
}

/** `whole` is given when these are the files of all the folders. Only then can their calls of each other be checked. */
export function gather(
  files: DefinitionFile[],
  { problems, unreadable, missing }: SourceFiles,
  whole?: Pick<Vocabulary, "policy"> & { repositories?: unknown[] },
): Definitions {
  checkIds(files);
  checkLoops(files);
  if (whole && unreadable.length === 0) checkCalls(files, whole.policy, Boolean(whole.repositories?.length));
  return {
    definitions: files.flatMap(({ definition }) => definition ?? []),
    files,
    problems: problems.concat(files.flatMap((file) => file.problems.sort((a, b) => a.line - b.line))),
    broken: files
      .filter(({ definition }) => !definition)
      .map(({ source, file, id }) => ({ source: source.name, file, id })),
    unreadable,
    missing,
  };
}

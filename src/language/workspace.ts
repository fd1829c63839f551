/** Everything that the files of a project say: its vocabulary and its definitions, with their problems. */
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { mapBreathing } from "../breathe.ts";
import { packagePath } from "../package-root.ts";
import { type ActionSettings, actionFolders, readActions } from "./actions/registry.ts";
import { type Catalogue, type DefinitionSource, OWN_SOURCE, type Vocabulary } from "./catalogue.ts";
import type { ActivityDefinition } from "./definition.ts";
import { checkCalls, checkIds } from "./definitions/across-files.ts";
import { type DefinitionFile, type DefinitionPlace, parseDefinition, unreadFile } from "./definitions/parse.ts";
import { eventTypeFolders, readEventTypes } from "./events/registry.ts";
import { isReadme, listMarkdown } from "./files/folder.ts";
import { pathInside, realPath, shownPath } from "./files/paths.ts";
import { POLICY_FILE } from "./policy/policy.ts";
import { type PolicyReading, readPolicy } from "./policy/policy-file.ts";
import { ParseError, type Problem } from "./problem.ts";

export interface WorkspaceSettings extends ActionSettings {
  ACTIVITY_DEFINITION_DIRS: string[];
  ACTIVITY_DEFINITION_REPOS?: { name: string }[];
  EVENT_TYPE_DIRS: string[];
}

export interface Definitions {
  /** Those of the files that have no error. */
  definitions: ActivityDefinition[];
  files: DefinitionFile[];
  problems: Problem[];
  /** `id` is null when not even that could be read. */
  broken: { source: string; file: string; id: string | null }[];
  /** Names of sources that could not be read in full. A file that seems gone from one may still be there. */
  unreadable: string[];
  /** The default folder's name, when it does not exist. That is no problem, but it is not an empty folder either. */
  missing: string[];
}

/** The default folder, then the listed ones. A folder that is listed twice, however it is spelled, is one source. */
export function definitionSources({ root, ACTIVITY_DEFINITION_DIRS }: WorkspaceSettings): DefinitionSource[] {
  const sources = new Map<string, DefinitionSource>();
  for (const folder of [OWN_SOURCE, ...ACTIVITY_DEFINITION_DIRS]) {
    const source = sourceAt(root, resolve(root, folder));
    const real = realPath(source.path);
    if (!sources.has(real)) sources.set(real, source);
  }
  return [...sources.values()];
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
    problems: [...problems.map((problem) => ({ ...problem, file: shownPath(problem.file) })), ...registry.problems],
  };
}

export function policyOf(settings: WorkspaceSettings, actions: Vocabulary["actions"]): PolicyReading {
  const sources = [...definitionSources(settings), ...(settings.ACTIVITY_DEFINITION_REPOS ?? [])];
  return readPolicy(settings.root, sources, actions);
}

/** For a sync, which may run beside a receiver. `repositories` are the git sources, which are not read here. */
export async function readDefinitions(
  sources: DefinitionSource[],
  vocabulary: Vocabulary,
  repositories: unknown[] = [],
): Promise<Definitions> {
  const found = findFiles(sources);
  const files = await mapBreathing(found.places, (place) => parseDefinition(place, vocabulary));
  return gather(files, found, { policy: vocabulary.policy, repositories });
}

/**
 * What the commands that need no service work on. With `paths`, only the definitions in those files and folders
 * are read; a folder that holds `activity-definitions` stands for that.
 */
export function readWorkspace(
  settings: WorkspaceSettings,
  paths: string[] = [],
): Definitions & { catalogue: Catalogue } {
  const { problems, ...words } = readVocabulary(settings);
  const { policy, problems: policyProblems } = policyOf(settings, words.actions);
  const vocabulary = { ...words, policy };
  const found = findDefinitions(settings, paths);
  const files = found.places.map((place) => parseDefinition(place, vocabulary));
  const whole = paths.length === 0 ? { policy, repositories: settings.ACTIVITY_DEFINITION_REPOS } : undefined;
  const read = gather(files, found, whole);
  const definitions = new Map(read.definitions.map((definition) => [definition.id, definition]));
  return {
    ...read,
    problems: [...problems, ...policyProblems, ...read.problems],
    catalogue: { ...vocabulary, definitions },
  };
}

/** Reads files that came from elsewhere than a folder. `content` is the bytes, or the reason why there are none. */
export async function readGiven(
  files: (DefinitionPlace & { content: Uint8Array | string })[],
  vocabulary: Vocabulary,
): Promise<Definitions> {
  const parsed = await mapBreathing(files, ({ content, ...place }) =>
    typeof content === "string"
      ? unreadFile(place, new ParseError(place.path, 1, content))
      : parseDefinition(place, vocabulary, content),
  );
  return gather(parsed, { places: [], problems: [], unreadable: [], missing: [] });
}

/** What to tell someone who has no project here yet, or null. */
export function whyNoFiles({ files, missing }: { files: unknown[]; missing: string[] }): string | null {
  if (files.length > 0 || missing.length === 0) return null;
  return `There is no ${missing[0]} folder here. \`activity-core init\` makes one.`;
}

/** The definition files at `paths`, or without any in all the folders. */
export function findDefinitions(settings: WorkspaceSettings, paths: string[]): Found {
  return paths.length > 0 ? findAt(settings, paths) : findFiles(definitionSources(settings));
}

interface Found extends Pick<Definitions, "problems" | "unreadable" | "missing"> {
  places: DefinitionPlace[];
}

function findFiles(sources: DefinitionSource[]): Found {
  const found: Found = { places: [], problems: [], unreadable: [], missing: [] };
  // A source inside another keeps its own files.
  const roots = sources.map(({ path }) => realPath(path));
  for (const source of sources) {
    const folder = shownPath(source.path);
    const { state, files, problems } = listMarkdown(folder, roots);
    found.problems = found.problems.concat(problems);
    for (const file of files) found.places.push({ source, file, path: join(folder, file) });
    if (state === "missing" && source.name === OWN_SOURCE) found.missing.push(source.name);
    else if (state !== "read") found.unreadable.push(source.name);
    if (state === "missing" && source.name !== OWN_SOURCE) {
      const message = "this folder does not exist; create it, or take it out of ACTIVITY_DEFINITION_DIRS";
      found.problems.push({ file: folder, line: 1, severity: "error", message });
    }
  }
  return found;
}

function findAt(settings: WorkspaceSettings, paths: string[]): Found {
  const { root } = settings;
  const vocabularyFolders = [
    packagePath("event-types"),
    ...eventTypeFolders(settings),
    ...actionFolders(settings),
    join(root, POLICY_FILE),
  ];
  const wanted = [...new Set(paths.map((path) => resolve(root, path)))].filter(
    (path) => !isReadme(basename(path)) && !vocabularyFolders.some((folder) => pathInside(folder, path) !== null),
  );
  const folders = new Set(wanted.filter((path) => existsSync(path) && statSync(path).isDirectory()));
  const found = findFiles(
    [...folders].map((path) => sourceAt(root, existsSync(join(path, OWN_SOURCE)) ? join(path, OWN_SOURCE) : path)),
  );
  for (const path of wanted.filter((path) => !folders.has(path))) {
    found.places.push({ source: sourceAt(root, dirname(path)), file: basename(path), path: shownPath(path) });
  }

  const sources = definitionSources(settings).sort((a, b) => b.path.length - a.path.length);
  const places = new Map(found.places.map((place) => [place.path, inSource(sources, place)]));
  return { ...found, places: [...places.values()] };
}

/** A file that is named by its path is still held to the source that it is in. One in none counts as the operator's. */
function inSource(sources: DefinitionSource[], place: DefinitionPlace): DefinitionPlace {
  for (const source of sources) {
    const file = pathInside(source.path, place.path);
    if (file !== null) return { ...place, source, file };
  }
  return { ...place, source: { name: OWN_SOURCE } };
}

/** `whole` is given when these are the files of all the folders. Only then can their calls of each other be checked. */
function gather(
  files: DefinitionFile[],
  { problems, unreadable, missing }: Found,
  whole?: Pick<Vocabulary, "policy"> & { repositories?: unknown[] },
): Definitions {
  checkIds(files);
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

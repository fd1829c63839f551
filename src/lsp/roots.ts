/** Whether a file is ours, and which project it belongs to. */
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { UserError } from "../common/errors.ts";
import { textOf } from "../config/env-file.ts";
import { loadSettings } from "../config/settings.ts";
import { OWN_ACTIONS } from "../language/actions/folders.ts";
import { OWN_SOURCE } from "../language/catalogue.ts";
import { isIgnored, isMarkdown } from "../language/files/folder.ts";
import { pathInside, realPath } from "../language/files/paths.ts";
import { POLICY_NAMES } from "../language/policy/policy-file.ts";
import { definitionSources, type WorkspaceSettings } from "../language/workspace.ts";

/** Where the editor was started, and with which variables. */
export interface Surroundings {
  folders: string[];
  environment: NodeJS.ProcessEnv;
}

/**
 * `vocabulary`: an event type, an action or the policy. A `loose` file is in none of the project's folders, as in a
 * team's repository, and is checked as by `check FILE`.
 */
export type Role = "definition" | "vocabulary" | "loose";

const LISTS_SOURCES = /ACTIVITY_DEFINITION_(DIRS|REPOS)/;

type Settings = WorkspaceSettings & { mistake?: string };

/** The project's own folders are listed too, since an open file may be in one that does not exist yet. */
export function settingsAt(root: string, environment: NodeJS.ProcessEnv): Settings {
  const given = settingsOrDefaults(root, environment);
  const { EVENT_TYPE_DIRS, ACTION_DIRS } = given;
  return { ...given, EVENT_TYPE_DIRS: ["event-types", ...EVENT_TYPE_DIRS], ACTION_DIRS: [OWN_ACTIONS, ...ACTION_DIRS] };
}

/** With wrong settings `check` only prints the `mistake`. The defaults then still serve for completion. */
function settingsOrDefaults(root: string, environment: NodeJS.ProcessEnv): Settings {
  try {
    return loadSettings(environment, root);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { root, ACTIVITY_DEFINITION_DIRS: [], EVENT_TYPE_DIRS: [], ACTION_DIRS: [], mistake: error.message };
  }
}

export function vocabularyFolders({ root, EVENT_TYPE_DIRS, ACTION_DIRS }: Settings): string[] {
  return [...EVENT_TYPE_DIRS, ...ACTION_DIRS].map((folder) => resolve(root, folder));
}

/** Null for a file that is not ours. */
export function findHome(path: string, text: string, around: Surroundings): { root: string; role: Role } | null {
  const { folders, environment } = around;
  const above = foldersAbove(path).filter(isProject);
  // A project may list folders outside itself, and the variables may be set in the editor's own environment.
  const isListed = Object.entries(environment).some(([name, value]) => value && LISTS_SOURCES.test(name));
  for (const root of new Set([...above, ...folders.filter((folder) => isListed || isProject(folder))].map(realPath))) {
    const role = roleIn(settingsAt(root, environment), realPath(path));
    if (role) return { root, role };
  }
  const isOurs = isMarkdown(path) && !isIgnored(basename(path)) && looksLikeOurs(path, text);
  const root = above[0] ?? foldersAbove(typesBeside(path)).find((folder) => existsSync(folder));
  return isOurs && root ? { root: realPath(root), role: "loose" } : null;
}

/** The nearest first. */
function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [folder, ...foldersAbove(folder)];
}

/** Names such as `actions` and `policy.yaml` are too common to tell. */
function isProject(folder: string): boolean {
  try {
    return existsSync(join(folder, OWN_SOURCE)) || LISTS_SOURCES.test(textOf(join(folder, ".env")));
  } catch {
    // A `.env` that we may not read is somebody else's.
    return false;
  }
}

function roleIn(settings: WorkspaceSettings, path: string): Role | null {
  if (POLICY_NAMES.some((name) => realPath(join(settings.root, name)) === path)) return "vocabulary";
  const holdsIt = (folder: string): boolean =>
    isMarkdown(path) && pathInside(realPath(folder), path)?.split("/").some(isIgnored) === false;
  if (definitionSources(settings).some((source) => holdsIt(source.path))) return "definition";
  return vocabularyFolders(settings).some(holdsIt) ? "vocabulary" : null;
}

function isInEventTypes(path: string): boolean {
  return basename(dirname(path)) === "event-types";
}

/** The folder of event types that a loose file is in, or that is beside it. */
export function typesBeside(path: string): string {
  return isInEventTypes(path) ? dirname(path) : join(dirname(path), "event-types");
}

/** Other tools' frontmatter has a `trigger` or a `publisher` too, so one sign is not enough. */
function looksLikeOurs(path: string, text: string): boolean {
  const frontmatter = /^---.*?\n---/s.exec(text.trimStart())?.[0] ?? "";
  if (isInEventTypes(path)) return /^publisher:/m.test(frontmatter) && /^type:/m.test(frontmatter);
  return /^trigger:/m.test(frontmatter) && /^ {0,3}(```|~~~)(rule|instruction)\b/m.test(text);
}

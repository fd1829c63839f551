/** Local files, made ready to be tried or checked against a live catalogue. */
import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { UserError } from "../common/errors.ts";
import { distinctBy, groupBy } from "../common/group-by.ts";
import { isJsonObject, type JsonObject } from "../common/json.ts";
import type { Settings } from "../config/settings.ts";
import { actionFolders } from "../language/actions/folders.ts";
import { OWN_SOURCE } from "../language/catalogue.ts";
import { readJsonFile } from "../language/events/delivery-file.ts";
import { BUILT_IN_FOLDER } from "../language/events/precompiled.ts";
import { eventTypeFolders } from "../language/events/registry.ts";
import { distinctFolders } from "../language/files/paths.ts";
import { readBytes, splitLines } from "../language/files/text.ts";
import { ParseError, type Problem } from "../language/problem.ts";
import { repositoryKey } from "../language/repositories.ts";
import { listSources } from "../language/source-files.ts";
import { findDefinitions, withEventTypesAt } from "../language/workspace.ts";
import type { GivenFile } from "../operations/draft-vocabulary.ts";
import type { Submission } from "../operations/drafts.ts";
import { problemLine } from "./problems.ts";

/**
 * One submission for each source that the files are in, each with the project's own event types and actions, and the
 * problems of the files that cannot be read.
 */
export async function submissionsAt(
  settings: Settings,
  paths: string[],
  source: string | undefined,
): Promise<{ submissions: Submission[]; problems: Problem[]; missing: string[] }> {
  const { locations, problems, missing } = findDefinitions(settings, paths);
  function read(files: { path: string }[]): GivenFile[] {
    return files.flatMap(({ path }) => {
      try {
        return { path, content: splitLines(readBytes(path)).join("\n") };
      } catch (error) {
        if (!(error instanceof ParseError)) throw error;
        problems.push(error.toProblem());
        return [];
      }
    });
  }
  const filesIn = (folders: string[]): GivenFile[] =>
    read(listSources(folders.map((path) => ({ name: path, path }))).locations);
  const typeFolders = distinctFolders([BUILT_IN_FOLDER, ...eventTypeFolders(withEventTypesAt(paths, settings))]).slice(
    1,
  );
  const [event_types, actions] = [filesIn(typeFolders), filesIn(actionFolders(settings))];
  const vocabulary = event_types.length + actions.length > 0 ? { event_types, actions } : null;

  const bySource = groupBy(locations, (location) => source ?? location.source.name);
  if (bySource.size === 0 && vocabulary) bySource.set(source ?? OWN_SOURCE, []);
  const submissions: Submission[] = [];
  for (const [name, files] of bySource) {
    // A team's checkout looks like the operator's own project, so there the repository has to tell.
    const origin =
      source || name !== OWN_SOURCE ? { source: name } : { repository: await originOf(dirname(files[0]?.path ?? ".")) };
    submissions.push({ files: read(files), ...vocabulary, ...origin });
  }
  return { submissions, problems, missing };
}

/** The event types and actions go with each submission, and so do their problems. */
export function distinctProblems(reports: { problems: Problem[] }[]): Problem[] {
  return distinctBy(
    reports.flatMap(({ problems }) => problems),
    problemLine,
  );
}

/** The host and path that a checkout was cloned from, without any password. */
function originOf(folder: string): Promise<string | undefined> {
  return promisify(execFile)("git", ["config", "--get", "remote.origin.url"], { cwd: folder }).then(
    ({ stdout }) => repositoryKey(stdout.trim()),
    () => undefined,
  );
}

export function readContext(file: string | undefined): JsonObject {
  const values = file === undefined ? {} : readJsonFile(file);
  if (isJsonObject(values)) return values;
  throw new UserError(`${file} must be a JSON object with the value of each context source under its name.`);
}

/** Local files, made ready to be tried or checked against a live catalogue. */
import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { UserError } from "../common/errors.ts";
import { isJsonObject, type JsonObject } from "../common/json.ts";
import type { Settings } from "../config/settings.ts";
import { OWN_SOURCE } from "../language/catalogue.ts";
import { readJsonFile } from "../language/events/delivery-file.ts";
import { readBytes, splitLines } from "../language/files/text.ts";
import { ParseError, type Problem } from "../language/problem.ts";
import { repositoryKey } from "../language/repositories.ts";
import { findDefinitions } from "../language/workspace.ts";
import type { Submission } from "../operations/drafts.ts";

/** One submission for each source that the files are in, and the problems of those that cannot be read. */
export async function submissionsAt(
  settings: Settings,
  paths: string[],
  source: string | undefined,
): Promise<{ submissions: Submission[]; problems: Problem[]; missing: string[] }> {
  const { locations, problems, missing } = findDefinitions(settings, paths);
  const bySource = new Map<string, Submission>();
  for (const { path, source: found } of locations) {
    // A team's checkout looks like the operator's own project, so there the repository has to tell.
    const name = source ?? found.name;
    const submission = bySource.get(name) ?? {
      files: [],
      ...(source || name !== OWN_SOURCE ? { source: name } : { repository: await originOf(dirname(path)) }),
    };
    bySource.set(name, submission);
    try {
      submission.files.push({ path, content: splitLines(readBytes(path)).join("\n") });
    } catch (error) {
      if (!(error instanceof ParseError)) throw error;
      problems.push(error.toProblem());
    }
  }
  return { submissions: [...bySource.values()], problems, missing };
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

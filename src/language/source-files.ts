/** Lists and reads the Markdown files of a project. */

import { join } from "node:path";
import { type DefinitionSource, OWN_SOURCE } from "./catalogue.ts";
import type { FileLocation } from "./definitions/parse.ts";
import { type MarkdownDocument, readDocument } from "./files/document.ts";
import { listMarkdown } from "./files/folder.ts";
import { realPath, shownPath } from "./files/paths.ts";
import { readBytes } from "./files/text.ts";
import { ParseError, type Problem } from "./problem.ts";

export interface SourceFiles {
  locations: FileLocation[];
  problems: Problem[];
  /** Names of sources that could not be read in full. A file that seems gone from one may still be there. */
  unreadable: string[];
  /** The default folder's name, when it does not exist. That is no problem, but it is not an empty folder either. */
  missing: string[];
}

/** `setting` is the one that lists the folders, for the message about a missing one. */
export function listSources(sources: DefinitionSource[], setting = "ACTIVITY_DEFINITION_DIRS"): SourceFiles {
  const found: SourceFiles = { locations: [], problems: [], unreadable: [], missing: [] };
  // A source inside another keeps its own files.
  const roots = sources.map(({ path }) => realPath(path));
  for (const source of sources) {
    const folder = shownPath(source.path);
    const { state, files, problems } = listMarkdown(folder, roots);
    found.problems = found.problems.concat(problems);
    for (const file of files) found.locations.push({ source, file, path: join(folder, file) });
    if (state === "missing" && source.name === OWN_SOURCE) found.missing.push(source.name);
    else if (state !== "read") found.unreadable.push(source.name);
    if (state === "missing" && source.name !== OWN_SOURCE) {
      const message = `this folder does not exist; create it, or take it out of ${setting}`;
      found.problems.push({ file: folder, line: 1, severity: "error", message });
    }
  }
  return found;
}

/** Without `bytes` it reads the file. One that cannot be read gives an empty document with that problem. */
export function readSourceFile(file: string, bytes: Uint8Array | undefined, kinds: string[]): MarkdownDocument {
  try {
    return readDocument(file, bytes ?? readBytes(file), kinds);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    return { frontmatter: null, fences: [], prose: "", problems: [error.toProblem()] };
  }
}

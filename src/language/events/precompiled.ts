/**
 * Parsing the built-in files would take most of the time that `check` has. The build therefore keeps their results
 * beside the code, by content: a file that was edited or added since is simply not found here, and is parsed.
 */
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../package-root.ts";
import { listMarkdown } from "../files/folder.ts";
import { type EventTypeFile, readEventTypeFile } from "./event-type-file.ts";

export const BUILT_IN_FOLDER = packagePath("event-types");
const RESULTS = new URL("./event-types.json", import.meta.url);

let results: Record<string, EventTypeFile> | undefined;

function keyOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}

export function precompiled(bytes: Uint8Array): EventTypeFile | undefined {
  results ??= existsSync(RESULTS) ? JSON.parse(readFileSync(RESULTS, "utf8")) : {};
  return results?.[keyOf(bytes)];
}

/** Called by the build, from `dist`. A file with a problem is left out, so that the problem is found again. */
export function precompileEventTypes(): void {
  const entries = listMarkdown(BUILT_IN_FOLDER).files.flatMap((name) => {
    const bytes = readFileSync(join(BUILT_IN_FOLDER, name));
    const read = readEventTypeFile(name, bytes);
    return read.problems.length === 0 ? [[keyOf(bytes), read]] : [];
  });
  writeFileSync(RESULTS, JSON.stringify(Object.fromEntries(entries)));
}

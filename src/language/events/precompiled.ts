/**
 * Parsing the built-in event types would double the CPU time of `check`, so the build stores the result beside the
 * code, with a hash of the files. When one was edited or added since, they are parsed as usual.
 */

import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../common/package-root.ts";
import { listMarkdown } from "../files/folder.ts";
import { readBytes } from "../files/text.ts";
import { unsavedIn } from "../files/unsaved.ts";
import { type EventTypeFiles, readEventTypeFiles } from "./event-type-files.ts";

export const BUILT_IN_FOLDER = packagePath("event-types");
const STORED = new URL("./event-types.json", import.meta.url);

let known: { hash: string; result: EventTypeFiles } | undefined;

export function readBuiltInFiles(): EventTypeFiles {
  // Only in a checkout does anybody edit these.
  const edited = unsavedIn(BUILT_IN_FOLDER);
  const files = listMarkdown(BUILT_IN_FOLDER).files.map((name) => {
    const path = join(BUILT_IN_FOLDER, name);
    return { file: `event-types/${name}`, bytes: edited.includes(name) ? readBytes(path) : readFileSync(path) };
  });
  const hash = files
    .reduce((sum, { file, bytes }) => sum.update(file).update(bytes), createHash("sha256"))
    .digest("hex");
  if (!known && existsSync(STORED)) known = JSON.parse(readFileSync(STORED, "utf8"));
  if (known?.hash !== hash) known = { hash, result: readEventTypeFiles(files) };
  return known.result;
}

/** Called by the build, from `dist`. */
export function precompileEventTypes(): void {
  readBuiltInFiles();
  writeFileSync(STORED, JSON.stringify(known));
}

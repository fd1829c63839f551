import { readFileSync, statSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { messageOf } from "../../common/errors.ts";
import { ParseError } from "../problem.ts";
import { unsavedBytes } from "./unsaved.ts";

export const MAX_FILE_BYTES = 1024 * 1024;
export const TOO_LARGE = "the file is larger than 1 MiB; split it into several";

/** The bytes of a file that people write. Throws a ParseError. */
export function readBytes(file: string): Uint8Array {
  const unsaved = unsavedBytes(file);
  if (unsaved) return unsaved;
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) throw new ParseError(file, 1, "there is no such file");
    // Reading a pipe or a device might never end.
    if (!stats.isFile()) throw new ParseError(file, 1, "this is not a regular file");
    if (stats.size > MAX_FILE_BYTES) throw new ParseError(file, 1, TOO_LARGE);
    return readFileSync(file);
  } catch (error) {
    throw error instanceof ParseError ? error : new ParseError(file, 1, `cannot read the file: ${messageOf(error)}`);
  }
}

/** UTF-8, or UTF-16 with a byte order mark, as lines. */
export function splitLines(bytes: Uint8Array): string[] {
  return legacyHookDecode(bytes).split(/\r\n?|\n/);
}

/** The lines of a file. Throws a ParseError when it is too large, or is not text that can be read without guessing. */
export function readLines(file: string, bytes: Uint8Array): string[] {
  if (bytes.length > MAX_FILE_BYTES) throw new ParseError(file, 1, TOO_LARGE);
  const lines = splitLines(bytes);
  for (const [index, line] of lines.entries()) {
    if (line.includes("\0")) {
      throw new ParseError(file, index + 1, "this line holds a NUL character; save the file as UTF-8 text");
    }
    if (line.includes("\ufffd")) {
      throw new ParseError(file, index + 1, "a character in this line is not valid UTF-8; save the file as UTF-8");
    }
  }
  return lines;
}

const BOOLEANS = new Map(Object.entries({ true: true, yes: true, on: true, false: false, no: false, off: false }));

/** What a typed word means, if it says yes or no. */
export function readBoolean(text: string): boolean | undefined {
  return BOOLEANS.get(text.trim().toLowerCase());
}

/** A batch: JSON Lines, with the params of one run on each line. */

import { messageOf, UserError } from "../../common/errors.ts";
import { isJsonObject, type Json, type JsonObject, readJson } from "../../common/json.ts";
import { show } from "../events/values.ts";
import { splitLines } from "../files/text.ts";
import { whyTooLarge } from "./params.ts";

export const MAX_BATCH_BYTES = 16 * 1024 * 1024;
const MAX_RUNS = 10_000;

export type BatchLine = { line: number } & ({ params: JsonObject } | { problem: string });

/** Blank lines and comments are left out, and still count for the numbers of the others. */
export function readBatch(name: string, bytes: Uint8Array): BatchLine[] {
  if (bytes.length > MAX_BATCH_BYTES) throw new UserError(`${name} is larger than 16 MiB. Split it.`, "invalid");
  const lines: { line: number; text: string }[] = [];
  for (const [index, text] of splitLines(bytes).entries()) {
    if (!/^\s*(?:$|#|\/\/)/.test(text) && lines.push({ line: index + 1, text: text.trim() }) > MAX_RUNS) break;
  }
  if (/^(?:\[|\{$)/.test(lines[0]?.text ?? "")) {
    const cure = "Put one object on each line: `jq -c '.[]'` does that for a list, and `jq -c .` for indented objects.";
    throw new UserError(`${name} is JSON, and not JSON Lines. ${cure}`, "invalid");
  }
  if (lines.length === 0 || lines.length > MAX_RUNS) {
    const found = lines.length === 0 ? "no" : "too many";
    throw new UserError(`${name} has ${found} lines of params. A batch takes 1 to ${MAX_RUNS}.`, "invalid");
  }
  return lines.map(({ line, text }) => ({ line, ...readLine(text) }));
}

function readLine(text: string): { params: JsonObject } | { problem: string } {
  if (/[\0\ufffd]/.test(text)) return { problem: "a character is not valid UTF-8; save the file as UTF-8" };
  let value: Json;
  try {
    // Lines that were cut out of a list still end in a comma.
    value = readJson(text.replace(/,$/, ""));
  } catch (error) {
    return { problem: `this is not JSON: ${messageOf(error)}` };
  }
  if (!isJsonObject(value)) return { problem: `a line must be an object of params, not ${show(value)}` };
  const problem = whyTooLarge(value);
  return problem ? { problem } : { params: value };
}

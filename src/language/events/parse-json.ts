/** Reads the JSON that a sender has posted. */
import { messageOf } from "../../common/errors.ts";
import { type Json, readJson } from "../../common/json.ts";
import type { Refusal } from "../event.ts";
import { cleanText } from "./values.ts";

const decoder = new TextDecoder();

/** A list or an object takes many times its two bytes in memory. The largest push has about 15,000. */
const MAX_BRACKETS = 2_000_000;

function countOf(character: string, bytes: Uint8Array): number {
  const byte = character.charCodeAt(0);
  let count = 0;
  for (let at = bytes.indexOf(byte); at >= 0 && count <= MAX_BRACKETS; at = bytes.indexOf(byte, at + 1)) count++;
  return count;
}

export function parseJson(bytes: Uint8Array): { value: Json } | Refusal {
  if (bytes.length > MAX_BRACKETS && countOf("[", bytes) + countOf("{", bytes) > MAX_BRACKETS) {
    return { status: 413, reason: "The body has more than 2 million opening brackets and braces." };
  }
  try {
    return { value: readJson(decoder.decode(bytes)) };
  } catch (error) {
    return { status: 400, reason: cleanText(`The body is not JSON: ${messageOf(error)}`) };
  }
}

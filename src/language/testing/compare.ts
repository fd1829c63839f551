import { isJsonObject, isLargeInt, type Json } from "../../common/json.ts";
import { own } from "../expressions/types.ts";
import { BREAK } from "../templates/inert.ts";

export interface Difference {
  /** Such as `tasks[0].title`. */
  path: string;
  expected: Json;
  /** Null also when there is nothing at that path. */
  actual: Json;
}

/** Objects match in the keys that are expected, and lists in length and order. */
export function differences(expected: Json, actual: Json, path = ""): Difference[] {
  if (Array.isArray(expected) && Array.isArray(actual) && expected.length === actual.length) {
    return expected.flatMap((item, index) => differences(item, actual[index] ?? null, `${path}[${index}]`));
  }
  if (isJsonObject(expected) && isJsonObject(actual)) {
    return Object.entries(expected).flatMap(([key, part]) =>
      differences(part, own(actual, key) ?? null, path ? `${path}.${key}` : key),
    );
  }
  return isSame(expected, actual) ? [] : [{ path, expected, actual }];
}

function isSame(expected: Json, actual: Json): boolean {
  if (isLargeInt(expected)) return expected.$int === (isLargeInt(actual) ? actual.$int : actual);
  return typeof expected === "string" && typeof actual === "string" ? readsAs(expected, actual) : expected === actual;
}

/** What nobody can see does not count: white space at the end, and the mark that makes copied text inert. */
function readsAs(expected: string, actual: string): boolean {
  return [actual, actual.replaceAll(BREAK, "")].some((text) => text.trimEnd() === expected.trimEnd());
}

import { stringify } from "yaml";
import { isLargeInt } from "../common/json.ts";

/** A value as people are shown it: no line is folded, no part is an alias, and a large number has its digits. */
export function writeYaml(value: unknown): string {
  const exact = (_key: unknown, part: unknown): unknown => (isLargeInt(part) ? BigInt(part.$int) : part);
  return stringify(value, exact, { lineWidth: 0, aliasDuplicateObjects: false }).trimEnd();
}

import { distinctBy } from "./group-by.ts";

/** Labels or user names, without the empty ones and those that repeat another in any letter case. */
export function distinctNames(names: string[]): string[] {
  const filled = names.map((name) => name.trim()).filter(Boolean);
  return distinctBy(filled, (name) => name.toLowerCase());
}

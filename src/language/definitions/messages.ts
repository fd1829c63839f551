import { suggestion } from "../../common/nearest.ts";

const MAX_LISTED = 40;

/** `unknown action "x"`, with the likeliest name or else the choices. */
export function unknownName(what: string, name: string, candidates: Iterable<string>): string {
  const names = [...new Set(candidates)].sort();
  // People leave out the first part, as in `issue.opened`.
  const whole = names.find((candidate) => candidate.endsWith(`.${name}`));
  const cure = whole ? `; did you mean "${whole}"?` : suggestion(name, names);
  if (cure) return `unknown ${what} "${name}"${cure}`;
  if (names.length === 0) return `unknown ${what} "${name}"; there are none`;
  // The names of the same family are the likeliest to help.
  const family = names.filter((candidate) => candidate.split(".")[0] === name.split(".")[0]);
  const listed = family.length > 0 ? family : names;
  const more = listed.length < names.length || listed.length > MAX_LISTED ? " and others" : "";
  return `unknown ${what} "${name}"; there are ${listed.slice(0, MAX_LISTED).join(", ")}${more}`;
}

/**
 * Checks a value that a person typed against a zod schema. Where the value has one clear meaning it is
 * mended and tried again, so that schemas stay plain:
 *
 * - a number or boolean where text is wanted is the text as typed (`1.10`, `007`), and the other way round;
 * - one value where a list is wanted is a list of one;
 * - a choice may be in any letter case;
 * - a key with nothing after it counts as left out.
 *
 * A value that fits no option of a `z.union` is judged by the last.
 */

import type { z } from "zod";
import { distinctBy } from "../../common/group-by.ts";
import { isJsonObject, isLargeInt } from "../../common/json.ts";
import { nearest, suggestion } from "../../common/nearest.ts";
import { show as showJson } from "../events/values.ts";
import { readBoolean } from "./text.ts";

export type Path = readonly (string | number)[];

interface Source {
  /** What messages call the whole value. */
  name: string | undefined;
  typedText(path: Path): string | undefined;
  report(path: Path, message: string): void;
}

type Issue = z.core.$ZodIssue;

const MAX_ROUNDS = 12;
const KINDS: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
};

/** Without success, `mended` is the value as far as it could be put right, and `wrong` are the places that could not. */
export function conform<T>(
  schema: z.ZodType<T>,
  value: unknown,
  source: Source,
): { success: true; data: T } | { success: false; mended: unknown; wrong: Path[] } {
  const root = { value };
  for (let round = 1; ; round++) {
    const result = schema.safeParse(root.value, { error: keepOwnWords });
    if (result.success) return result;

    // Mending works on a copy, in which aliases no longer share their values.
    if (round === 1 && value !== undefined) root.value = JSON.parse(JSON.stringify(value));
    const issues = distinctBy(result.error.issues.flatMap(withoutUnions), keyOf);
    const unmended = issues.filter((issue) => !mend(issue, root, source));
    if (unmended.length === issues.length || round === MAX_ROUNDS) {
      for (const issue of issues) {
        source.report(issue.path as Path, describe(issue, slotOf(root, issue).found, source.name));
      }
      return { success: false, mended: root.value, wrong: issues.map(({ path }) => path as Path) };
    }
  }
}

/** A value of the wrong type is also none of its choices. Such issues share a key, to be mended or reported once. */
function keyOf(issue: Issue): unknown {
  return /^invalid_(type|value)$/.test(issue.code) ? JSON.stringify(issue.path) : issue;
}

function withoutUnions(issue: Issue): Issue[] {
  const last = issue.code === "invalid_union" ? issue.errors.at(-1) : undefined;
  return last?.flatMap((inner) => withoutUnions({ ...inner, path: [...issue.path, ...inner.path] })) ?? [issue];
}

/**
 * Zod calls this when the schema has no message of its own. An empty message leaves the wording to `describe`. For an
 * unknown key, the message lists the accepted keys, which `mend` reads.
 */
function keepOwnWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") {
    return ((issue.accepted as string[] | undefined) ?? Object.keys((issue.inst as z.ZodObject).shape)).join(", ");
  }
  return /^(invalid_(type|value|union)|too_(small|big))$/.test(issue.code) ? "" : undefined;
}

/** Where the value that an issue is about stands. */
function slotOf(root: object, issue: Issue): { parent: Record<string, unknown>; key: string; found: unknown } {
  const keys = ["value", ...issue.path.map(String)];
  const key = keys.pop() as string;
  const parent = keys.reduce((part, name) => Object(part[name]), Object(root));
  return { parent, key, found: Object.hasOwn(parent, key) ? parent[key] : undefined };
}

function choicesOf(issue: Issue): string[] | null {
  if (issue.code === "invalid_value") return issue.values.map(String);
  return issue.code === "invalid_union" && "options" in issue ? (issue.options?.map(String) ?? null) : null;
}

/** True when it changed the value. */
function mend(issue: Issue, root: object, source: Source): boolean {
  const { parent, key, found } = slotOf(root, issue);
  if (issue.code === "unrecognized_keys" && isJsonObject(found)) {
    const accepted = issue.message.split(", ").filter(Boolean);
    for (const name of issue.keys) {
      const meant = nearest(name, accepted);
      const hint = meant ? `did you mean "${meant}"?` : `the keys here are ${issue.message || "none"}`;
      source.report([...(issue.path as Path), name], `unknown key "${name}"; ${hint}`);
      // Going on with the likely key finds the problems behind this one.
      if (meant && !(meant in found)) found[meant] = found[name] ?? null;
      delete found[name];
    }
    return true;
  }
  const mended = reread(issue, found, source);
  if (mended !== undefined) {
    parent[key] = mended;
    return true;
  }
  const leftEmpty = found === null && issue.code !== "custom" && typeof issue.path.at(-1) === "string";
  return leftEmpty && delete parent[key];
}

function reread(issue: Issue, found: unknown, source: Source): unknown {
  if (found === undefined) return undefined;
  const text = typeof found === "string" ? found.trim().toLowerCase() : null;
  const choices = choicesOf(issue);
  if (choices) {
    const spelled = (text ?? source.typedText(issue.path as Path))?.replace(/[-_ ]/g, "");
    return choices.find((choice) => choice !== found && choice.toLowerCase().replace(/[-_ ]/g, "") === spelled);
  }
  if (issue.code !== "invalid_type" || found === null) return undefined;
  const { expected } = issue;
  if (expected === "array") return [found];
  if (expected === "boolean") return readBoolean(text ?? "");
  if (isLargeInt(found)) return expected === "string" ? found.$int : expected === "number" ? +found.$int : undefined;
  if (expected === "string" && typeof found !== "object") return source.typedText(issue.path as Path) ?? String(found);
  const isNumber = (expected === "int" || expected === "number") && /^-?\d{1,15}(\.\d{1,2})?$/.test(text ?? "");
  return isNumber ? Number(text) : undefined;
}

function describe(issue: Issue, found: unknown, whole: string | undefined): string {
  const key = issue.path.findLast((part) => typeof part === "string") ?? whole;
  const inList = typeof issue.path.at(-1) === "number";
  const name = key === undefined ? "this" : `${inList ? "an item of " : ""}"${String(key)}"`;
  const choices = choicesOf(issue);
  if (found === undefined && issue.code !== "custom") {
    return `${name} is required${choices ? `; it is one of ${choices.join(", ")}` : ""}`;
  }
  if (issue.message) return key === undefined ? issue.message : `${String(key)}: ${issue.message}`;
  if (choices) {
    const cure =
      suggestion(String(found), choices) || `; it is ${choices[1] ? "one of" : "always"} ${choices.join(", ")}`;
    return `${name} cannot be ${show(found)}${cure}`;
  }
  if (issue.code === "invalid_type") {
    const cure = issue.expected === "string" && found !== null ? "; if it is meant as text, put it in quotes" : "";
    return `${name} must be ${KINDS[issue.expected] ?? issue.expected}, not ${show(found)}${cure}`;
  }
  if (issue.code === "too_small" || issue.code === "too_big") {
    const unit = { string: " characters", array: " items" }[issue.origin as string] ?? "";
    if (issue.code === "too_big")
      return `${name} must be ${issue.inclusive ? "at most" : "under"} ${issue.maximum}${unit}`;
    if (unit && issue.minimum === 1) return `${name} cannot be empty`;
    return `${name} must be ${issue.inclusive ? "at least" : "over"} ${issue.minimum}${unit}`;
  }
  return `${name} cannot be ${show(found)}`;
}

/** In YAML, an object is called a mapping. */
function show(value: unknown): string {
  return isJsonObject(value) ? "a mapping" : showJson(value);
}

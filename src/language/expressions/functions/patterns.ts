/** Regular expressions and globs. Both run on RE2, which never backtracks. */
import type { RE2JS } from "re2js";
import { messageOf } from "../../../common/errors.ts";
import { memoize } from "../../../common/memoize.ts";
import { lazy } from "../../lazy.ts";
import { CHARACTERS_PER_UNIT } from "../budget.ts";
import { ExpressionError } from "../error.ts";
import { currentScope, type FunctionTable, spend } from "./current.ts";

const re2 = lazy<typeof import("re2js")>("re2js");

const MAX_PATTERN_LENGTH = 4000;
const MAX_PROGRAM_SIZE = 10_000;

/** The work of one instruction at one character. Of a glob's instructions, few are ever active together. */
const STEP_WORK = { regex: 1 / 4, glob: 1 / 16, rereading: 1 / 16 };

export function checkLength(pattern: string): void {
  if (pattern.length <= MAX_PATTERN_LENGTH) return;
  throw new ExpressionError(`a pattern may have at most ${MAX_PATTERN_LENGTH} characters`);
}

export const compileRegex = memoize(500, (pattern: string): RE2JS => {
  checkLength(pattern);
  let regex: RE2JS;
  try {
    regex = re2().RE2JS.compile(pattern);
  } catch (error) {
    const hint = /\(\?<?[=!]|\\[1-9]/.test(pattern) ? ". RE2 has no look-around or back-references" : "";
    throw new ExpressionError(`${messageOf(error).replace("error parsing regexp", "bad regular expression")}${hint}`);
  }
  if (regex.programSize() > MAX_PROGRAM_SIZE) throw new ExpressionError("the pattern is too big: repeat less with {n}");
  return regex;
});

const GLOB_PART = /(?<=^|[/{,])\*\*\/|\*+|\[[!^]?[^\][]+\]|\\?./gsu;
const WILDCARDS: Record<string, string> = { "**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]" };

export const globToRegex = memoize(500, (glob: string): string => {
  checkLength(glob);
  let openBraces = 0;
  const pattern = glob.replace(GLOB_PART, (part) => {
    const wildcard = WILDCARDS[part] ?? (part.startsWith("**") ? ".*" : undefined);
    if (wildcard) return wildcard;
    if (part === "[") throw new ExpressionError("the glob has a [ without a ]. Write \\[ for the character itself");
    if (part.startsWith("[")) return part.replace(/^\[!/, "[^").replaceAll("\\", "\\\\");
    if (part === "," && openBraces > 0) return "|";
    if (part === "{" || (part === "}" && openBraces > 0)) {
      openBraces += part === "{" ? 1 : -1;
      return part === "{" ? "(?:" : ")";
    }
    return part.replace(/^\\(?=.)/s, "").replace(/[$()*+.?[\\\]^{|}]/, "\\$&");
  });
  if (openBraces > 0) throw new ExpressionError("the glob has a { without a }. Write \\{ for the character itself");
  return `(?s)^${pattern}$`;
});

/** Unicode classes, ranges that end past ASCII, and counted repeats that are long or can nest. */
const SLOW_TO_COMPILE = /\\p|-\\x|-\\?[^ -~]|\d\d,?\}|(\)|\\E)\{\d/i;

export function compileWork(pattern: string): number {
  return 1000 + pattern.length * (SLOW_TO_COMPILE.test(pattern) ? 2000 : 100);
}

/** Every one of its instructions at every character of the text. */
export function searchWork(regex: RE2JS, text: string, stepWork = STEP_WORK.regex): number {
  return 10 + (text.length + 1) * regex.programSize() * stepWork;
}

/** Pays for compiling the pattern, and for one search. */
function prepare(pattern: string, text: string, stepWork?: number): RE2JS {
  currentScope().budget.spendOnce(pattern, compileWork(pattern));
  const regex = compileRegex(pattern);
  spend(searchWork(regex, text, stepWork));
  return regex;
}

function matches(text: string, pattern: string): boolean {
  return prepare(pattern, text).test(text);
}

/** As in the policy: one of the globs takes the text in, and none that starts with `!` leaves it out. */
function matchesGlobs(text: string, globs: string[]): boolean {
  if (globs.some((glob) => typeof glob !== "string")) throw new ExpressionError("glob() takes a list of texts");
  const fits = (glob: string): boolean => prepare(globToRegex(glob), text, STEP_WORK.glob).test(text);
  const isTakenIn = globs.some((glob) => !glob.startsWith("!") && fits(glob));
  return isTakenIn && !globs.some((glob) => glob.startsWith("!") && fits(glob.slice(1)));
}

function* search(text: string, pattern: string): Generator<ReturnType<RE2JS["matcher"]>> {
  const regex = prepare(pattern, text);
  const matcher = regex.matcher(text);
  // With an open repeat before its end, as in `a*b|a`, each search can read all the rest of the text in vain.
  const mayReread = /([*+]|,\})\??\)*[^)?]/s.test(pattern);
  while (matcher.find()) {
    const reread = Math.min(text.length - matcher.end(), mayReread ? text.length : regex.programSize());
    spend(40 + reread * regex.programSize() * STEP_WORK.rereading);
    yield matcher;
  }
}

function captured(match: ReturnType<RE2JS["matcher"]>): string {
  return match.group(Math.min(match.groupCount(), 1)) ?? "";
}

function replaceRegex(text: string, pattern: string, replacement: string): string {
  let result = "";
  let copied = 0;
  for (const match of search(text, pattern)) {
    spend(replacement.length);
    const filled = replacement.replace(/\$([\d$])/g, (_, group: string) => {
      const part = group === "$" ? group : (match.group(Number(group)) ?? "");
      spend(part.length / CHARACTERS_PER_UNIT);
      return part;
    });
    result += text.slice(copied, match.start()) + filled;
    copied = match.end();
  }
  return result + text.slice(copied);
}

export const PATTERN_FUNCTIONS: FunctionTable = {
  "string.matches(string): bool": matches,
  "matches(string, string): bool": matches,
  "string.glob(string): bool": (text: string, glob: string) => matchesGlobs(text, [glob]),
  "string.glob(list<string>): bool": matchesGlobs,
  "string.extract(string): string": (text: string, pattern: string) => {
    const [first] = search(text, pattern);
    return first ? captured(first) : "";
  },
  "string.extractAll(string): list<string>": (text: string, pattern: string) =>
    Array.from(search(text, pattern), captured),
  "string.replaceRegex(string, string): string": replaceRegex,
};

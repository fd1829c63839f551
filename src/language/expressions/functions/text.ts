import { readJson } from "../../../common/json.ts";
import { KINDS } from "../../../trackers/registry.ts";
import { lazy } from "../../lazy.ts";
import { CHARACTERS_PER_UNIT } from "../budget.ts";
import { ExpressionError, shorten } from "../error.ts";
import { DYN } from "../types.ts";
import { fromJson, textOf, toJson } from "../values.ts";
import { currentScope, type FunctionTable, spend } from "./current.ts";

/** Pays for the worst case of a search, in which most of the needle is compared at every place. */
function searched(text: string, needle: string): string {
  spend((text.length * needle.length) / 256);
  return text;
}

function split(text: string, separator: string, limit = -1n): string[] {
  // The parts are paid for before they are made: they weigh far more than the text.
  spend(text.length / (separator === "" ? 1 : 4));
  const parts = separator === "" ? [...text] : searched(text, separator).split(separator);
  const most = Number(limit);
  if (most < 0 || parts.length <= most) return parts;
  return most === 0 ? [] : [...parts.slice(0, most - 1), parts.slice(most - 1).join(separator)];
}

function asText(value: unknown): string {
  return textOf(toJson(value));
}

function join(list: unknown[], separator = ""): string {
  spend((list.length * separator.length) / CHARACTERS_PER_UNIT);
  return list.map(asText).join(separator);
}

/** For functions that take a step for each character, where a search skips ahead. */
function stepped(text: string): string {
  spend(text.length / 2);
  return text;
}

/** Positions count characters, as `size` does. JavaScript counts an emoji as two, and would cut it in half. */
function charactersOf(text: string): string | string[] {
  return /[\ud800-\udbff]/.test(text) ? [...stepped(text)] : text;
}

function part(characters: string | string[], from: number, to: number): string {
  const slice = characters.slice(from, Math.max(0, to));
  return typeof slice === "string" ? slice : slice.join("");
}

const offsetAt = (text: string, position: bigint): number => part(charactersOf(text), 0, Number(position)).length;
const positionAt = (text: string, offset: number): bigint =>
  BigInt(offset < 0 ? -1 : charactersOf(text.slice(0, offset)).length);

const indexOf = (text: string, needle: string, from?: bigint): bigint =>
  positionAt(text, searched(text, needle).indexOf(needle, from ? offsetAt(text, from) : 0));
const lastIndexOf = (text: string, needle: string, from?: bigint): bigint =>
  positionAt(
    text,
    searched(stepped(text), needle).lastIndexOf(needle, from === undefined ? text.length : offsetAt(text, from)),
  );

function substring(text: string, from: bigint, to?: bigint): string {
  const characters = charactersOf(text);
  const end = Number(to ?? characters.length);
  if (from >= 0n && from <= end && end <= characters.length) return part(characters, Number(from), end);
  const range = `${from} to ${end} is not within a text of ${characters.length} characters`;
  throw new ExpressionError(`substring: ${range}. To shorten a text of any length, use truncate`);
}

function mention(names: unknown[]): string {
  return names
    .map((name) => asText(name).replace(/^@/, ""))
    .filter((name) => name !== "")
    .map((name) => {
      if (/^\w[\w.-]*(\/\w[\w.-]*)?$/.test(name)) return `@${name}`;
      throw new ExpressionError(`mention() takes names of users or teams, not "${shorten(name, 40)}"`);
    })
    .join(" ");
}

/** What is in the address of a pull request on a forge where `#7` is always the issue. */
const PULLS_APART = KINDS.flatMap(({ forge }) => (forge?.numbersPullsApart && forge.pages?.pulls) || []);

/** `url` is the address of what the number was read from. */
export function ref(repo: string, number: bigint, url?: unknown): string {
  if (!/^\w[\w.-]{0,255}(\/[\w.-]{1,256}){1,20}$/.test(repo)) {
    throw new ExpressionError(`ref() takes a repository such as acme/app, not "${shorten(repo, 40)}"`);
  }
  if (number < 1n) throw new ExpressionError(`ref() takes an issue's number, not ${number}`);
  const isApart = typeof url === "string" && PULLS_APART.some((part) => url.includes(`${part}${number}`));
  const reference = `${repo}${isApart ? "!" : "#"}${number}`;
  currentScope().references.add(reference);
  return reference;
}

const MAX_JSON_LENGTH = 2_000_000;

export function parseJson(text: string): unknown {
  if (text.length > MAX_JSON_LENGTH) {
    throw new ExpressionError(`fromJson() takes at most ${MAX_JSON_LENGTH} characters, not ${text.length}`);
  }
  // A failure is paid for too.
  spend(100 + text.length);
  try {
    return fromJson(readJson(text.trim()), DYN);
  } catch (error) {
    throw error instanceof SyntaxError ? new ExpressionError(`fromJson() got no JSON: ${error.message}`) : error;
  }
}

/** Slugs are parts of stored keys, so that of an ASCII text must never change. */
function slug(text: string): string {
  // One name has one slug, whether its accents are composed and its emoji are marked as colourful or not.
  const plain = stepped(text)
    .normalize()
    .toLowerCase()
    .replace(/\p{Variation_Selector}/gu, "");
  return plain.replace(/[^\p{L}\p{M}\p{N}\p{So}]+/gu, "-");
}

type Version = import("semver").SemVer;
const semverParse = lazy<typeof import("semver").parse>("semver/functions/parse");

/** Reads tags as people write them: `v1.2.3`, `app-v1.2.3-rc.1`, `1.2`. */
function findVersion(tag: string): Version | null {
  spend(100);
  const [, major, minor, patch = "0", rest = ""] =
    /^(?:.*?[-/@_])??v?(\d+)\.(\d+)(?:\.(\d+))?([-+].*)?$/i.exec(tag.length > 256 ? "" : tag.trim()) ?? [];
  return semverParse()(`${major}.${minor}.${patch}${rest}`, { loose: true });
}

function readVersion(tag: string): Version {
  const version = findVersion(tag);
  if (version) return version;
  throw new ExpressionError(`"${shorten(tag, 40)}" is not a version such as v1.2.3. Ask isSemver(…) first`);
}

export const SEMVER_FIELDS = { major: "int", minor: "int", patch: "int", prerelease: "string", build: "string" };

function semver(tag: string): unknown {
  const { major, minor, patch, prerelease, build } = readVersion(tag);
  return fromJson({ major, minor, patch, prerelease: prerelease.join("."), build: build.join(".") }, DYN);
}

export const TEXT_FUNCTIONS: FunctionTable = {
  "string.contains(string): bool": (text: string, needle: string) => searched(text, needle).includes(needle),
  "string.indexOf(string): int": indexOf,
  "string.indexOf(string, int): int": indexOf,
  "string.lastIndexOf(string): int": lastIndexOf,
  "string.lastIndexOf(string, int): int": lastIndexOf,
  "string.substring(int): string": substring,
  "string.substring(int, int): string": substring,
  "string.split(string): list<string>": split,
  "string.split(string, int): list<string>": split,
  "list.join(): string": join,
  "list.join(string): string": join,
  "string.lower(): string": (text: string) => text.toLowerCase(),
  "string.upper(): string": (text: string) => text.toUpperCase(),
  "string.equalsIgnoreCase(string): bool": (a: string, b: string) => a.toLowerCase() === b.toLowerCase(),
  "string.containsIgnoreCase(string): bool": (text: string, needle: string) =>
    searched(text, needle).toLowerCase().includes(needle.toLowerCase()),
  "string.replace(string, string): string": (text: string, old: string, by: string) => join(split(text, old), by),
  "string.trimPrefix(string): string": (text: string, prefix: string) =>
    text.startsWith(prefix) ? text.slice(prefix.length) : text,
  "string.trimSuffix(string): string": (text: string, suffix: string) =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  "string.truncate(int): string": (text: string, length: bigint) => (length > 0n ? shorten(text, Number(length)) : ""),
  "string.firstLine(): string": (text: string) => text.split(/[\r\n]/, 1).join(""),
  "string.lines(): list<string>": (text: string) => (text ? stepped(text).split(/\r\n?|\n/) : []),
  "string.slug(): string": slug,
  "string.urlEncode(): string": (text: string) => encodeURIComponent(stepped(text)),
  "mention(string): string": (name: string) => mention([name]),
  "mention(list<string>): string": mention,
  "ref(string, int): string": ref,
  "fromJson(string): dyn": parseJson,
  "semver(string): Semver": semver,
  "isSemver(string): bool": (tag: string) => findVersion(tag) !== null,
  "compareSemver(string, string): int": (a: string, b: string) => BigInt(readVersion(a).compare(readVersion(b))),
  "string(timestamp): string": asText,
  "string(duration): string": asText,
  "string(null): string": asText,
};

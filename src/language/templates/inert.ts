/**
 * Keeps copied text from notifying people, referring to issues, hiding the author's text or forging the ledger's
 * marker. It does so with a zero-width space, which readers do not see and which survives being quoted in an e-mail.
 */
import { type MarkdownPlacement, placementsOf } from "./placements.ts";

/** A part of a text, and whether the definition's author wrote it or it came from a value. */
export interface Piece {
  text: string;
  authored: boolean;
}

export const BREAK = "\u200b";

/** A character in every spelling that HTML has for it. */
export function spelled(character: string, entity?: string): string {
  const codes = [...new Set([character.toLowerCase(), character.toUpperCase()])].map((form) => form.charCodeAt(0));
  const numeric = codes.map((code) => `&#0*${code}(?:;|(?!\\d))|&#x0*${code.toString(16)}(?:;|(?![\\da-f]))`);
  return `(?:${[character, ...numeric, ...(entity ? [`&${entity};`] : [])].join("|")})`;
}

const NUMBER = String.raw`\d+(?![\da-z])|&#`;
/** The `#` of `&#12;` is part of an entity, unless a backslash undoes that. */
const NO_ENTITY = String.raw`(?!(?<=(?<!\\)&)#\d{1,7};)`;
const MENTION = new RegExp(String.raw`${spelled("@", "commat")}(?=[\w&\\<-])`, "gi");
const REFERENCE = new RegExp(
  [
    `${NO_ENTITY}${spelled("#", "num")}(?=${NUMBER}|<)`,
    `${spelled("!", "excl")}(?=${NUMBER})`,
    String.raw`${spelled("g")}${spelled("h")}\\?${spelled("-")}(?=${NUMBER}|<)`,
  ].join("|"),
  "gi",
);
/** HTML that swallows what follows it until it is closed. */
const HIDING =
  /<(?:!--|[?]|![[a-z]|(?:script|style|textarea|title|xmp|iframe|object|no(?:embed|frames|script)|plaintext)\b)/gi;
/** A word by which a forge closes or reopens the issue that follows, when the pull request with that text is merged. */
const CLOSING_WORD =
  /\b(?:(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|(?:reopen|implement)(?:s|ed|ing)?)(?=[\s:*_]{1,20}(?:issues? {1,20})?(?:[\w./-]{0,300}[#!]|gh-|https?:\S{1,300}\/issues\/)\d)/gi;
const MARKER = /<!-- (?=activity-core:)/g;
const BARE_URL = /(?<=^|[\s(<*"'])(?:https?:\/\/|www\.)[a-z\d][a-z\d.-]*(?::\d+)?[/?#][\w.~:/?#@!$&+,;=%-]*/gi;

/** Trackers cut long texts at about these lengths, which can leave a code span or a link unclosed. */
const UNCUT_LENGTH = { title: 250, body: 60_000 };
const MAX_ROUNDS = 4;

/** Something copied that would act, unless it stands in one of the places where it is harmless. */
interface Suspect {
  end: number;
  breakAt: number;
  harmlessIn: MarkdownPlacement[];
}

/** An `@` inside a word, as in `dev@example.com` or `lodash@4`, unless a link or an entity ends just before it. */
function isInsideWord(text: string, at: number): boolean {
  const word = /[@&#!]?[\p{L}\p{N}_.:/+-]*$/u.exec(text.slice(Math.max(0, at - 80), at))?.[0] ?? "";
  if (/^[@&#!]/.test(word)) return false;
  if (/^@[a-z\d-]+\.[a-z]/i.test(text.slice(at, at + 80))) return /[\p{L}\p{N}]$/u.test(word);
  return /[a-z\d]$/i.test(word) && !/(?:www\.|(?:https?|ftp):\/\/)[^/]*$/i.test(word);
}

function findSuspects(text: string, pieces: readonly Piece[], field: "title" | "body"): Suspect[] {
  /** For each copied character, where its value ends. */
  const valueEnd = new Uint32Array(text.length);
  let offset = 0;
  for (const piece of pieces) {
    if (!piece.authored) valueEnd.fill(offset + piece.text.length, offset, offset + piece.text.length);
    offset += piece.text.length;
  }
  const copied = (pattern: RegExp): { start: number; end: number }[] =>
    Array.from(text.matchAll(pattern), (match) => ({ start: match.index, end: match.index + match[0].length })).filter(
      ({ start, end }) => valueEnd.subarray(start, end).some(Boolean),
    );
  const inUrl = new Uint8Array(text.length);
  for (const url of text.matchAll(BARE_URL)) inUrl.fill(1, url.index, url.index + url[0].length);

  const sign = ({ start, end }: { start: number; end: number }, places: MarkdownPlacement[]): Suspect => {
    const linked = inUrl[start] && !/[_~]/.test(text.charAt(start - 1));
    return { end, breakAt: end, harmlessIn: linked ? [...places, "prose"] : places };
  };
  const mentions = copied(MENTION).filter(({ start }) => text[start] !== "@" || !isInsideWord(text, start));
  // A copied `#` gets a break of its own, but an issue's address does not.
  const isLiveAfter = (offset: number): boolean => {
    const found = /[#!]|gh-\d|https?:/i.exec(text.slice(offset, offset + 400));
    return found !== null && (/^h/i.test(found[0]) || !valueEnd[offset + found.index]);
  };
  let commentEnd = 0;
  return [
    ...mentions.map((found) => sign(found, field === "title" ? ["code"] : ["code", "address"])),
    // Gitea looks for references in a title as in plain text.
    ...copied(REFERENCE).map((found) => sign(found, field === "title" ? [] : ["code", "address"])),
    ...copied(CLOSING_WORD)
      .filter(({ end }) => isLiveAfter(end))
      .map(({ start, end }): Suspect => ({ end, breakAt: start + 1, harmlessIn: field === "title" ? [] : ["code"] })),
    ...copied(HIDING).map(({ start, end }): Suspect => {
      if (commentEnd < end) commentEnd = text.indexOf("-->", end) + 1 || Number.POSITIVE_INFINITY;
      const closesItself = text.startsWith("<!--", start) && commentEnd + 2 <= (valueEnd[start] ?? 0);
      return { end, breakAt: start + 1, harmlessIn: closesItself ? ["code", "comment"] : ["code"] };
    }),
  ];
}

function insert(text: string, insertions: [offset: number, text: string][]): string {
  let result = "";
  let copied = 0;
  for (const [offset, addition] of insertions.toSorted(([a], [b]) => a - b)) {
    result += text.slice(copied, offset) + addition;
    copied = offset;
  }
  return result + text.slice(copied);
}

/** Joins the pieces into Markdown in which only the author's own mentions and references are live. */
export function joinInert(pieces: readonly Piece[], field: "title" | "body" = "body"): string {
  const text = pieces.map((piece) => piece.text).join("");
  if (!/[@#!<]|gh|\/issues\//i.test(text)) return text;
  const breaks = Array.from(text.matchAll(MARKER), (match): [number, string] => [match.index + match[0].length, BREAK]);
  let suspects = findSuspects(text, pieces, field);

  // A break can change how the rest is read (`<!--` no longer starts a comment), so look again after each change.
  for (let round = 1; suspects.length > 0; round++) {
    const mayBeHarmless = round <= MAX_ROUNDS && /[`<\]\t]|~~~| {4}|:\/\/|www\./i.test(text);
    const marked = (probe: (index: number) => string): string =>
      insert(text, [...breaks, ...suspects.map(({ end }, index): [number, string] => [end, probe(index)])]);
    const uncut = text.length + breaks.length <= UNCUT_LENGTH[field] ? null : text.slice(0, UNCUT_LENGTH[field]);
    const placements = mayBeHarmless ? placementsOf(text, marked, { inline: field === "title", uncut }) : [];
    const harmless = suspects.filter((suspect, index) => {
      const placement = placements[index];
      const isHarmless = placement !== undefined && suspect.harmlessIn.includes(placement);
      if (!isHarmless) breaks.push([suspect.breakAt, BREAK]);
      return isHarmless;
    });
    if (harmless.length === suspects.length) break;
    suspects = harmless;
  }
  return insert(text, breaks);
}

/** For a text that is all copied, such as a model's. */
export function inert(text: string, field: "title" | "body" = "body"): string {
  return joinInert([{ text, authored: false }], field);
}

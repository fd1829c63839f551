/**
 * GitLab carries out a line such as `/move` with our token's rights, which would get round the policy. So no text
 * leaves without passing here, whoever has written it.
 */
import { cleanText } from "../../language/events/values.ts";
import { BREAK } from "../../language/templates/inert.ts";
import { placementsOf } from "../../language/templates/placements.ts";
import { CLOSING, DRAFT, DRAFT_PREFIX, QUICK_ACTION, REFERENCES } from "./plain-text.ts";

const REFERENCE = new RegExp(REFERENCES.map(({ open }) => open.source).join("|"), "giu");
const ADDRESS = /https?:\/\/[^\s<>]+/gi;
const IS_DRAFT = new RegExp(`^(?:${DRAFT_PREFIX})`, "i");

interface Place {
  /** It is a merge request's description, in which `Closes #1` acts. */
  closes?: boolean;
  /** The text that it replaces. What people have written there keeps its references. */
  replaces?: string;
}

export function inertBody(given: string, { closes = false, replaces = "" }: Place = {}): string {
  // GitLab would delete a lone carriage return, and so join what it had kept apart.
  const text = cleanText(given).replace(/\r\n?/g, "\n").trimEnd();
  const broken = withoutReferences(text);
  const safe = (closes ? broken.replace(CLOSING.open, BREAK) : broken).split("\n");
  const old = new Set(replaces.split(/\r?\n/));
  const lines = text.split("\n").map((line, index) => (old.has(line) ? line : safe[index]));
  // Also in code: versions disagree about where that ends.
  return lines.join("\n").replace(QUICK_ACTION.open, BREAK);
}

/** A merge request is a draft by its title, and a new title leaves it what it was. */
export function mergeRequestTitle(title: string, isDraft: boolean): string {
  const safe = title.trim().replace(CLOSING.open, BREAK);
  if (!isDraft) return safe.replace(DRAFT.open, BREAK);
  return IS_DRAFT.test(safe) ? safe : `Draft: ${safe}`;
}

/** Code and addresses stay as they are, so that they can be copied. */
function withoutReferences(text: string): string {
  const inAddress = new Uint8Array(text.length + 1);
  for (const { index, 0: url } of text.matchAll(ADDRESS)) inAddress.fill(1, index, index + url.length);
  let count = 0;
  const marked = (mark: (index: number) => string): string => {
    count = 0;
    return text.replace(REFERENCE, (_gap, offset: number) => (inAddress[offset] ? "" : mark(count++)));
  };
  if (marked(() => BREAK) === text) return text;
  const placements = placementsOf(text, marked, { inline: false, uncut: null });
  return marked((index) => (placements[index] === "code" || placements[index] === "address" ? "" : BREAK));
}

/**
 * What acts in a text on GitLab alone, and so gets a zero-width space when we write it. Reading takes that space out
 * again, so that the rest of the service sees the text that it asked for.
 */
import { BREAK, spelled } from "../../language/templates/inert.ts";

/** The place for the space is between a match of `before` and one of `after`. */
function gapBetween(before: string, after: string): { open: RegExp; broken: RegExp } {
  const rest = `(?=${BREAK}{0,20}(?:${after}))`;
  return {
    open: new RegExp(`${rest}(?<=${before})`, "giu"),
    broken: new RegExp(`${BREAK}${rest}(?<=(?:${before})${BREAK})`, "giu"),
  };
}

/** Any word, since each version adds commands. A path such as `/usr/bin` is none. */
export const QUICK_ACTION = gapBetween(String.raw`\n|^`, String.raw`/[\p{L}\p{M}_]{1,60}(?:\s|$)`);

export const REFERENCES = [
  // A label or a milestone, but not the language of a fence.
  gapBetween(String.raw`${spelled("~")}(?<!(?:^|\n) {0,3}~{3,20})|${spelled("%", "percnt")}`, String.raw`[\w"]`),
  // An epic, a snippet, or an issue.
  gapBetween(`${spelled("&", "amp")}|${spelled("$", "dollar").replace("$", "\\$")}|\\bGL-`, String.raw`\d`),
  gapBetween(String.raw`[\[*]`, "(?:issue|work_item|epic|iteration|cadence|vulnerability|feature_flag|contact):"),
];

/** GitLab looks for these in a merge request's raw text, so code does not hide them. */
export const CLOSING = gapBetween(
  String.raw`\b(?:(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|implement(?:s|ed|ing)?)`,
  String.raw`:? {1,20}(?:issues? {1,20})?(?:[\w./-]{0,300}#\d|GL-|\[(?:issue|work_item):|https?://)`,
);

export const DRAFT_PREFIX = String.raw`\[draft\]|\(draft\)|draft:`;
export const DRAFT = gapBetween("^", DRAFT_PREFIX);

export function plainBody(text: string): string {
  return [QUICK_ACTION, CLOSING, ...REFERENCES].reduce((rest, { broken }) => rest.replace(broken, ""), text);
}

export function plainTitle(title: string): string {
  return plainBody(title).replace(DRAFT.broken, "");
}

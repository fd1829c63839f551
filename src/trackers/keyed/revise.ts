/** Puts a task's new text in place of the text that we wrote. What people wrote stays, and so do their ticks. */
import { sameBoxes } from "./boxes.ts";
import { visibleText } from "./text.ts";

export type Text = { title: string; body: string };

/** `asked` is what the task last rendered to, and `shown` the last that we put in the issue. */
export type Texts = { asked: Text; shown: Text };

/** The title and body are those that the issue is to have. */
export interface Revision extends Text {
  texts: Texts;
  /** The task renders to something else than last time. */
  isNew: boolean;
  /** All that is new is in the title and body. */
  isShown: boolean;
}

interface Circumstances {
  fits(body: string): boolean;
  /** An earlier attempt may have written the new text. */
  mayBeDone: boolean;
}

const BOX = /^([\s>*+\d.)-]*)\[([ xX])\]/;

/** Without `known`, nothing in the issue is taken for ours unless it is the new text. */
export function revise(issue: Text, known: Texts | null, fresh: Text, circumstances: Circumstances): Revision {
  const sameTitle = (title: string | undefined): boolean => title?.trim() === issue.title.trim();
  const titleIsNew = known ? known.asked.title !== fresh.title : !sameTitle(fresh.title);
  const titleIsOurs = [known?.shown, known?.asked, fresh].some((text) => sameTitle(text?.title));
  const bodyIsNew = known ? tidy(known.asked.body) !== tidy(fresh.body) : !stands(fresh.body, issue.body);
  const body = bodyIsNew && known ? revisedBody(issue.body, known, fresh.body, circumstances) : null;
  const shown = known?.shown ?? fresh;
  return {
    title: titleIsOurs && !sameTitle(fresh.title) ? fresh.title : issue.title,
    body: body ?? issue.body,
    texts: {
      asked: fresh,
      shown: { title: titleIsOurs ? fresh.title : shown.title, body: body === null ? shown.body : fresh.body },
    },
    isNew: titleIsNew || bodyIsNew,
    isShown: (titleIsOurs || !titleIsNew) && (body !== null || !bodyIsNew),
  };
}

/** Null when a person has rewritten our text. */
function revisedBody(body: string, known: Texts, fresh: string, { fits, mayBeDone }: Circumstances): string | null {
  const isAll = (text: string): boolean => pattern(linesOf(visibleText(body))) === pattern(linesOf(text));
  // A person may have copied the text of our last comment into the issue.
  const ours = isAll(known.asked.body) ? known.asked.body : known.shown.body;
  const revised = withTextReplaced(body, ours, fresh);
  // A text that has only grown still has the old one in it, and must not be added twice.
  const isThere = mayBeDone ? stands(fresh, body) : isAll(fresh);
  if (isThere && (revised === null || linesOf(fresh).length > linesOf(ours).length)) return body;
  // What does not fit would be cut from the end, where people's notes are.
  return revised !== null && fits(revised) ? revised : null;
}

function linesOf(text: string): string[] {
  return text.trim() === "" ? [] : text.trim().split(/\r\n?|\n/);
}

/** Forges and browsers change line ends and the spaces before them. */
function tidy(text: string): string {
  return linesOf(text)
    .map((line) => line.trimEnd())
    .join("\n");
}

/** Lines as they compare: ticking a box rewrites nothing. */
function pattern(lines: string[]): string {
  return `\n${lines.map((line) => `${line.trim().replace(BOX, "$1[ ]")}\n`).join("")}`;
}

function stands(text: string, body: string): boolean {
  return pattern(linesOf(body)).includes(pattern(linesOf(text)));
}

/** The body with `fresh` in place of `ours`. Null unless `ours` still stands in it, as whole lines. */
export function withTextReplaced(body: string, ours: string, fresh: string): string | null {
  const [lines, old, next] = [linesOf(body), linesOf(ours), linesOf(fresh)];
  if (old.length === 0) return [next.join("\n"), lines.join("\n")].join("\n\n").trim();
  const whole = pattern(lines);
  const offset = whole.indexOf(pattern(old));
  if (offset < 0) return null;
  const start = whole.slice(0, offset).split("\n").length - 1;

  const markOf = (line = ""): string | undefined => BOX.exec(line)?.[2]?.toLowerCase();
  for (const [from, to] of sameBoxes(old.join("\n"), next.join("\n"))) {
    const mark = markOf(lines[start + from]);
    if (mark && mark !== markOf(old[from])) next[to] = next[to]?.replace(BOX, `$1[${mark}]`) ?? "";
  }
  return [...lines.slice(0, start), ...next, ...lines.slice(start + old.length)].join("\n").trim();
}

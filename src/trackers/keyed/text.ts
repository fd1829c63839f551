/** What repeats and replacements write into an issue. */
import MarkdownIt from "markdown-it";
import { markedWrites, withMarkers, withoutMarkers } from "../ledger/marker.ts";

const SEEN_TAG = "<!-- activity-core:seen -->";
const SEEN_LINE = new RegExp(`_Seen \\d+ times, last at [^_\\n]*_ ${SEEN_TAG}`);

/** The body as people have left it, with only our count changed. */
export function withSeenLine(body: string, count: number, last: Date): string {
  const line = `_Seen ${count} times, last at ${last.toISOString().slice(0, 16).replace("T", " ")} UTC._ ${SEEN_TAG}`;
  if (SEEN_LINE.test(body)) return body.replace(SEEN_LINE, line);
  return withMarkers(`${withoutMarkers(body)}\n\n${line}`.trimStart(), markedWrites(body));
}

export function withoutSeenLine(body: string): string {
  return body.replace(SEEN_LINE, "");
}

const markdown = new MarkdownIt("commonmark");

/** The text of each box of a task list. What only looks like one, in code, is left out. */
function boxesOf(body: string): { ticked: boolean; text: string }[] {
  return markdown.parse(body, {}).flatMap((token, index, tokens) => {
    const inItem = token.type === "inline" && tokens[index - 2]?.type === "list_item_open";
    const [, mark, text] = (inItem && /^\[([ xX])\]\s+(.+)$/s.exec(token.content)) || [];
    return text ? [{ ticked: mark !== " ", text: text.replace(/\s*\n\s*/g, " ") }] : [];
  });
}

/** The body of an issue that follows another: a link to it, and its unticked boxes that the new body lacks. */
export function successorBody(body: string, previous: { number: number; body: string }, carryOver: boolean): string {
  const known = new Set(boxesOf(body).map((box) => box.text));
  const left = carryOver ? boxesOf(previous.body).filter((box) => !box.ticked && !known.has(box.text)) : [];
  const boxes = [...new Set(left.map((box) => `- [ ] ${box.text}`))];
  const link =
    boxes.length > 0 ? `Carried over from #${previous.number}:\n\n${boxes.join("\n")}` : `Follows #${previous.number}.`;
  return `${body.trimEnd()}\n\n${link}`.trimStart();
}

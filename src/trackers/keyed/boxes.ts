/** The boxes of a task list, each with what it stands under and the notes that stand under it. */
import MarkdownIt, { type Token } from "markdown-it";
import { groupBy } from "../../common/group-by.ts";

export const CARRIED_OVER = "Carried over from";

/** A heading or a list item. Those that have the same parent and the same text are one. */
interface Entry {
  kind: "heading" | "bullet" | "ticked" | "unticked";
  /** Its first line, without the box. */
  text: string;
  /** Its further lines and blocks. A block begins with an empty line. */
  notes: Set<string>;
  children: Map<string, Entry>;
  /** The lines, from 0, on which it has a box. */
  boxLines: number[];
}

const markdown = new MarkdownIt("commonmark", { maxNesting: 100 });
/** A line such as `db-1:` or `**db-1**` before a list serves as its heading, below those of any level. */
const LABEL = /^(.+:|\*\*.+\*\*)$/;
const LABEL_LEVEL = 7;

/** As Markdown, the unticked boxes of `previous`, except those that `next` has too and to which nothing was added. */
export function boxesLeft(previous: string, next: string): string {
  const [old, fresh] = [outlineOf(previous), outlineOf(next)];
  const [oldLists, freshLists] = [topItemsOf(old), topItemsOf(fresh)];
  // A heading may change from issue to issue, as "Week 12" does. It matters only where it tells two items apart.
  const isAlone = ({ text }: Entry): boolean => oldLists.get(text)?.length === 1;

  function sectionLeft(section: Entry, known: Entry | undefined): string {
    const entries = [...section.children.values()];
    const items = entries.filter(({ kind }) => kind !== "heading");
    const list = items.flatMap((item) => {
      const same = known?.children.get(item.text) ?? (isAlone(item) ? freshLists.get(item.text)?.[0] : undefined);
      return itemLeft(item, same, false);
    });
    const sections = entries.flatMap((entry) => {
      const left = entry.kind === "heading" && sectionLeft(entry, known?.children.get(entry.text));
      return left ? `${entry.text}\n\n${left}` : [];
    });
    return [list.join("\n"), ...sections].filter(Boolean).join("\n\n");
  }
  return sectionLeft(old, fresh);
}

/** For the line of each box in `previous`, the line of the same box in `next`, if that has it. */
export function sameBoxes(previous: string, next: string): Map<number, number> {
  const [old, fresh] = [boxesIn(outlineOf(previous)), boxesIn(outlineOf(next))];
  const [oldTexts, freshTexts] = [groupBy(old, ({ text }) => text), groupBy(fresh, ({ text }) => text)];
  const places = new Map(fresh.map((box) => [box.place, box]));
  const pairs = old.flatMap(({ line, text, place }): [number, number][] => {
    const alike = freshTexts.get(text) ?? [];
    const same = alike.length === 1 && oldTexts.get(text)?.length === 1 ? alike[0] : places.get(place);
    return same ? [[line, same.line]] : [];
  });
  return new Map(pairs);
}

function boxesIn(parent: Entry, above = ""): { line: number; text: string; place: string }[] {
  return [...parent.children.values()].flatMap((entry) => {
    const { text, boxLines } = entry;
    const place = `${above}\n${text}`;
    return [...boxLines.map((line, nth) => ({ line, text, place: `${nth}${place}` })), ...boxesIn(entry, place)];
  });
}

/** The lines of an item. `known` is the same item in the new body. A plain bullet under an unticked box is a note. */
function itemLeft(item: Entry, known: Entry | undefined, underBox: boolean): string[] {
  const open = item.kind === "unticked" || (item.kind === "bullet" && underBox);
  const notes = open ? [...item.notes] : [];
  const children = [...item.children.values()].flatMap((child) =>
    itemLeft(child, known?.children.get(child.text), open),
  );
  const isNew = open && (known?.kind !== item.kind || notes.some((note) => !known.notes.has(note)));
  if (!isNew && children.length === 0) return [];
  const box = item.kind === "bullet" ? "" : `[${open ? " " : "x"}] `;
  const below = [...notes.flatMap((note) => note.split("\n")), ...children];
  return [`- ${box}${item.text}`, ...below.map((line) => line && `  ${line}`)];
}

/** The outermost items of all lists, by their text. */
function topItemsOf(section: Entry, found = new Map<string, Entry[]>()): Map<string, Entry[]> {
  for (const entry of section.children.values()) {
    if (entry.kind === "heading") topItemsOf(entry, found);
    else found.set(entry.text, [...(found.get(entry.text) ?? []).slice(0, 1), entry]);
  }
  return found;
}

function outlineOf(body: string): Entry {
  const root: Entry = { kind: "heading", text: "", notes: new Set(), children: new Map(), boxLines: [] };
  let sections: { level: number; entry: Entry }[] = [];
  const items: Entry[] = [];
  const tokens = markdown.parse(body, {});
  let quotes = 0;
  const quotesAt: number[] = [];

  for (const [index, token] of tokens.entries()) {
    const item = items.at(-1);
    const before = tokens[index - 1];
    if (token.type.startsWith("blockquote")) quotes += token.nesting;
    else if (token.type === "list_item_close") [items.pop(), quotesAt.pop()];
    else if (token.type === "list_item_open") {
      const paragraph = tokens[index + 1]?.type === "paragraph_open" ? tokens[index + 2]?.content : "";
      items.push(addItem(item ?? sections.at(-1)?.entry ?? root, paragraph ?? "", tokens[index + 1]?.map?.[0] ?? 0));
      quotesAt.push(quotes);
    } else if (item) {
      const isFirst = before?.type === "paragraph_open" && tokens[index - 2]?.type === "list_item_open";
      const block = isFirst ? "" : sourceOf(token, before);
      if (block) item.notes.add(`\n${block.replace(/^/gm, "> ".repeat(quotes - (quotesAt.at(-1) ?? 0)))}`);
    } else if (token.content.startsWith(CARRIED_OVER)) sections = [];
    else if (token.type === "inline") {
      const isLabel = LABEL.test(token.content) && tokens[index + 2]?.type.endsWith("list_open");
      const level = before?.type === "heading_open" ? Number(before.tag[1]) : isLabel && LABEL_LEVEL;
      if (!level) continue;
      sections = sections.filter((section) => section.level < level);
      sections.push({ level, entry: entryIn(sections.at(-1)?.entry ?? root, "heading", sourceOf(token, before)) });
    }
  }
  return root;
}

function addItem(parent: Entry, paragraph: string, line: number): Entry {
  const [, mark, text = paragraph] = /^\[([ xX])\]\s+(.+)$/s.exec(paragraph) ?? [];
  const [first = "", ...further] = text.split("\n");
  const item = entryIn(parent, mark ? (mark === " " ? "unticked" : "ticked") : "bullet", first.trimEnd());
  if (mark) item.boxLines.push(line);
  if (mark === " ") item.kind = "unticked";
  // Further lines come before any block, or they would become a part of it.
  if (further.length > 0) item.notes = new Set([further.map((line) => line.trim()).join("\n"), ...item.notes]);
  return item;
}

function entryIn(parent: Entry, kind: Entry["kind"], text: string): Entry {
  const entry = parent.children.get(text) ?? { kind, text, notes: new Set(), children: new Map(), boxLines: [] };
  parent.children.set(text, entry);
  return entry;
}

/** The Markdown of a block that holds text. Empty for any other token. */
function sourceOf({ type, content, markup, info }: Token, before: Token | undefined): string {
  if (type === "fence") return `${markup}${info}\n${content.replace(/\n$/, "")}\n${markup}`;
  if (type === "code_block") return content.trimEnd().replace(/^/gm, "    ");
  return before?.type === "heading_open" ? `${"#".repeat(Number(before.tag[1]))} ${content}` : content.trimEnd();
}

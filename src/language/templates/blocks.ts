/** Reads `{{ for }}` and `{{ if }}` with their `{{ else }}` and `{{ end }}` out of a template's holes. */
import { ExpressionError, shorten } from "../expressions/error.ts";
import { isVariableName } from "../expressions/syntax.ts";

export const MAX_DEPTH = 10;
export const TAGS = ["for", "if", "else", "end"];

/** One `{{ }}`. */
export interface Hole {
  /** The text between the braces. */
  source: string;
  /** Where that text starts in the template. */
  offset: number;
}

/** A part of a template that is repeated or left out. Its `source` is the list, the map or the condition. */
export interface Block<Part> extends Hole {
  /** The variables of a `for`: an element, or a map's key and value. An `if` has none. */
  names: string[];
  body: Part[];
  /** What stands after `{{ else }}`. */
  otherwise: Part[];
  /** All of it as it was written, from its first braces to those of its `{{ end }}`. */
  text: string;
}

export type ParsedPart = string | Hole | Block<ParsedPart>;

export function isBlock<Part extends string | Hole>(part: Part): part is Extract<Part, { body: unknown }> {
  return typeof part === "object" && "body" in part;
}

/** CEL reserves the first three words, and no variable is called `end`, so no expression looks like this. */
const TAG = /^\s*(?:(for|if|else)\b|(end)\s*$)/;
const LOOP = /^\s*for\s+(\w+)(?:\s*,\s*(\w+))?\s+in\b/;

function tagOf(part: string | Hole | undefined): string | undefined {
  const [, opening, end] = (typeof part === "object" && TAG.exec(part.source)) || [];
  return opening ?? end;
}

/** `parts` are the pieces of `text`, in order. */
export function readBlocks(text: string, parts: (string | Hole)[]): ParsedPart[] {
  const root: ParsedPart[] = [];
  const open: { tag: Hole; block: Block<ParsedPart>; into: ParsedPart[] }[] = [];
  for (const part of withoutTagLines(parts)) {
    const inner = open.at(-1);
    const into = inner?.into ?? root;
    const word = tagOf(part);
    if (typeof part === "string" || !word) {
      into.push(part);
    } else if (word === "for" || word === "if") {
      if (open.length >= MAX_DEPTH) throw mistake(part, `is inside more than ${MAX_DEPTH} blocks`);
      const block = { ...(word === "for" ? readLoop(part) : readCondition(part)), body: [], otherwise: [], text: "" };
      into.push(block);
      open.push({ tag: part, block, into: block.body });
    } else if (!inner) {
      throw mistake(part, "has no {{ for … }} or {{ if … }} before it", true);
    } else if (word === "end") {
      inner.block.text = text.slice(inner.tag.offset - 2, endOf(part));
      open.pop();
    } else if (part.source.trim() !== "else" || into === inner.block.otherwise) {
      throw mistake(
        part,
        "cannot stand here: a block has one plain {{ else }}, after which a new {{ if … }} may begin",
      );
    } else {
      inner.into = inner.block.otherwise;
    }
  }
  const unclosed = open.at(-1);
  if (unclosed) throw mistake(unclosed.tag, "has no {{ end }}", true);
  return root;
}

function endOf({ source, offset }: Hole): number {
  return offset + source.length + 2;
}

function after({ source, offset }: Hole, length: number): Hole {
  return { source: source.slice(length), offset: offset + length };
}

function readCondition(tag: Hole): Hole & { names: string[] } {
  return { ...after(tag, tag.source.indexOf("if") + 2), names: [] };
}

function readLoop(tag: Hole): Hole & { names: string[] } {
  const [head, ...given] = LOOP.exec(tag.source) ?? [];
  if (!head) throw mistake(tag, "is not a loop: write {{ for x in list }} or {{ for key, value in map }}");
  const names = given.filter(Boolean);
  const unusable = names.find((name, index) => !isVariableName(name) || names.indexOf(name) < index);
  if (unusable) throw mistake(tag, `cannot call its variable "${unusable}": choose another name`);
  return { ...after(tag, head.length), names };
}

/** Go's templates, which Helm and Alertmanager use, have some of the same words. */
function mistake({ source, offset }: Hole, problem: string, mayBeForeign = false): ExpressionError {
  const inside = shorten(source, 80);
  const cure = mayBeForeign ? `. To keep the braces as text, write {{ "{{" }}${inside}}}` : "";
  return new ExpressionError(`{{${inside}}} ${problem}${cure}`, offset - 2);
}

/** A line that holds only tags leaves nothing behind, so that the items of a list or the rows of a table stay together. */
function withoutTagLines(parts: (string | Hole)[]): (string | Hole)[] {
  if (!parts.some(tagOf)) return parts;
  const lines: (string | Hole)[][] = [[]];
  for (const part of parts.flatMap<string | Hole>((one) => (typeof one === "string" ? one.split(/(?<=\n)/) : one))) {
    lines.at(-1)?.push(part);
    if (typeof part === "string" && part.endsWith("\n")) lines.push([]);
  }
  const isBlank = (part: string | Hole): boolean => typeof part === "string" && part.trim() === "";
  return lines.flatMap((line) =>
    lines.length > 1 && line.some(tagOf) && line.every((part) => tagOf(part) || isBlank(part))
      ? line.filter(tagOf)
      : line,
  );
}

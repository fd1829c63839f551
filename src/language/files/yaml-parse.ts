/** YAML text to JSON, refusing what YAML would misread in silence. */
import { Document, isAlias, isMap, isScalar, isSeq, type Node, parseDocument, type Scalar } from "yaml";
import { messageOf } from "../../common/errors.ts";
import { intOf, type Json } from "../../common/json.ts";
import { whyYamlTooLarge } from "./yaml-size.ts";
import { doubtAboutText, explainSyntaxError, HARD_SPACE, misreading, startsWithSign } from "./yaml-traps.ts";

const MAX_DEPTH = 32;
const MAX_ALIASES = 100;

export interface Mistake {
  offset: number;
  message: string;
  /** For a duplicate, where the first one is. */
  first?: number;
  /** The text may be meant as it reads. */
  severity?: "warning";
}

/** `value` is undefined when the text cannot be read at all. */
export function parseYamlText(text: string): { document: Document; value: Json | undefined; mistakes: Mistake[] } {
  const excess = whyYamlTooLarge(text);
  if (excess) {
    const message = `this YAML ${excess}; keep large data in a context source`;
    return { document: new Document(), value: undefined, mistakes: [{ offset: 0, message }] };
  }
  // The library's own search for duplicate keys takes quadratic time.
  const document = parseDocument(text, { stringKeys: true, uniqueKeys: false, merge: true, prettyErrors: false });
  if (document.errors.length > 0) return { document, value: undefined, mistakes: syntaxMistakes(text, document) };

  const { mistakes, readable } = inspect(text, document);
  try {
    return { document, value: readable ? document.toJS({ maxAliasCount: MAX_ALIASES }) : undefined, mistakes };
  } catch (error) {
    const message = /alias count/.test(messageOf(error))
      ? `the aliases here expand to more than ${MAX_ALIASES} copies; write the values out`
      : `this YAML cannot be read: ${messageOf(error)}`;
    return { document, value: undefined, mistakes: [...mistakes, { offset: 0, message }] };
  }
}

/** An id of up to 64 bits keeps its digits. Anything else of that size, such as the commit `12e4567`, is text. */
function outsized(source: string): Json {
  return /^-?[1-9]\d{0,19}$/.test(source) ? intOf(BigInt(source)) : source;
}

function restOfLine(text: string, from: number, longest: number): string {
  return text.slice(from, from + longest).split("\n", 1)[0] ?? "";
}

/** One for each line whose cause is plain. Other errors after the first mostly follow from it. */
function syntaxMistakes(text: string, document: Document): Mistake[] {
  const byLine = new Map<number, Mistake>();
  for (const error of document.errors.slice(0, 50).sort((a, b) => a.pos[0] - b.pos[0])) {
    const offset = Math.min(error.pos[0], text.trimEnd().length);
    const start = offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
    if (byLine.has(start)) continue;
    const cause = explainSyntaxError(restOfLine(text, start, 1000), error);
    if (cause) byLine.set(start, { offset, message: cause });
    else if (byLine.size === 0) byLine.set(start, { offset, message: plainly(error.code, error.message) });
  }
  return [...byLine.values()];
}

function plainly(code: string, message: string): string {
  if (code === "MULTIPLE_DOCS") return "a line of --- starts a second YAML document; give each its own fence";
  if (["BAD_INDENT", "BLOCK_AS_IMPLICIT_KEY", "MULTILINE_IMPLICIT_KEY"].includes(code)) {
    return `this is not valid YAML (${message}); check the indentation and the colons of this line and the next`;
  }
  return `this is not valid YAML: ${message}`;
}

function inspect(text: string, document: Document): { mistakes: Mistake[]; readable: boolean } {
  const mistakes: Mistake[] = [];
  const anchors = new Map<string, { node: Node; finished: boolean; used: boolean }>();
  let aliases = 0;
  let readable = true;

  function refuse(node: Node, message: string): void {
    readable = false;
    mistakes.push({ offset: node.range?.[0] ?? 0, message });
  }

  function inspectScalar(node: Scalar, key: unknown): void {
    const { value, source = "", range: [start, end] = [0, 0] } = node as Scalar.Parsed;
    if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) node.value = outsized(source);
    if (typeof value === "string" && /[\0\p{Cs}]/u.test(value)) {
      refuse(node, "this text has an escape for NUL or for half a character, which cannot be stored; remove it");
    }
    const doubt = typeof value === "string" && doubtAboutText(key, node, text.slice(start, end));
    if (doubt) mistakes.push({ offset: start, message: doubt, severity: "warning" });
    if (node.type !== "PLAIN") return;
    const trap = misreading(key, node, restOfLine(text, end, 200));
    if (trap) refuse(node, trap);
  }

  function walk(node: unknown, key: unknown, depth: number): void {
    if (isAlias(node)) {
      const anchor = anchors.get(node.source);
      if (anchor) anchor.used = true;
      if (!anchor) refuse(node, startsWithSign("*"));
      else if (!anchor.finished) refuse(node, `the alias *${node.source} is inside the value that it stands for`);
      else if (++aliases === MAX_ALIASES + 1) refuse(node, `there are more than ${MAX_ALIASES} aliases here`);
      return;
    }
    if (!isScalar(node) && !isMap(node) && !isSeq(node)) return;
    const anchor = { node, finished: false, used: false };
    if (node.anchor) anchors.set(node.anchor, anchor);

    if (node.tag && node.tag !== "tag:yaml.org,2002:str") refuse(node, startsWithSign("!"));
    else if (depth > MAX_DEPTH) refuse(node, `the values are nested more than ${MAX_DEPTH} deep`);
    else if (isScalar(node)) inspectScalar(node, key);
    else if (isSeq(node)) for (const item of node.items) walk(item, null, depth + 1);
    else {
      const seen = new Map<string, number>();
      for (const pair of node.items) {
        const { source: name = "", range: [offset] = [0] } = (pair.key ?? {}) as Partial<Scalar.Parsed>;
        const first = seen.get(name);
        if (first !== undefined) mistakes.push({ offset, first, message: `the key "${name}" is given twice` });
        if (name.startsWith("\u00a0")) refuse(pair.key as Scalar, HARD_SPACE);
        if (/[\0\p{Cs}]/u.test(name)) inspectScalar(pair.key as Scalar, null);
        seen.set(name, offset);
        walk(pair.value, name, depth + 1);
      }
    }
    anchor.finished = true;
  }

  walk(document.contents, null, 1);
  for (const { node, used } of anchors.values()) {
    if (!used && isScalar(node)) refuse(node, startsWithSign("&"));
  }
  return { mistakes, readable };
}

/** A block of YAML in a file: its value, and the way from any part of that value back to a line. */

import { type Alias, type Document, isAlias, isMap, isNode, isScalar, isSeq, type Node, type YAMLMap } from "yaml";
import type { z } from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import type { Problem } from "../problem.ts";
import { conform, type Path } from "./conform.ts";
import { type Block, currentObserver, type Expectation } from "./observer.ts";
import { type Mistake, parseYamlText } from "./yaml-parse.ts";

export type { Block, Path };

interface ReportOptions {
  severity?: Problem["severity"];
  /** Points at this place in a text value. Without it, a problem points at the value's key. */
  offset?: number;
}

/** For one block. Finding a line takes time, and nobody reads this many. */
const MAX_PROBLEMS = 200;

/** Every value of a mapping may be looked up, so searching it each time would take quadratic time. */
const pairsOf = memoizeWeakly((map: YAMLMap) => new Map(map.items.map((pair) => [Object(pair.key).source, pair])));

/** Null when the block is not readable YAML. This call and the result's methods add what they find to `problems`. */
export function parseYaml(written: Block, problems: Problem[]): Yaml | null {
  const block = currentObserver()?.open(written) ?? written;
  const { document, value, mistakes } = parseYamlText(block.text);
  const yaml = new Yaml(block, document, value ?? null, problems);
  for (const mistake of mistakes) yaml.reportMistake(mistake);
  return value === undefined ? null : yaml;
}

export class Yaml {
  private lineStarts: number[] | undefined;
  /** The library goes through the whole document to find an anchor. */
  private readonly anchorOf = memoizeWeakly((alias: Alias) => alias.resolve(this.document) ?? null);
  private readonly reported = { error: 0, warning: 0 };

  constructor(
    private readonly block: Block,
    private readonly document: Document,
    readonly value: Json,
    private readonly problems: Problem[],
  ) {}

  /** How many have been reported so far. */
  get errors(): number {
    return this.reported.error;
  }

  /**
   * The value at `path` as `schema` reads it, or null. What has one clear meaning is accepted: see `conform`.
   * An unknown key is reported and left out, so a result does not mean that there was no problem.
   */
  read<T>(schema: z.ZodType<T>, path: Path = [], value: unknown = this.at(path)): T | null {
    const result = this.conform(schema, path, value);
    return result.success ? result.data : null;
  }

  /** Like `read`, but one wrong key does not hide the others: only that key is undefined in the result. */
  readKeys<Schema extends z.ZodObject>(
    schema: Schema,
    path: Path = [],
    value: unknown = this.at(path),
  ): Partial<z.output<Schema>> | null {
    const result = this.conform(schema, path, value);
    if (result.success) return result.data as z.output<Schema>;
    const { mended } = result;
    if (!isJsonObject(mended)) return null;
    const parts = Object.entries(schema.shape).map(([key, part]) => [key, part.safeParse(mended[key]).data]);
    return Object.fromEntries(parts);
  }

  /** Like `readKeys`, for a schema that checks an object and changes nothing of it. The wrong keys are left out. */
  readRightKeys(schema: z.ZodType<JsonObject>, path: Path, value: JsonObject): JsonObject {
    const result = this.conform(schema, path, value);
    if (result.success) return result.data;
    const wrong = new Set(result.wrong.map(([key]) => key));
    return Object.fromEntries(Object.entries(result.mended as JsonObject).filter(([key]) => !wrong.has(key)));
  }

  /** Tells an editor what may stand at `path`. Reading with a schema does that by itself. */
  expect(path: Path, expectation: Expectation): void {
    currentObserver()?.note(this.block, path, expectation);
  }

  report(path: Path, message: string, { severity = "error", offset }: ReportOptions = {}): void {
    if (++this.reported[severity] > MAX_PROBLEMS) return;
    const { node, key, exact } = this.find(path);
    const place =
      exact && offset !== undefined && isScalar(node) ? this.inside(node, offset) : (key ?? node)?.range?.[0];
    // An empty block has no line of its own, so its problems go to the line that opens it.
    const position = place === undefined ? { line: Math.max(1, this.block.line - 1) } : this.position(place);
    this.problems.push({ file: this.block.file, ...position, severity, message });
  }

  reportMistake({ offset, first, message, severity }: Mistake): void {
    if (++this.reported[severity ?? "error"] > MAX_PROBLEMS) return;
    const also = first === undefined ? "" : `, here and in line ${this.position(first).line}; keep one`;
    const position = { file: this.block.file, ...this.position(offset) };
    this.problems.push({ ...position, severity: severity ?? "error", message: message + also });
  }

  /** A single value as it stands in the file: `1.10` where the value is 1.1. */
  typedText(path: Path): string | undefined {
    const { node, exact } = this.find(path);
    return exact && isScalar(node) ? node.source : undefined;
  }

  lineOf(path: Path): number {
    const { node, key } = this.find(path);
    return this.position((key ?? node)?.range?.[0] ?? 0).line;
  }

  position(offset: number): { line: number; column: number } {
    const { text, line, indent } = this.block;
    this.lineStarts ??= [0, ...Array.from(text.trimEnd().matchAll(/\n/g), (match) => match.index + 1)];
    const index = this.lineStarts.findLastIndex((start) => start <= offset);
    return { line: line + index, column: indent + offset - (this.lineStarts[index] ?? 0) + 1 };
  }

  private conform<T>(schema: z.ZodType<T>, path: Path, value: unknown): ReturnType<typeof conform<T>> {
    this.expect(path, { schema });
    return conform(schema, value, {
      name: path.findLast((part) => typeof part === "string"),
      typedText: (inner) => this.typedText([...path, ...inner]),
      report: (inner, message) => this.report([...path, ...inner], message),
    });
  }

  private at(path: Path): unknown {
    return path.reduce<unknown>(
      (value, part) => (part === 0 && !Array.isArray(value) ? value : Object(value)[part]),
      this.value,
    );
  }

  /** The node at `path`, or the nearest one above it. A single value counts as a list of one. */
  private find(path: Path): { node: Node | null; key: Node | null; exact: boolean } {
    let node: Node | null = this.document.contents;
    let key: Node | null = null;
    for (const part of path) {
      node = this.resolve(node);
      if (part === 0 && !isSeq(node)) continue;
      const pair = isMap(node) ? pairsOf(node).get(part) : null;
      const child: unknown = isSeq(node) ? node.items[Number(part)] : pair?.value;
      if (pair && isNode(pair.key)) key = pair.key;
      if (!isNode(child)) return { node, key, exact: false };
      if (!pair) key = null;
      node = child;
    }
    return { node: this.resolve(node), key, exact: true };
  }

  private resolve(node: Node | null): Node | null {
    return isAlias(node) ? this.anchorOf(node) : node;
  }

  /** Quotes, escapes and folded lines shift a value against its source, so the two are walked together. */
  private inside(node: Node & { value: unknown; type?: string }, offset: number): number {
    const { text } = this.block;
    const [start = 0, end = 0] = node.range ?? [];
    let place = node.type?.startsWith("BLOCK") ? text.indexOf("\n", start) : start;
    if (node.type?.startsWith("QUOTE")) place += 1;
    let last = place;
    for (const character of String(node.value).slice(0, offset + 1)) {
      const found = /\s/.test(character) ? -1 : text.slice(place, Math.min(end, place + 200)).indexOf(character);
      if (found < 0) continue;
      last = place + found;
      place = last + 1;
    }
    return last;
  }
}

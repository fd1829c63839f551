/** `event-types/<type>.md` → an EventType, or what several types share. */

import * as z from "zod";
import type { Attribute, EventType, ValueType } from "../event.ts";
import { own } from "../expressions/types.ts";
import { firstParagraph, type MarkdownDocument } from "../files/document.ts";
import { parseYaml, type Yaml } from "../files/yaml.ts";
import { hasError, type Problem } from "../problem.ts";
import { readSourceFile } from "../source-files.ts";
import { oneForEachSource, readMapping } from "./mapping-fence.ts";

const dottedName = z
  .string()
  .max(100)
  .regex(/^[a-z][\w-]*(\.[\w-]+)*$/i, "use words with dots between them, like deploy.finished");

const contentKeys = {
  include: z
    .array(z.string())
    .max(20)
    .default([])
    .describe("Shared files to take attributes and mappings from. A later one wins, and then the file itself."),
  attributes: z
    .record(z.string(), z.unknown())
    .default({})
    .describe("Each attribute's type, or its `type`, `description` and `optional`."),
};

export const typeSchema = z.strictObject({
  type: dottedName.describe("Its name, such as `deploy.finished`."),
  version: z.int().min(1).max(1_000_000).default(1).describe("An envelope may give this version or an earlier one."),
  publisher: z
    .string()
    .regex(/^[\w./:@-]{1,100}$/, "use a name without spaces, like acme/deployer")
    .describe("Who sends it, such as `acme/deployer`."),
  description: z.string().optional().describe("What has happened. By default, the file's first paragraph."),
  ...contentKeys,
});

const sharedSchema = z.strictObject({
  shared: dottedName.describe("The name by which event types `include` this file."),
  ...contentKeys,
});

export const attributeSchema = z.strictObject({
  type: z.string().describe("`string`, `int`, `double`, `bool`, `timestamp`, `dyn` (any JSON), `list<…>` or `map<…>`."),
  description: z.string().trim().default("").describe("What it means."),
  optional: z.boolean().default(false).describe("Whether an event may lack it. Rules then see its type's empty value."),
});

const ATTRIBUTE_NAME = /^[a-z]\w{0,63}$/i;
/** CEL could not read these after a dot. */
const KEYWORDS = ["true", "false", "null", "in"];

const SCALARS = ["string", "int", "double", "bool", "timestamp", "dyn"] as const;
const TYPE_NAMES = [...SCALARS, "list", "map"];
const JSON_SCHEMA_NAMES = { integer: "int", number: "double", boolean: "bool" };

export interface EventTypeFile {
  /** Null when the file has an error. */
  eventType: EventType | null;
  /** The type that the file names, broken or not, and the lines of the keys that other files can clash with. */
  heading: { type: string; typeLine: number; publisherLine: number; proofLines: number[] } | null;
  problems: Problem[];
}

/** What a shared file gives to the files that include it. Its mappings need not have every attribute. */
export type Shared = Pick<EventType, "attributes" | "mappings">;

/** Gives the shared file of that name, or the reason why it cannot be included. */
export type FindShared = (name: string) => Shared | string;

export function openFile(file: string, bytes?: Uint8Array): MarkdownDocument {
  return readSourceFile(file, bytes, ["mapping"]);
}

export function readEventType(document: MarkdownDocument, findShared: FindShared): EventTypeFile {
  const { frontmatter: yaml, prose, problems } = document;
  const head = yaml?.read(typeSchema) ?? null;
  const fences = parseFences(document);
  const content = readContent(document, fences, head, findShared);
  const proofLines = fences.map((fence) => fence.lineOf(["proof"]));

  const { type } = Object(yaml?.value);
  const heading =
    yaml && typeof type === "string"
      ? { type, typeLine: yaml.lineOf(["type"]), publisherLine: yaml.lineOf(["publisher"]), proofLines }
      : null;
  if (!head || !content) return { eventType: null, heading, problems };
  const { version, publisher, description = firstParagraph(prose) } = head;
  return { eventType: { type: head.type, version, publisher, description, ...content }, heading, problems };
}

/** Null when the file has an error, which is added to the document's problems. */
export function readShared(document: MarkdownDocument, findShared: FindShared): Shared | null {
  const head = document.frontmatter?.read(sharedSchema) ?? null;
  return readContent(document, parseFences(document), head, findShared);
}

function parseFences({ fences, problems }: MarkdownDocument): Yaml[] {
  return fences.flatMap((fence) => parseYaml(fence, problems) ?? []);
}

function readContent(
  { frontmatter: yaml, problems }: MarkdownDocument,
  fences: Yaml[],
  head: z.output<typeof typeSchema | typeof sharedSchema> | null,
  findShared: FindShared,
): Shared | null {
  const included = (head?.include ?? []).flatMap((name, index) => {
    const found = findShared(name);
    if (typeof found !== "string") return found;
    yaml?.report(["include", index], found);
    return [];
  });
  const written = yaml && head && readAttributes(yaml, head.attributes);
  // Without all that it includes, each of the missing attributes would be reported too.
  const attributes: Shared["attributes"] | null =
    written && included.length === head.include.length
      ? Object.assign({}, ...included.map((shared) => shared.attributes), written)
      : null;
  const isShared = head !== null && "shared" in head;
  const inherited = included.flatMap((shared) => shared.mappings);
  const mappings = fences.flatMap((fence) => readMapping(fence, { attributes, inherited, isShared }) ?? []);
  if (!attributes || hasError(problems)) return null;
  return { attributes, mappings: isShared ? oneForEachSource([...inherited, ...mappings]) : mappings };
}

/** An attribute is written as its type alone, or with a description. */
function readAttributes(yaml: Yaml, written: Record<string, unknown>): Record<string, Attribute> {
  const attributes: Record<string, Attribute> = {};
  for (const [name, value] of Object.entries(written)) {
    const path = ["attributes", name];
    if (!ATTRIBUTE_NAME.test(name) || KEYWORDS.includes(name) || name in Object.prototype) {
      yaml.report(path, `a rule could not write event.${name}; choose another name, of letters, digits and _`);
      continue;
    }
    for (const at of [path, [...path, "type"]]) yaml.expect(at, { names: () => TYPE_NAMES.map((name) => ({ name })) });
    const read = yaml.read(attributeSchema, path, typeof value === "string" ? { type: value } : value);
    const type = read && readValueType(tidyType(read.type));
    if (read && !type) {
      const known = "string, int, double, bool, timestamp, dyn, list<…> and map<…>";
      yaml.report([...path, "type"], `"${read.type}" is not a type; the types are ${known}`);
    }
    attributes[name] = { description: "", optional: false, ...read, type: type ?? { kind: "dyn" } };
  }
  return attributes;
}

/** CEL itself writes `list(string)`, and TypeScript `string[]`. */
function tidyType(text: string): string {
  const plain = text.toLowerCase().replace(/\s/g, "").replaceAll("(", "<").replaceAll(")", ">");
  return plain.replace(/^(\w+)\[\]$/, "list<$1>");
}

function readValueType(text: string): ValueType | null {
  const scalar = SCALARS.find((kind) => kind === (own(JSON_SCHEMA_NAMES, text) ?? text));
  const [, kind, inner = "dyn"] = /^(list|map)(?:<(?:string,)?(.{1,100})>)?$/.exec(text) ?? [];
  if (kind !== "list" && kind !== "map") return scalar ? { kind: scalar } : null;
  const of = readValueType(inner);
  return of && { kind, of };
}

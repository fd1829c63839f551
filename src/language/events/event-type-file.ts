/** `event-types/<type>.md` → an EventType. */
import * as z from "zod";
import type { Attribute, EventType, ValueType } from "../event.ts";
import { firstParagraph, readDocument } from "../files/document.ts";
import { parseYaml, type Yaml } from "../files/yaml.ts";
import { ParseError, type Problem } from "../problem.ts";
import { readMapping } from "./mapping-fence.ts";

const frontmatterSchema = z.strictObject({
  type: z
    .string()
    .max(100)
    .regex(/^[a-z][\w-]*(\.[\w-]+)*$/i, "use words with dots between them, like deploy.finished"),
  version: z.int().min(1).max(1_000_000).default(1),
  publisher: z.string().regex(/^[\w./:@-]{1,100}$/, "use a name without spaces, like acme/deployer"),
  description: z.string().optional(),
  attributes: z.record(z.string(), z.unknown()).default({}),
});

const attributeSchema = z.strictObject({
  type: z.string(),
  description: z.string().trim().default(""),
  optional: z.boolean().default(false),
});

const ATTRIBUTE_NAME = /^[a-z]\w{0,63}$/i;
/** CEL could not read these after a dot. */
const KEYWORDS = ["true", "false", "null", "in"];

/** With the names that JSON Schema has for them. */
const SCALARS = new Map<string, ValueType>([
  ["string", { kind: "string" }],
  ["int", { kind: "int" }],
  ["integer", { kind: "int" }],
  ["double", { kind: "double" }],
  ["number", { kind: "double" }],
  ["bool", { kind: "bool" }],
  ["boolean", { kind: "bool" }],
  ["timestamp", { kind: "timestamp" }],
  ["dyn", { kind: "dyn" }],
]);

export interface EventTypeFile {
  /** Null when the file has an error. */
  eventType: EventType | null;
  /** The type that the file names, broken or not, and the lines of the keys that other files can clash with. */
  heading: { type: string; typeLine: number; publisherLine: number } | null;
  problems: Problem[];
}

export function readEventTypeFile(file: string, bytes: Uint8Array): EventTypeFile {
  try {
    return readParts(file, bytes);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    return { eventType: null, heading: null, problems: [error.toProblem()] };
  }
}

function readParts(file: string, bytes: Uint8Array): EventTypeFile {
  const { frontmatter, fences, prose, problems } = readDocument(file, bytes, ["mapping"]);
  const yaml = parseYaml(frontmatter, problems);
  const head = yaml?.read(frontmatterSchema);
  const attributes = yaml && head ? readAttributes(yaml, head.attributes) : null;
  const mappings = fences.flatMap((fence) => {
    const mapping = parseYaml(fence, problems);
    return (mapping && readMapping(mapping, attributes)) ?? [];
  });

  const { type } = Object(yaml?.value);
  const heading =
    yaml && typeof type === "string"
      ? { type, typeLine: yaml.lineOf(["type"]), publisherLine: yaml.lineOf(["publisher"]) }
      : null;
  if (!head || !attributes || problems.some(({ severity }) => severity === "error")) {
    return { eventType: null, heading, problems };
  }
  const description = head.description ?? firstParagraph(prose);
  return { eventType: { ...head, description, attributes, mappings }, heading, problems };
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
  const [, kind, inner = "dyn"] = /^(list|map)(?:<(?:string,)?(.{1,100})>)?$/.exec(text) ?? [];
  if (kind !== "list" && kind !== "map") return SCALARS.get(text) ?? null;
  const of = readValueType(inner);
  return of && { kind, of };
}

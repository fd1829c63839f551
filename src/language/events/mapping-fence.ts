/** Reads a `mapping` fence and checks it against its event type's attributes. */
import * as z from "zod";
import type { Attribute, Mapping, ValueType } from "../event.ts";
import { checkExpression } from "../expressions/check.ts";
import { BOOL, DYN, describeType, fits, listOf, type ScopeTypes, STRING, TIMESTAMP } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { nearest } from "../nearest.ts";
import { FORGES, sourceOfRoute } from "./sources.ts";

const expression = z.string().trim().min(1);
const optionalExpression = expression.nullable().default(null);

const mappingSchema = z.strictObject({
  source: z
    .string()
    .regex(/^[a-z][a-z0-9_-]{0,63}$/, "it is part of a URL, so use lower-case letters, digits and hyphens")
    .refine((source) => !/[-_]previous$/.test(source), 'a name that ends in "previous" is kept for rotating secrets'),
  events: z.array(z.string().toLowerCase()).default([]),
  when: optionalExpression,
  for_each: optionalExpression,
  identity: optionalExpression,
  subject: expression.optional(),
  timestamp: optionalExpression,
  attributes: z.record(z.string(), expression).default({}),
  incomplete: z.record(z.string(), expression).default({}),
});

const DELIVERY: Record<string, ValueType> = {
  payload: DYN,
  headers: { kind: "map", of: STRING },
  received_at: STRING,
};
const WHOLE: ScopeTypes = { variables: DELIVERY };
const EACH: ScopeTypes = { variables: { ...DELIVERY, item: DYN } };

/** `declared` is null when the frontmatter could not be read. Problems are reported through `yaml`. */
export function readMapping(yaml: Yaml, declared: Record<string, Attribute> | null): Mapping | null {
  const mapping = yaml.read(mappingSchema);
  if (!mapping) return null;
  const scope = mapping.for_each === null ? WHOLE : EACH;

  function check(path: Path, source: string | null, wanted: ValueType, types = scope): void {
    if (source === null) return;
    const { type, problems } = checkExpression(source, types);
    for (const { offset, message } of problems) yaml.report(path, message, { offset });
    if (fits(type, wanted) || fits(type, asSent(wanted))) return;
    yaml.report(path, `"${path.at(-1)}" must be ${describeType(wanted)}, but this is ${describeType(type)}`);
  }

  checkSource(yaml, mapping);
  check(["for_each"], mapping.for_each, listOf(DYN), WHOLE);
  check(["when"], mapping.when, BOOL);
  check(["identity"], mapping.identity, DYN);
  check(["subject"], mapping.subject ?? null, DYN);
  check(["timestamp"], mapping.timestamp, TIMESTAMP);
  for (const [name, source] of Object.entries(mapping.attributes)) {
    check(["attributes", name], source, declared?.[name]?.type ?? DYN);
  }
  for (const [name, source] of Object.entries(mapping.incomplete)) check(["incomplete", name], source, BOOL);
  if (declared) checkNames(yaml, mapping, declared);
  return mapping;
}

/** A timestamp may be given as its text. */
function asSent(type: ValueType): ValueType {
  if (type.kind === "list" || type.kind === "map") return { kind: type.kind, of: asSent(type.of) };
  return type.kind === "timestamp" ? STRING : type;
}

function checkSource(yaml: Yaml, { source, events, for_each, identity, subject }: Mapping): void {
  if (subject !== undefined && identity === null) {
    yaml.report(["subject"], 'add an "identity", which tells one state of the subject from the next');
  }
  if (sourceOfRoute(source) !== source) {
    yaml.report(["source"], `write "${sourceOfRoute(source)}", whose mappings also take deliveries from ${source}`);
  }
  if (events.length > 0 && !FORGES.has(source)) {
    yaml.report(["events"], 'only a forge has an event header; use "when", which sees payload and headers');
  }
  if (for_each !== null && identity !== null && !/\bitem\b/.test(identity)) {
    yaml.report(["identity"], "identity must read item, or all the events of a delivery would count as one");
  }
}

function checkNames(yaml: Yaml, mapping: Mapping, declared: Record<string, Attribute>): void {
  const unmapped = Object.keys(declared).filter((name) => !Object.hasOwn(mapping.attributes, name));
  const missing = new Set(unmapped.filter((name) => !declared[name]?.optional));
  for (const name of Object.keys(mapping.attributes)) {
    if (Object.hasOwn(declared, name)) continue;
    const meant = nearest(name, unmapped);
    if (meant) missing.delete(meant);
    const cure = meant ? `did you mean "${meant}"?` : "declare it there";
    yaml.report(["attributes", name], `"${name}" is not among the frontmatter's attributes; ${cure}`);
  }
  for (const name of missing) {
    yaml.report(["attributes"], `the attribute "${name}" has no expression; give it one, or mark it optional`);
  }
  for (const name of Object.keys(mapping.incomplete)) {
    if (declared[name]?.type?.kind !== "list") yaml.report(["incomplete", name], `"${name}" is not a list attribute`);
  }
}

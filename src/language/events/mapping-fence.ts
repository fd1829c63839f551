/** Reads a `mapping` fence and checks it against its event type's attributes. */
import * as z from "zod";
import { groupBy } from "../../common/group-by.ts";
import { nearest } from "../../common/nearest.ts";
import { EVENT_SOURCES, kindOf } from "../../event-sources/registry.ts";
import { webhookKeys } from "../../event-sources/webhook/kind.ts";
import type { Attribute, ValueType } from "../event.ts";
import { checkExpression } from "../expressions/check.ts";
import { BOOL, DYN, describeType, fits, listOf, type ScopeTypes, STRING, TIMESTAMP } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { FORGES, sourceOfRoute } from "./sources.ts";

const expression = z.string().trim().min(1);
const optionalExpression = expression.nullable().default(null);

/** How a delivery becomes events. But for `source` and the keys of its kind of source, every value is CEL. */
export type Mapping = z.output<typeof mappingSchema>;

const mappingSchema = z.strictObject({
  source: z
    .string()
    .regex(/^[a-z][a-z0-9_-]{0,63}$/, "it is part of a URL, so use lower-case letters, digits and hyphens")
    .refine((source) => !/[-_]previous$/.test(source), 'a name that ends in "previous" is kept for rotating secrets')
    .describe("The sender's name, as in `POST /webhooks/SOURCE` and `WEBHOOK_SECRET_<SOURCE>`."),
  ...webhookKeys,
  when: optionalExpression.describe("Whether the delivery, or the item, gives an event."),
  for_each: optionalExpression.describe("A list in the payload. Each `item` may give an event."),
  identity: optionalExpression.describe(
    'Deliveries or items with the same value are one event. It may not be null or `""`.',
  ),
  subject: expression
    .optional()
    .describe("For a sender that repeats a state, the thing that it reports on. `identity` then names the state."),
  provisional: expression
    .optional()
    .describe("For Gitea, the condition under which the timeline is read to learn what has changed."),
  timestamp: optionalExpression.describe(
    "The event's time, by default that of receipt. For Unix seconds, write `timestamp(payload.time)`.",
  ),
  attributes: z.record(z.string(), expression).default({}).describe("An expression for each attribute."),
  incomplete: z
    .record(z.string(), expression)
    .default({})
    .describe("For a list attribute, the condition under which the sender has cut it short."),
});

export const fenceSchema = mappingSchema.extend(Object.assign({}, ...EVENT_SOURCES.map(({ keys }) => keys)) as object);

const DELIVERY: Record<string, ValueType> = {
  payload: DYN,
  headers: { kind: "map", of: STRING },
  received_at: STRING,
};
const WHOLE: ScopeTypes = { variables: DELIVERY };
const EACH: ScopeTypes = { variables: { ...DELIVERY, item: DYN } };

/** What the rest of its file tells a fence. */
interface Surroundings {
  /** Null when the frontmatter could not be read. */
  attributes: Record<string, Attribute> | null;
  /** The mappings of the shared files that it includes. Those of the fence's source fill in what it leaves out. */
  inherited: Mapping[];
  /** A shared file may leave attributes to the types that include it. */
  isShared: boolean;
}

/** Problems are reported through `yaml`. */
export function readMapping(yaml: Yaml, { attributes: declared, inherited, isShared }: Surroundings): Mapping | null {
  const described = Object.entries(declared ?? {}).map(([name, { description }]) => ({ name, description }));
  for (const key of ["attributes", "incomplete"]) yaml.expect([key], { keys: () => described });
  const written = yaml.read<Mapping>(fenceSchema);
  if (!written) return null;
  const mapping = [...inherited.filter(({ source }) => source === written.source), written].reduce(overlay);
  const scope = mapping.for_each === null ? WHOLE : EACH;

  function check(path: Path, source: string | null, wanted: ValueType, types = scope): void {
    if (source === null) return;
    yaml.expect(path, { expression: source, scope: () => types });
    const { type, problems } = checkExpression(source, types);
    for (const { offset, message } of problems) yaml.report(path, message, { offset });
    if (fits(type, wanted) || fits(type, asSent(wanted))) return;
    yaml.report(path, `"${path.at(-1)}" must be ${describeType(wanted)}, but this is ${describeType(type)}`);
  }

  checkSource(yaml, mapping);
  checkKind(yaml, mapping);
  check(["for_each"], mapping.for_each, listOf(DYN), WHOLE);
  check(["when"], mapping.when, BOOL);
  check(["identity"], mapping.identity, DYN);
  check(["subject"], mapping.subject ?? null, DYN);
  check(["provisional"], mapping.provisional ?? null, BOOL);
  if (mapping.provisional && !FORGES.get(mapping.source)?.answersProvisional) {
    yaml.report(["provisional"], `${mapping.source} cannot be asked what has changed; remove this key`);
  }
  check(["timestamp"], mapping.timestamp, TIMESTAMP);
  for (const [name, source] of Object.entries(mapping.attributes)) {
    check(["attributes", name], source, declared?.[name]?.type ?? DYN);
  }
  for (const [name, source] of Object.entries(mapping.incomplete)) check(["incomplete", name], source, BOOL);
  if (declared) checkNames(yaml, mapping, declared, isShared);
  return mapping;
}

/** What `later` leaves out is taken from `earlier`. */
function overlay(earlier: Mapping, later: Mapping): Mapping {
  const given = Object.entries(later).filter(([, value]) => value != null && Object(value).length !== 0);
  return {
    ...earlier,
    ...Object.fromEntries(given),
    attributes: { ...earlier.attributes, ...later.attributes },
    incomplete: { ...earlier.incomplete, ...later.incomplete },
  };
}

export function oneForEachSource(mappings: Mapping[]): Mapping[] {
  return [...groupBy(mappings, ({ source }) => source).values()].map((ofSource) => ofSource.reduce(overlay));
}

/** A timestamp may be given as its text. */
function asSent(type: ValueType): ValueType {
  if (type.kind === "list" || type.kind === "map") return { kind: type.kind, of: asSent(type.of) };
  return type.kind === "timestamp" ? STRING : type;
}

function checkSource(yaml: Yaml, { source, for_each, identity, subject }: Mapping): void {
  if (subject !== undefined && identity === null) {
    yaml.report(["subject"], 'add an "identity", which tells one state of the subject from the next');
  }
  if (sourceOfRoute(source) !== source) {
    yaml.report(["source"], `write "${sourceOfRoute(source)}", whose mappings also take deliveries from ${source}`);
  }
  if (for_each !== null && identity !== null && !/\bitem\b/.test(identity)) {
    yaml.report(["identity"], "identity must read item, or all the events of a delivery would count as one");
  }
}

function checkKind(yaml: Yaml, mapping: Mapping): void {
  const kind = kindOf(mapping);
  for (const other of EVENT_SOURCES.filter((one) => one !== kind)) {
    for (const key of Object.keys(other.keys).filter((key) => !(key in kind.keys) && key in Object(yaml.value))) {
      const cure =
        other.name in other.keys && !(kind.name in kind.keys) ? `add "${other.name}", or remove it` : "remove it";
      yaml.report([key], `"${key}" is for a ${other.name}, and this mapping is for a ${kind.name}; ${cure}`);
    }
  }
  if (kind.readerName && FORGES.has(mapping.source)) {
    yaml.report(["source"], `${mapping.source} is a forge's name; give this ${kind.name} a name of its own`);
  }
  kind.check?.(mapping, yaml);
}

function checkNames(yaml: Yaml, mapping: Mapping, declared: Record<string, Attribute>, isShared: boolean): void {
  const unmapped = Object.keys(declared).filter((name) => !Object.hasOwn(mapping.attributes, name));
  const missing = new Set(unmapped.filter((name) => !isShared && !declared[name]?.optional));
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

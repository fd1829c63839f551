/** A step's `with` against its action's input schema: literal values by value, templates by type. */

import type { ActionSignature } from "../action.ts";
import type { ValueType } from "../event.ts";
import { readEnvelope } from "../events/envelope.ts";
import { describeType, fits, own, typeOfSchema } from "../expressions/types.ts";
import type { Path } from "../files/yaml.ts";
import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { memoizeWeakly } from "../memoize.ts";
import { holdsTemplate, isLiteral, isTemplate } from "../templates/template.ts";
import { checkIssueInput, requireEventRepo, withImpliedBraces } from "./issue-steps.ts";
import { fitting } from "./json-schema.ts";
import { unknownName } from "./messages.ts";
import type { Place } from "./place.ts";
import { valueSchema } from "./typed-values.ts";
import { checkUntyped } from "./untyped.ts";

const schemaOf = memoizeWeakly((action: ActionSignature) => fitting<JsonObject>(action.input, true));

export function readInput(place: Place, path: Path, action: ActionSignature, written: JsonObject): JsonObject {
  const isIssueStep = action.name.startsWith("issue.");
  const input = place.yaml.readRightKeys(schemaOf(action), path, isIssueStep ? withImpliedBraces(written) : written);

  if (action.name === "event.publish") readPublished(place, path, input);
  checkTemplates(place, path, input, action.input);
  if (isIssueStep) checkIssueInput(place, path, input);
  if (isIssueStep && !input.repo && !written.repo) requireEventRepo(place, path);
  return input;
}

function checkTemplates(place: Place, path: Path, value: Json, schema: Json | undefined): void {
  const { type, items, properties, additionalProperties } = isJsonObject(schema) ? schema : ({} as JsonObject);
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) checkTemplates(place, [...path, index], item, items);
  } else if (isJsonObject(value)) {
    for (const [key, part] of Object.entries(value)) {
      const property = isJsonObject(properties) && Object.hasOwn(properties, key) ? properties[key] : undefined;
      checkTemplates(place, [...path, key], part, property ?? additionalProperties);
    }
  } else if (typeof value === "number" && !type) {
    checkUntyped(place.yaml, path, value, "warning");
  } else if (typeof value === "string") {
    const given = place.template(path, value);
    if (!isTemplate(value)) return;
    const wanted = isJsonObject(schema) ? typeOfSchema(schema) : given;
    // A list that stands in a list spreads into it.
    const spreads = typeof path.at(-1) === "number" && given.kind === "list";
    if (!canFill(given, wanted) && !(spreads && canFill(given.of, wanted))) {
      const name = path.findLast((part) => typeof part === "string");
      place.yaml.report(path, `"${name}" takes ${describeType(wanted)}, but this gives ${describeType(given)}`);
    }
  }
}

function canFill(type: ValueType, wanted: ValueType): boolean {
  if (wanted.kind === "string" || wanted.kind === "timestamp") return true;
  if (wanted.kind === "double" && (type.kind === "int" || type.kind === "timestamp")) return true;
  return fits(type, wanted);
}

/** Changes `input` in place: its written-out attributes become what their types make of them. */
function readPublished({ yaml, surroundings }: Place, path: Path, input: JsonObject): void {
  const { type, attributes } = input;
  if (!isLiteral(type)) return;
  const { eventTypes } = surroundings.vocabulary;
  const known = eventTypes.get(type)?.attributes;
  if (!known) {
    yaml.report([...path, "type"], unknownName("event type", type, eventTypes.keys()));
    return;
  }
  const read = readEnvelope({ type }, eventTypes, { via: "api" });
  if ("reason" in read && read.status === 403) {
    yaml.report([...path, "type"], `${read.reason} Publish a type of your own, from a file in event-types/`);
    return;
  }
  if (isTemplate(attributes)) return;
  const given = Object.keys(attributes ?? {});
  for (const name of given.filter((name) => !Object.hasOwn(known, name))) {
    yaml.report([...path, "attributes", name], unknownName("attribute", name, Object.keys(known)));
  }
  for (const [name, value] of Object.entries(isJsonObject(attributes) ? attributes : {})) {
    const declared = own(known, name)?.type;
    if (!declared || value === null || holdsTemplate(value)) continue;
    Object(attributes)[name] = yaml.read(valueSchema(declared), [...path, "attributes", name], value);
  }
  const missing = Object.keys(known).filter((name) => !known[name]?.optional && !given.includes(name));
  if (missing.length > 0)
    yaml.report([...path, "attributes"], `${type} also needs the attributes ${missing.join(", ")}`);
}

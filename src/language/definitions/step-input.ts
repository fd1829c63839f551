/** A step's `with` against its action's input schema: literal values by value, templates by type. */

import type { ActionSignature } from "../action.ts";
import type { ValueType } from "../event.ts";
import { readEnvelope } from "../events/envelope.ts";
import { describeType, fits, typeOfSchema } from "../expressions/types.ts";
import type { Path } from "../files/yaml.ts";
import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { memoizeWeakly } from "../memoize.ts";
import { isLiteral, isTemplate } from "../templates/template.ts";
import { checkIssueInput, requireEventRepo, withImpliedBraces } from "./issue-steps.ts";
import { fitting } from "./json-schema.ts";
import { unknownName } from "./messages.ts";
import type { Place } from "./place.ts";

const schemaOf = memoizeWeakly((action: ActionSignature) => fitting<JsonObject>(action.input, true));

export function readInput(place: Place, path: Path, action: ActionSignature, written: JsonObject): JsonObject {
  const isIssueStep = action.name.startsWith("issue.");
  const input = place.yaml.readRightKeys(schemaOf(action), path, isIssueStep ? withImpliedBraces(written) : written);

  checkTemplates(place, path, input, action.input);
  if (isIssueStep) checkIssueInput(place, path, input);
  if (isIssueStep && !input.repo && !written.repo) requireEventRepo(place, path);
  if (action.name === "event.publish") checkPublished(place, path, input);
  return input;
}

function checkTemplates(place: Place, path: Path, value: Json, schema: Json | undefined): void {
  const { items, properties, additionalProperties } = isJsonObject(schema) ? schema : ({} as JsonObject);
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) checkTemplates(place, [...path, index], item, items);
  } else if (isJsonObject(value)) {
    for (const [key, part] of Object.entries(value)) {
      const property = isJsonObject(properties) && Object.hasOwn(properties, key) ? properties[key] : undefined;
      checkTemplates(place, [...path, key], part, property ?? additionalProperties);
    }
  } else if (typeof value === "string") {
    const type = place.template(path, value);
    if (!isTemplate(value)) return;
    const wanted = isJsonObject(schema) ? typeOfSchema(schema) : type;
    // A list that stands in a list spreads into it.
    const spreads = typeof path.at(-1) === "number" && type.kind === "list";
    if (!canFill(type, wanted) && !(spreads && canFill(type.of, wanted))) {
      const name = path.findLast((part) => typeof part === "string");
      place.yaml.report(path, `"${name}" takes ${describeType(wanted)}, but this gives ${describeType(type)}`);
    }
  }
}

function canFill(type: ValueType, wanted: ValueType): boolean {
  if (wanted.kind === "string" || wanted.kind === "timestamp") return true;
  if (wanted.kind === "double" && (type.kind === "int" || type.kind === "timestamp")) return true;
  return fits(type, wanted);
}

function checkPublished({ yaml, surroundings }: Place, path: Path, { type, attributes }: JsonObject): void {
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
  const missing = Object.keys(known).filter((name) => !known[name]?.optional && !given.includes(name));
  if (missing.length > 0)
    yaml.report([...path, "attributes"], `${type} also needs the attributes ${missing.join(", ")}`);
}

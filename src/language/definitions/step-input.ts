/** A step's `with` against its action's input schema: literal values by value, templates by type. */

import type { ActionSignature } from "../../actions/action.ts";
import { actionNamed } from "../../actions/registry.ts";
import { isJsonObject, type Json, type JsonObject } from "../../common/json.ts";
import type { ValueType } from "../event.ts";
import { describeType, fits, typeOfSchema } from "../expressions/types.ts";
import type { Path } from "../files/yaml.ts";
import { isLiteral, isTemplate } from "../templates/template.ts";
import type { ExpressionChecker } from "./checker.ts";
import { defaultIssue } from "./default-issue.ts";
import { checkIssueInput, checkRepoName, requireEventRepo, withImpliedBraces } from "./issue-steps.ts";
import { fitting } from "./json-schema.ts";
import { checkTrackerName } from "./tracker-names.ts";
import { valueSchema } from "./typed-values.ts";
import { checkUntyped } from "./untyped.ts";

export function readInput(
  checker: ExpressionChecker,
  path: Path,
  action: ActionSignature,
  written: JsonObject,
): JsonObject {
  const { yaml, fileScope } = checker;
  const { writesToTracker, repositories, check } = actionNamed(action.name);
  const schema = fitting<JsonObject>(action.input, true);
  const { while: state, ...others } = written;
  if (writesToTracker && state !== undefined) {
    yaml.report([...path, "while"], '"while" is a key of a rule\'s "task"; here, use "condition"');
  }
  const defaults = writesToTracker && "number" in Object(action.input.properties) ? defaultIssue(checker, written) : {};
  const named: JsonObject = isLiteral(written.tracker) ? { tracker: written.tracker.trim().toLowerCase() } : {};
  const given = writesToTracker ? { ...defaults, ...withImpliedBraces(others), ...named } : written;
  const input = yaml.readRightKeys(schema, path, given);

  const { eventTypes, trackers } = fileScope.vocabulary;
  check?.(input, path, { yaml, eventTypes, readAs: (type, at, value) => yaml.read(valueSchema(type), at, value) });
  const own = Object.entries(input).filter(([key]) => !Object.hasOwn(defaults, key));
  checkTemplates(checker, path, Object.fromEntries(own), action.input);
  for (const key of repositories) checkRepoName(yaml, [...path, key], input[key], trackers);
  if (writesToTracker) checkTrackerName(yaml, [...path, "tracker"], input.tracker, trackers);
  if (writesToTracker) checkIssueInput(checker, path, input);
  if (writesToTracker && !input.repo && !written.repo) requireEventRepo(checker, path);
  return input;
}

function checkTemplates(checker: ExpressionChecker, path: Path, value: Json, schema: Json | undefined): void {
  const { type, items, properties, additionalProperties } = isJsonObject(schema) ? schema : ({} as JsonObject);
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) checkTemplates(checker, [...path, index], item, items);
  } else if (isJsonObject(value)) {
    for (const [key, part] of Object.entries(value)) {
      const property = isJsonObject(properties) && Object.hasOwn(properties, key) ? properties[key] : undefined;
      checkTemplates(checker, [...path, key], part, property ?? additionalProperties);
    }
  } else if (typeof value === "number" && !type) {
    checkUntyped(checker.yaml, path, value, "warning");
  } else if (typeof value === "string") {
    const given = checker.template(path, value);
    if (!isTemplate(value)) return;
    const wanted = isJsonObject(schema) ? typeOfSchema(schema) : given;
    // A list that stands in a list spreads into it.
    const spreads = typeof path.at(-1) === "number" && given.kind === "list";
    if (!canFill(given, wanted) && !(spreads && canFill(given.of, wanted))) {
      const name = path.findLast((part) => typeof part === "string");
      checker.yaml.report(path, `"${name}" takes ${describeType(wanted)}, but this gives ${describeType(given)}`);
    }
  }
}

function canFill(type: ValueType, wanted: ValueType): boolean {
  if (wanted.kind === "string" || wanted.kind === "timestamp") return true;
  if (wanted.kind === "double" && (type.kind === "int" || type.kind === "timestamp")) return true;
  return fits(type, wanted);
}

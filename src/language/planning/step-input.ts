/** Fills in a step's `with`, guided by its action's input schema. */

import { actionNamed } from "../../actions/registry.ts";
import { messageOf } from "../../common/errors.ts";
import { isJsonObject, type Json, type JsonObject, type JsonSchema } from "../../common/json.ts";
import { findAction } from "../actions/find.ts";
import type { Rule, Step } from "../definition.ts";
import { cleanText } from "../events/values.ts";
import { ExpressionError } from "../expressions/error.ts";
import type { Scope } from "../expressions/scope.ts";
import { mapValues, own } from "../expressions/types.ts";
import { textOf } from "../expressions/values.ts";
import type { Cause, PlannedStep } from "../plan.ts";
import { isBlock } from "../templates/blocks.ts";
import { CHAT_TEXT } from "../templates/chat.ts";
import { fillChat, fillMarkdown, fillText, written } from "../templates/fill.ts";
import { inert } from "../templates/inert.ts";
import { pathsOf, soleHole, type Template } from "../templates/template.ts";
import { type Compiled, compiledFor, pathsIn } from "./compiled.ts";
import { type Evaluation, NoEventError, originOf } from "./evaluation.ts";
import { completeIssueInput } from "./issue-input.ts";
import { kindOfNumber, mayNumberApart } from "./number-origin.ts";
import { validateJson } from "./schema.ts";

type Templates = (text: string) => Template;

export function readsSteps(paths: readonly (readonly unknown[])[]): boolean {
  return paths.some(([variable]) => variable === "steps");
}

/** Names the part of a rule that failed. */
export function inPart<Result>(part: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw locate(part, error);
  }
}

export function locate(part: string, error: unknown): Error {
  return error instanceof NoEventError ? error : new ExpressionError(`${part}: ${messageOf(error)}`);
}

/** Without its input. */
export function plannedStep({ id: rule, rollback }: Rule, item: string, step: Step, cause: Cause): PlannedStep {
  const { id, phase, action, version, affinity } = step;
  const origin = originOf(cause);
  return { rule, item, step: id, phase, action, version, affinity, rollback, origin, input: {}, deferred: null };
}

/** With `preview`, a `{{ }}` that reads `steps` stands as written, and the inputs that have one are not checked. */
export function fillStep(step: Step, evaluation: Evaluation, scope: Scope, preview = false): JsonObject {
  const action = findAction(step.action, step.version, evaluation.vocabulary);
  if (!action) throw new ExpressionError(`there is no action ${step.action}`);
  const compiled = compiledFor(evaluation.definition);
  const templates: Templates = preview ? (text) => withoutSteps(compiled.template(text)) : compiled.template;
  const open = Object.keys(step.with).filter(
    (name) => preview && readsSteps(pathsIn(step.with[name] ?? null, compiled)),
  );

  const descriptor = actionNamed(step.action);
  const filled = Object.entries(step.with).flatMap(([name, given]): [string, Json][] => {
    const value = inPart(name, () => fill(given, propertyOf(action.input, name), name, templates, scope));
    return value === null && !descriptor.writesToTracker ? [] : [[name, value]];
  });
  const input = Object.fromEntries(filled);
  const derived = descriptor.writesToTracker ? completeIssueInput(descriptor, input, evaluation, open) : {};
  const [problem] = open.length > 0 ? [] : validateJson(action.input, input);
  if (problem) throw new ExpressionError(problem);
  const { number } = step.with;
  const needsKind = descriptor.writesToTracker && mayNumberApart(evaluation.cause, input.tracker);
  const kind = needsKind && typeof number === "string" ? kindOfNumber(templates(number), scope) : {};
  return { ...kind, ...input, ...derived };
}

function withoutSteps(template: Template): Template {
  return template.map((part) => {
    if (typeof part === "string" || !readsSteps(pathsOf([part]))) return part;
    return isBlock(part) ? part.text : `{{${part.source}}}`;
  });
}

function schemaAt(schema: Json | undefined): JsonSchema {
  return isJsonObject(schema) ? schema : {};
}

function propertyOf(schema: JsonSchema, name: string): JsonSchema {
  return schemaAt(own(schemaAt(schema.properties), name) ?? schema.additionalProperties);
}

function markdownField(schema: JsonSchema, name: string): "title" | "body" | null {
  if (schema.contentMediaType !== "text/markdown") return null;
  return name === "title" ? "title" : "body";
}

function fill(given: Json, schema: JsonSchema, name: string, templates: Templates, scope: Scope): Json {
  if (isJsonObject(given)) {
    return mapValues(given, (value, key) => fill(value, propertyOf(schema, key), key, templates, scope));
  }
  if (Array.isArray(given)) {
    const items = schemaAt(schema.items);
    return given.flatMap((element) => {
      const hole = typeof element === "string" && items.type !== "array" ? soleHole(templates(element)) : null;
      const value = hole && written(hole.expression.json(scope), scope);
      if (Array.isArray(value)) return value.map((part) => conform(part, items, name));
      return [hole ? conform(value, items, name) : fill(element, items, name, templates, scope)];
    });
  }
  if (typeof given !== "string") return given;

  const template = templates(given);
  const field = markdownField(schema, name);
  if (field) return fillMarkdown(template, scope, field);
  if (schema.contentMediaType === CHAT_TEXT) return fillChat(template, scope);
  const hole = schema.type === "string" ? null : soleHole(template);
  return hole ? conform(written(hole.expression.json(scope), scope), schema, name) : fillText(template, scope);
}

/** A value that a `{{ }}` gave whole. Where the schema wants text it becomes text, and in Markdown it is inert. */
function conform(value: Json, schema: JsonSchema, name: string): Json {
  if (schema.type === "string" || typeof value === "string") {
    const text = cleanText(textOf(value));
    const field = markdownField(schema, name);
    return field ? inert(text, field) : text;
  }
  if (Array.isArray(value)) return value.map((element) => conform(element, schemaAt(schema.items), name));
  return isJsonObject(value) ? mapValues(value, (part, key) => conform(part, propertyOf(schema, key), key)) : value;
}

export function fillTexts(given: string[], compiled: Compiled, scope: Scope): string[] {
  return [fill(given, { items: { type: "string" } }, "", compiled.template, scope)].flat().map(textOf);
}

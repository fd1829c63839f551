/** Fills in a step's `with`, guided by its action's input schema. */

import { BUILTIN_ACTIONS } from "../actions/builtin.ts";
import { findAction } from "../actions/find.ts";
import type { Step } from "../definition.ts";
import { messageOf } from "../errors.ts";
import { cleanText } from "../events/values.ts";
import { ExpressionError } from "../expressions/error.ts";
import type { Scope } from "../expressions/scope.ts";
import { mapValues, own } from "../expressions/types.ts";
import { textOf } from "../expressions/values.ts";
import { isJsonObject, type Json, type JsonObject, type JsonSchema } from "../json.ts";
import { CHAT_TEXT } from "../templates/chat.ts";
import { fillChat, fillMarkdown, fillText, written } from "../templates/fill.ts";
import { inert } from "../templates/inert.ts";
import { soleHole, type Template } from "../templates/template.ts";
import { type Compiled, compiledFor, pathsIn } from "./compiled.ts";
import { completeIssueInput } from "./issue-input.ts";
import { validateJson } from "./schema.ts";
import { NoEventError, type Setting } from "./setting.ts";

type Templates = (text: string) => Template;

export function readsSteps(paths: readonly (readonly unknown[])[]): boolean {
  return paths.some(([variable]) => variable === "steps");
}

/** Names the part of a rule that failed. */
export function within<Result>(part: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw locate(part, error);
  }
}

export function locate(part: string, error: unknown): Error {
  return error instanceof NoEventError ? error : new ExpressionError(`${part}: ${messageOf(error)}`);
}

/** With `preview`, a `{{ }}` that reads `steps` stands as written, and the inputs that have one are not checked. */
export function fillStep(step: Step, setting: Setting, scope: Scope, preview = false): JsonObject {
  const action = findAction(step.action, step.version, setting.vocabulary);
  if (!action) throw new ExpressionError(`there is no action ${step.action}`);
  const compiled = compiledFor(setting.definition);
  const templates: Templates = preview ? (text) => withoutSteps(compiled.template(text)) : compiled.template;
  const open = Object.keys(step.with).filter(
    (name) => preview && readsSteps(pathsIn(step.with[name] ?? null, compiled)),
  );

  const isIssueStep = step.action.startsWith("issue.") && BUILTIN_ACTIONS.includes(action);
  const filled = Object.entries(step.with).flatMap(([name, given]): [string, Json][] => {
    const value = within(name, () => fill(given, propertyOf(action.input, name), name, templates, scope));
    return value === null && !isIssueStep ? [] : [[name, value]];
  });
  const input = Object.fromEntries(filled);
  const derived = isIssueStep ? completeIssueInput(step.action, input, setting, open) : {};
  const [problem] = open.length > 0 ? [] : validateJson(action.input, input);
  if (problem) throw new ExpressionError(problem);
  return { ...input, ...derived };
}

function withoutSteps(template: Template): Template {
  return template.map((part) =>
    typeof part !== "string" && readsSteps(part.expression.paths) ? `{{${part.source}}}` : part,
  );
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

export function fillTexts(given: string[], compiled: Compiled, scope: Scope): Json {
  return fill(given, { items: { type: "string" } }, "", compiled.template, scope);
}

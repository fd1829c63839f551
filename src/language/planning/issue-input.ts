/** What the issue steps need beyond their templates: defaults, and values in the form that trackers take. */
import { resolveDue } from "../calendar/due.ts";
import { parseDuration } from "../duration.ts";
import { ExpressionError } from "../expressions/error.ts";
import { showValue } from "../expressions/expression.ts";
import { readTime } from "../expressions/functions/dates.ts";
import { own } from "../expressions/types.ts";
import { textOf } from "../expressions/values.ts";
import { isJsonObject, type Json, type JsonObject, type JsonSchema } from "../json.ts";
import { repositoryOf, type Setting } from "./setting.ts";

const MAX_KEY_LENGTH = 500;

/** The steps that `task` and `resolve` stand for. */
export function isPlainIssueStep(action: string): boolean {
  return opensIssue(action) || action === "issue.resolve";
}

export function opensIssue(action: string): boolean {
  return action === "issue.create" || action === "issue.upsert";
}

/** Labels and user names, without the empty ones and those that repeat another in any letter case. */
export function distinctNames(given: Json): string[] {
  const seen = new Set<string>();
  return (Array.isArray(given) ? given : [given])
    .map((name) => textOf(name).trim())
    .filter((name) => name !== "" && seen.size < seen.add(name.toLowerCase()).size);
}

/** Changes `input` in place. The inputs named in `open` still wait for an earlier step, and are left alone. */
export function completeIssueInput(action: string, input: JsonObject, setting: Setting, open: string[]): void {
  const { cause, definition } = setting;
  if (opensIssue(action)) {
    input.body ??= "";
    input.labels ??= [];
    input.assignees ??= [];
  }
  if (input.key !== undefined && input.order === undefined) input.order = cause.now;
  input.repo ??= repositoryOf(undefined, cause);

  for (const [name, value] of Object.entries(input)) {
    if (open.includes(name)) continue;
    const text = typeof value === "string" ? value.trim() : "";
    if (/(labels|assignees)$/.test(name)) input[name] = distinctNames(value);
    else if (/repo$/.test(name)) input[name] = repositoryOf(text, cause);
    else if (/^(milestone|due|comment)$/.test(name) && text === "") delete input[name];
    else if (name === "due") input.due = resolveDue(text, cause.now, definition);
    else if (name === "reopen_within") parseDuration(text);
    else if (name === "order") input.order = readOrder(value, definition.timezone);
    else if (name === "key") input.key = readKey(textOf(value).trim());
  }
}

function readOrder(value: Json, zone: string): number {
  if (typeof value === "number") return value;
  if (typeof value !== "string") throw new ExpressionError(`order must be a number or a time, not ${showValue(value)}`);
  return /^\d{1,15}$/.test(value) ? Number(value) : readTime(value, zone).getTime();
}

function readKey(key: string): string {
  if (key.length <= MAX_KEY_LENGTH) return key;
  throw new ExpressionError(`key has ${key.length} characters, and may have ${MAX_KEY_LENGTH}: use truncate()`);
}

/** Filling in has made texts and lists what they must be. This is the rest, and spares a plain task the validator. */
export function checkPlainIssue(schema: JsonSchema, input: JsonObject): string[] {
  const properties = isJsonObject(schema.properties) ? schema.properties : {};
  const required = Array.isArray(schema.required) ? schema.required : [];
  return Object.entries(properties).flatMap(([name, property]) => {
    const value = own(input, name);
    if (!isJsonObject(property) || (value === undefined && !required.includes(name))) return [];
    if (value === undefined || (value === "" && property.minLength)) return `${name} is empty`;
    const choices = property.type === "boolean" ? [true, false] : property.enum;
    if (!Array.isArray(choices) || choices.includes(value)) return [];
    return `${name} must be one of ${choices.join(", ")}, not ${showValue(value)}`;
  });
}

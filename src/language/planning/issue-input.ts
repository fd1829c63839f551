/** What the issue steps need beyond their templates: defaults, and values in the form that trackers take. */

import type { Action } from "../../actions/action.ts";
import { parseDuration } from "../../common/duration.ts";
import { isLargeInt, type Json, type JsonObject } from "../../common/json.ts";
import { distinctNames } from "../../common/names.ts";
import { kindOf } from "../../trackers/registry.ts";
import { resolveDue } from "../calendar/due.ts";
import { ExpressionError } from "../expressions/error.ts";
import { showValue } from "../expressions/expression.ts";
import { readTime } from "../expressions/functions/dates.ts";
import { textOf } from "../expressions/values.ts";
import { type Evaluation, repositoryOf } from "./evaluation.ts";

const MAX_KEY_LENGTH = 500;

/**
 * Changes `input` in place. The inputs named in `open` still wait for an earlier step, and are left alone. Gives what
 * the step has to know besides, which no file may write.
 */
export function completeIssueInput(
  action: Action,
  input: JsonObject,
  evaluation: Evaluation,
  open: string[],
): JsonObject {
  const { cause, definition } = evaluation;
  const isTime = input.order !== undefined && !open.includes("order") && orderAsNumber(input.order) === null;
  if (action.opensIssue) {
    input.body ??= "";
    input.labels ??= [];
    input.assignees ??= [];
  }
  if (input.key !== undefined && input.order === undefined) input.order = Date.parse(cause.now);
  input.repo ??= repositoryOf(undefined, cause);

  for (const [name, value] of Object.entries(input)) {
    if (open.includes(name)) continue;
    const text = typeof value === "string" ? value.trim() : "";
    if (/(labels|assignees)$/.test(name)) input[name] = distinctNames([value].flat().map(textOf));
    else if (action.repositories.includes(name)) input[name] = repositoryOf(text, cause);
    else if (/^(milestone|due|comment)$/.test(name) && text === "") delete input[name];
    else if (name === "due") input.due = resolveDue(text, cause.now, definition);
    else if (name === "tracker") requireTracker(text, evaluation);
    else if (name === "reopen_within") parseDuration(text);
    else if (name === "order")
      input.order = orderAsNumber(value) ?? readTime(textOf(value), definition.timezone).getTime();
    else if (name === "key") input.key = readKey(textOf(value).trim());
  }
  return isTime ? { order_is_time: true } : {};
}

function requireTracker(name: string, { vocabulary: { trackers } }: Evaluation): void {
  if (!trackers || kindOf(name, trackers)) return;
  throw new ExpressionError(`tracker must be one of ISSUE_SINK, not ${showValue(name)}`);
}

/** Null for text that is no number, and so has to be a time. */
function orderAsNumber(value: Json): number | null {
  if (typeof value === "number") return value;
  if (isLargeInt(value)) return Number(value.$int);
  if (typeof value !== "string") throw new ExpressionError(`order must be a number or a time, not ${showValue(value)}`);
  return /^\d{1,20}$/.test(value) ? Number(value) : null;
}

export function readKey(key: string): string {
  if (key.length <= MAX_KEY_LENGTH) return key;
  throw new ExpressionError(`key has ${key.length} characters, and may have ${MAX_KEY_LENGTH}: use truncate()`);
}

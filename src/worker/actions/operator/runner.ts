/** What the three ways of running an action have in common. */

import { isJsonObject, type JsonObject, type JsonSchema, readJson } from "../../../common/json.ts";
import type { OperatorAction } from "../../../language/actions/operator-action.ts";
import type { Scope } from "../../../language/expressions/scope.ts";
import type { StepOutput } from "../../../language/plan.ts";

const MAX_DEPTH = 64;

export interface Invocation {
  action: OperatorAction;
  input: JsonObject;
  secrets: Record<string, string>;
  variables: Record<string, string>;
  /** The three above, for templates. */
  scope: Scope;
  /** The folder of the action's file on this worker. */
  folder: string;
  /** The same on every attempt at this step. */
  idempotencyKey: string;
  attempt: number;
  runId: string;
  workerId: string;
  /** When it fires, the runner stops its work and rejects with the reason. */
  signal: AbortSignal;
}

export interface ActionReply {
  code: number;
  output: StepOutput;
}

/** One attempt went wrong. */
export class AttemptFailure extends Error {
  override readonly name = "AttemptFailure";

  constructor(
    message: string,
    readonly details: {
      code?: number;
      /** Another attempt would fare no better. */
      final?: boolean;
      retryAfterMs?: number;
      /** What the other side said. It is not cut short here, because half a secret could not be recognised. */
      said?: string;
    } = {},
  ) {
    super(message);
  }
}

/** A JSON object is the output, and so is an array unless `schema` asks for an object. Anything else is its `text`. */
export function outputOf(text: string, schema: JsonSchema = {}): StepOutput {
  if (text.trim() === "") return schema.type === "array" ? [] : {};
  let value: unknown;
  try {
    value = readJson(text);
  } catch {
    // Plain text, then.
  }
  const isList = Array.isArray(value) && schema.type !== "object";
  if (!isList && !isJsonObject(value)) return { text: text.replace(/\r?\n$/, "") };
  if (isDeeperThan(MAX_DEPTH, value)) {
    throw new AttemptFailure(`its output is nested more than ${MAX_DEPTH} levels deep`, { final: true });
  }
  return value as StepOutput;
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((part) => isDeeperThan(levels - 1, part));
}

/** What the three ways of running an action have in common. */
import type { OperatorAction } from "../../../language/actions/operator-action.ts";
import type { Scope } from "../../../language/expressions/scope.ts";
import { isJsonObject, type JsonObject, readJson } from "../../../language/json.ts";

export const MAX_OUTPUT_BYTES = 1024 * 1024;
const MAX_DEPTH = 64;
const MAX_QUOTED = 2000;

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

export interface Reply {
  code: number;
  output: JsonObject;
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

/** Both ends of a long text: a reply starts with its reason, and a program's output ends with it. */
export function excerpt(said: string): string {
  const text = said.trim();
  return text.length <= MAX_QUOTED ? text : `${text.slice(0, MAX_QUOTED / 4)} … ${text.slice(-0.75 * MAX_QUOTED)}`;
}

/** A JSON object is the output. Anything else is its `text`. */
export function outputOf(text: string): JsonObject {
  if (text.trim() === "") return {};
  let value: unknown;
  try {
    value = readJson(text);
  } catch {
    // Plain text, then.
  }
  if (!isJsonObject(value)) return { text: text.replace(/\r?\n$/, "") };
  if (isDeeperThan(MAX_DEPTH, value)) {
    throw new AttemptFailure(`its output is nested more than ${MAX_DEPTH} levels deep`, { final: true });
  }
  return value;
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((part) => isDeeperThan(levels - 1, part));
}

import type { ActionSignature } from "../action.ts";
import type { Json, JsonObject } from "../json.ts";

export interface HttpRunner {
  type: "http";
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  url: string;
  headers: Record<string, string>;
  /** Without one, a method that has a body sends the input. */
  body?: Json;
  /** The secret that signs the request. */
  sign_with: string;
  /** Statuses that count as success, beside 2xx. */
  accept: number[];
}

/** One argument, or options with their values. */
export type Argument = string | Record<string, string>;

export interface CommandRunner {
  type: "command";
  argv: [program: string, ...Argument[]];
  env: Record<string, string>;
  /** Whether the program may take an argument that starts with a dash for an option. */
  reads_options: boolean;
  /** Exit codes that count as success, beside 0. */
  accept: number[];
}

export interface FunctionRunner {
  type: "function";
  module: string;
  export: string;
}

/** One version of one of the operator's actions, as its file says. Times are in milliseconds. */
export interface OperatorAction extends ActionSignature {
  /** The folder of actions that holds it: from the project's folder when it is inside that, else absolute. */
  source: string;
  /** Its path in that folder. */
  file: string;
  capability: string;
  timeout: number;
  retry: { attempts: number; delay: number; max_delay: number };
  max_per_worker: number | null;
  exclusive: boolean;
  /** Names only. The values are in the worker's environment. */
  secrets: string[];
  variables: string[];
  undo: { action: string; version: number | null; with: JsonObject | null } | null;
  runner: HttpRunner | CommandRunner | FunctionRunner;
}

export const DEFAULT_SIGNING_SECRET = "ACTION_SIGNING_SECRET";

/** How the catalogue and the lists know one version. */
export function actionId({ name, version }: Pick<ActionSignature, "name" | "version">): string {
  return `${name}@${version}`;
}

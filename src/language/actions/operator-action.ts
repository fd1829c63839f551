import type * as z from "zod";
import type { ActionSignature } from "../../actions/action.ts";
import type { JsonObject } from "../../common/json.ts";
import type { commandSchema, functionSchema, httpSchema } from "./schema.ts";

export type HttpRunner = { type: "http" } & z.output<typeof httpSchema>;
export type FunctionRunner = { type: "function" } & z.output<typeof functionSchema>;

/** One argument, or options with their values. */
export type Argument = string | Record<string, string>;

export interface CommandRunner extends Omit<z.output<typeof commandSchema>, "argv"> {
  type: "command";
  argv: [program: string, ...Argument[]];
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

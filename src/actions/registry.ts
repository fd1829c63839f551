/** Finds the descriptor of a step's action. Code outside this folder asks that, and never compares an action's name. */
import type { JsonObject } from "../common/json.ts";
import { type Action, defineAction } from "./action.ts";
import * as builtIn from "./built-in.ts";

/** Refuses an action that could write to a repository without the policy's knowledge. */
export function register(actions: Action[]): ReadonlyMap<string, Action> {
  for (const { name, repositories, input } of actions) {
    if (!Array.isArray(repositories))
      throw new Error(`The action ${name} must list the "repositories" that it changes.`);
    const inputs = Object(input.properties);
    const unlisted = Object.keys(inputs).find((key) => /repo(sitory)?$/.test(key) && !repositories.includes(key));
    if (unlisted) throw new Error(`The action ${name} must list its input "${unlisted}" among its "repositories".`);
    const unknown = repositories.find((key) => inputs[key]?.type !== "string");
    if (unknown) throw new Error(`The action ${name} has no text input "${unknown}", which its "repositories" list.`);
  }
  return new Map(actions.map((action) => [action.name, action]));
}

const ACTIONS = register(Object.values(builtIn));

/** Those that a rule can name. */
export const BUILTIN_ACTIONS: readonly Action[] = [...ACTIONS.values()].filter((action) => !action.internal);

/** Stands for each of the operator's actions. Their names and schemas are in their files. */
const OPERATOR_ACTION = defineAction({
  name: "(operator's action)",
  description: "Calls an HTTP service, runs a command or calls a function.",
  repositories: [],
  counts: "with its task",
  placement: "by capability",
  perform: (step) => step.runOperatorAction(),
});

export function actionNamed(name: string): Action {
  return ACTIONS.get(name) ?? OPERATOR_ACTION;
}

/** The built-in actions with a trait, for a query. */
export function actionNames(has: (action: Action) => unknown): string[] {
  return [...ACTIONS.values()].filter(has).map(({ name }) => name);
}

/** No action of the operator's may have such a name, in any letter case: the policy would grant it with the built-in ones. */
export function isReservedName(name: string): boolean {
  return /^issue\./i.test(name) || ACTIONS.has(name.toLowerCase());
}

/** The repositories that a step changes. */
export function targetsOf(action: string, input: JsonObject): string[] {
  const named = actionNamed(action).repositories.map((key) => input[key]);
  return named.filter((repo) => typeof repo === "string");
}

/** Which rules act again when a sender repeats a state. The others act once, however often it is reported. */
import { actionNamed } from "../../actions/registry.ts";
import type { ActivityDefinition, Rule } from "../definition.ts";

/** Whether all that the rule does is to open, keep up or resolve a keyed issue, or to restart a wait. */
export function isKeyed({ steps, wait }: Rule): boolean {
  return wait ? wait.on_repeat === "restart" : steps.every(({ action }) => actionNamed(action).key);
}

export function hasKeys({ rules }: ActivityDefinition): boolean {
  return rules.some(isKeyed);
}

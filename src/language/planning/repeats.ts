/** Which rules act again when a sender repeats a state. The others act once, however often it is reported. */
import type { ActivityDefinition, Rule } from "../definition.ts";

/** Whether all that the rule does is to open, keep up or resolve a keyed issue. */
export function isKeyed({ steps }: Rule): boolean {
  return steps.every(({ action }) => action === "issue.upsert" || action === "issue.resolve");
}

export function hasKeys({ rules }: ActivityDefinition): boolean {
  return rules.some(isKeyed);
}

/** What a rehearsal does about `still`, whose context at the end of the wait it cannot know. */
import type { JsonObject } from "../../common/json.ts";
import type { ActivityDefinition, Rule } from "../definition.ts";
import { compiledFor } from "../planning/compiled.ts";
import { needsNetwork } from "../planning/context.ts";
import { reaches } from "../planning/evaluation.ts";

/** The rules whose `still` reads context that has to be fetched. */
export function rulesWithFetchingStill(definition: ActivityDefinition, standIns?: JsonObject): Rule[] {
  return definition.rules.filter(({ wait, context_sources }) => {
    const paths = wait?.still ? compiledFor(definition).expression(wait.still).paths : [];
    return [...definition.context_sources, ...context_sources].some(
      (source) => needsNetwork(source, standIns) && paths.some((path) => reaches(path, "context", source.name)),
    );
  });
}

/** The definition as it would be if the `still` of these rules were always true. */
export function withoutStill(definition: ActivityDefinition, rules = definition.rules): ActivityDefinition {
  const change = (rule: Rule): Rule =>
    rule.wait && rules.includes(rule) ? { ...rule, wait: { ...rule.wait, still: null } } : rule;
  return { ...definition, rules: definition.rules.map(change) };
}

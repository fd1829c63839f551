import * as z from "zod";
import { isJsonObject, type Json } from "../../common/json.ts";
import { memoize } from "../../common/memoize.ts";
import { descriptorOf, SOURCE_DESCRIPTORS, templateKeysOf } from "../../context/lookup.ts";
import { staticSource } from "../../context/registry.ts";
import type { ContextSource } from "../definition.ts";
import { mapValues } from "../expressions/types.ts";
import type { Path } from "../files/yaml.ts";
import { isTemplate } from "../templates/template.ts";
import type { ExpressionChecker } from "./checker.ts";
import { checkRepoName } from "./issue-steps.ts";
import { NAME, NAME_RULE, text } from "./schema.ts";
import { checkTrackerName } from "./tracker-names.ts";

const schemaIn = memoize(100, (zone: string): z.ZodType<ContextSource> => {
  const name = text.regex(NAME, NAME_RULE).describe("Expressions read its value as `context.NAME`.");
  const options = SOURCE_DESCRIPTORS.map(({ type, description, keys }) =>
    z.strictObject({
      name,
      type: z.literal(type).describe(description),
      ...mapValues(keys(zone), (key) => key.schema.describe(key.description)),
    }),
  );
  return z.discriminatedUnion("type", options as [(typeof options)[number]]);
});

/** The sources of the frontmatter or of a rule. `checker` knows what their templates see. */
export function readContextSources(checker: ExpressionChecker, written: Json[]): ContextSource[] {
  const names = new Set(checker.fileScope.context_sources.map(({ name }) => name));
  return written.flatMap((value, index) => {
    const path = ["context_sources", index];
    const source = readSource(checker, path, value) ?? standIn(value);
    if (!source) return [];
    if (names.has(source.name)) {
      checker.yaml.report([...path, "name"], `there is a context source named "${source.name}" already; rename one`);
    }
    names.add(source.name);
    return source;
  });
}

/** Takes the place of a source that is wrong. Its value has no type, so what reads it is not reported as well. */
function standIn(value: Json): ContextSource | null {
  return isJsonObject(value) && typeof value.name === "string"
    ? { name: value.name, type: staticSource.type, value: null }
    : null;
}

function readSource(checker: ExpressionChecker, path: Path, value: Json): ContextSource | null {
  checker.expectTemplates(path);
  const source = checker.yaml.read(schemaIn(checker.fileScope.timezone), path, value);
  if (!source) return null;
  for (const { key, template, unless } of templateKeysOf(source.type)) {
    for (const [index, part] of [source[key]].flat().entries()) {
      if (isTemplate(part)) checker.template([...path, key, index], part);
    }
    const { trackers } = checker.fileScope.vocabulary;
    if (template === "tracker") checkTrackerName(checker.yaml, [...path, key], source[key], trackers, "forge");
    if (template !== "repo" || source[unless]) continue;
    checkRepoName(checker.yaml, [...path, key], source[key], trackers);
    const causes = checker.causes().length;
    if (!source[key] && causes > 0 && checker.causes("repo_full_name").length === causes) {
      const either = unless ? `"${key}" or "${unless}"` : `"${key}"`;
      checker.yaml.report(path, `${either} is required, because no trigger here brings an event with a repository`);
    }
  }
  descriptorOf(source).check?.(source, checker, path);
  return source;
}

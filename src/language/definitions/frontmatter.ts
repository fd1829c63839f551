import { basename } from "node:path";
import { timeTriggerOf } from "../calendar/occurrences.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { Yaml } from "../files/yaml.ts";
import { ExpressionChecker, type FileScope } from "./checker.ts";
import { readContextSources } from "./context-sources.ts";
import { readParams } from "./params.ts";
import { frontmatterSchema, governanceSchema, id as idSchema } from "./schema.ts";
import { daysOffIn, zoneSchema } from "./time-trigger.ts";
import { checkTrackersOfGlobs } from "./tracker-names.ts";
import { readTriggers } from "./triggers.ts";

export type Frontmatter = Omit<ActivityDefinition, "source" | "file" | "prose" | "rules" | "instructions">;

function defaultId(file: string): string {
  return basename(file).replace(/\.[^.]*$/, "");
}

/** Whatever could be read. It is whole only when no error was reported. */
export function readFrontmatter(yaml: Yaml, file: string, vocabulary: Vocabulary): Frontmatter | null {
  const written = yaml.readKeys(frontmatterSchema, [], yaml.value ?? {});
  if (!written) return null;
  const { status = "draft", owner = null, renamed_from = [], param_checks = [] } = written;
  const id = written.id === null ? defaultId(file) : (written.id ?? "");
  if (written.id === null && !idSchema.safeParse(id).success) {
    yaml.report([], `the file's name, "${id}", cannot be its id; add "id:" with only A-Z, a-z, 0-9, -, _ and .`);
  }
  if (renamed_from.includes(id)) yaml.report(["renamed_from"], `"${id}" is this definition's own id; name the old one`);

  const zone = (written.timezone && yaml.read(zoneSchema, ["timezone"], written.timezone)) || undefined;
  const params = readParams(yaml, written.params ?? {});
  const bare: FileScope = { vocabulary, timezone: zone ?? "UTC", triggers: [], params, context_sources: [] };
  const triggers = readTriggers(yaml, written.trigger ?? [], zone, bare);
  const timezone = timeTriggerOf({ triggers })?.timezone ?? bare.timezone;
  const days_off = written.days_off && yaml.read(daysOffIn(timezone), ["days_off"], written.days_off);
  const context_sources = readContextSources(
    new ExpressionChecker(yaml, { ...bare, triggers, timezone }),
    written.context_sources ?? [],
  );

  const manual = new ExpressionChecker(yaml, { ...bare, triggers: [{ type: "manual" }] });
  for (const [index, { condition, message }] of param_checks.entries()) {
    manual.condition(["param_checks", index, "condition"], condition);
    manual.template(["param_checks", index, "message"], message);
  }
  if (triggers.length > 0 && !triggers.some(({ type }) => type === "manual")) {
    for (const name of Object.keys(params).filter((name) => params[name]?.default === undefined)) {
      const message = `nothing can give "${name}" a value; give it a "default", or add a trigger of type manual`;
      yaml.report(["params", name], message);
    }
  }

  const governance = written.governance ?? governanceSchema.parse({});
  checkTrackersOfGlobs(yaml, ["governance", "repos"], governance.repos, vocabulary.trackers);
  const name = written.name ?? id;
  return {
    id,
    name,
    owner,
    status,
    renamed_from,
    timezone,
    ...(days_off && { days_off }),
    triggers,
    governance,
    params,
    param_checks,
    context_sources,
  };
}

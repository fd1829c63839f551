import { allActions, findAction, readReference } from "../actions/find.ts";
import type { Phase, Rule, Step } from "../definition.ts";
import { DYN, listOf } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import type { Json, JsonObject } from "../json.ts";
import { nearest } from "../nearest.ts";
import { readContextSources } from "./context-sources.ts";
import { KEY_OPTIONS } from "./issue-steps.ts";
import { unknownName } from "./messages.ts";
import type { Place, Surroundings } from "./place.ts";
import { ruleSchema, stepSchema } from "./schema.ts";
import { readInput } from "./step-input.ts";
import { readOn } from "./triggers.ts";
import { checkUntyped } from "./untyped.ts";

const BODIES = ["task", "resolve", "steps"] as const;

/** Whatever could be read of a `rule` fence. It is whole only when no error was reported. */
export function readRule(yaml: Yaml, line: number, surroundings: Surroundings): Rule | null {
  const written = yaml.readKeys(ruleSchema);
  if (!written) return null;
  const { id = "", for_each = null, condition = null, rollback = "none" } = written;

  const { on, place: outside } = readOn(yaml, surroundings, written.on);
  checkUntyped(yaml, ["for_each"], Object(yaml.value).for_each);
  outside.expression(["for_each"], for_each, listOf(DYN));
  const context_sources = readContextSources(outside.with({ for_each }), written.context_sources ?? []);
  const place = outside.with({ for_each, context_sources });
  place.condition(["condition"], condition);

  const [body, second] = BODIES.filter((key) =>
    key === "steps" ? written.steps?.length !== 0 : written[key] !== null,
  );
  if (!body) yaml.report([], 'a rule needs one of "task", "resolve" and "steps"');
  if (second)
    yaml.report([second], `a rule has either "${body}" or "${second}"; make two rules, or list both as steps`);

  const steps: Step[] = [];
  if (written.task) steps.push(readTask(place, written.task));
  if (written.resolve) steps.push(shortForm(place, "resolve", "issue.resolve", written.resolve));
  for (const phase of ["main", "on_success", "on_failure", "always"] as const) {
    const key = phase === "main" ? "steps" : phase;
    for (const [index, value] of (written[key] ?? []).entries()) {
      const earlier = steps.filter((step) => phase !== "on_failure" || step.phase !== "on_success");
      const step = readStep(place.with({ steps: earlier }), [key, index], value, phase, `${phase}_${index + 1}`);
      if (steps.some((other) => other.id === step.id)) {
        yaml.report([key, index, "id"], `this rule has a step with the id "${step.id}" already; rename one`);
      }
      steps.push(step);
    }
  }
  return { id, line, on, for_each, context_sources, condition, steps, rollback };
}

function readTask(place: Place, task: JsonObject): Step {
  const names = Object.keys(task);
  const keyed = names.some((name) => nearest(name, ["key", "due"]) === "key");
  const stray = keyed ? [] : names.filter((name) => KEY_OPTIONS.includes(name));
  for (const name of stray) place.yaml.report(["task", name], `"${name}" needs a "key", by which a repeat is known`);
  const input = Object.fromEntries(Object.entries(task).filter(([name]) => !stray.includes(name)));
  return shortForm(place, "task", keyed ? "issue.upsert" : "issue.create", input);
}

function shortForm(place: Place, key: string, name: string, written: JsonObject): Step {
  const action = findAction(name, null, place.surroundings.vocabulary);
  const input = action ? readInput(place, [key], action, written) : {};
  return { id: key, phase: "main", action: name, version: null, condition: null, with: input, affinity: null };
}

function readStep(place: Place, path: Path, value: Json, phase: Phase, defaultId: string): Step {
  const { yaml, surroundings } = place;
  const written = yaml.readKeys(stepSchema, path, value) ?? {};
  const { condition = null, affinity = null } = written;
  place.condition([...path, "condition"], condition);

  const { name, version } = readReference(written.action ?? "");
  const action = findAction(name, version, surroundings.vocabulary);
  if (name && action?.status !== "published") yaml.report([...path, "action"], whyUnusable(place, name, version));
  const input = action && written.with ? readInput(place, [...path, "with"], action, written.with) : {};
  return { id: written.id ?? defaultId, phase, action: name, version, condition, with: input, affinity };
}

function whyUnusable({ surroundings: { vocabulary } }: Place, name: string, version: number | null): string {
  const actions = allActions(vocabulary);
  const versions = actions.filter((action) => action.name === name);
  if (versions.length === 0) {
    return unknownName(
      "action",
      name,
      actions.map((action) => action.name),
    );
  }
  const published = versions
    .filter(({ status }) => status === "published")
    .map((action) => `${name}@${action.version}`);
  const cure = published.length > 0 ? `use ${published.join(" or ")}` : "its operator has to publish a version first";
  const found = findAction(name, version, vocabulary);
  if (!found) return `${name} has no version ${version}; ${cure}`;
  return `${name}@${found.version} is ${found.status === "draft" ? "a draft" : "retired"}; ${cure}`;
}

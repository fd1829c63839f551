import * as z from "zod";
import type { ActionSignature } from "../../actions/action.ts";
import { issueCreate } from "../../actions/issue-create.ts";
import { issueResolve } from "../../actions/issue-resolve.ts";
import { issueUpsert } from "../../actions/issue-upsert.ts";
import type { Json, JsonObject } from "../../common/json.ts";
import { nearest } from "../../common/nearest.ts";
import { allActions, findAction, readReference, usableActions } from "../actions/find.ts";
import type { Phase, Rule, Step } from "../definition.ts";
import { DYN, listOf } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { hasEvent } from "../planning/scope-types.ts";
import type { ExpressionChecker, FileScope } from "./checker.ts";
import { readContextSources } from "./context-sources.ts";
import { KEY_OPTIONS } from "./issue-steps.ts";
import { fitting } from "./json-schema.ts";
import { unknownName } from "./messages.ts";
import { ruleSchema, stepSchema, whileSchema } from "./schema.ts";
import { readInput } from "./step-input.ts";
import { readOn } from "./triggers.ts";
import { checkUntyped } from "./untyped.ts";
import { readWait } from "./wait.ts";

const BODIES = ["task", "resolve", "steps"] as const;
const KEYED_TASK = fitting(issueUpsert.input).and(z.object({ while: whileSchema }));

/** Whatever could be read of a `rule` fence. It is whole only when no error was reported. */
export function readRule(yaml: Yaml, line: number, fileScope: FileScope): Rule | null {
  const written = yaml.readKeys(ruleSchema);
  if (!written) return null;
  const { id = "", for_each = null, condition = null, rollback = "none" } = written;

  const { on, checker: outside, ...everyForge } = readOn(yaml, fileScope, written.on);
  checkUntyped(yaml, ["for_each"], Object(yaml.value).for_each);
  outside.expression(["for_each"], for_each, listOf(DYN));
  const context_sources = readContextSources(outside.with({ for_each }), written.context_sources ?? []);
  const checker = outside.with({ for_each, context_sources });
  checker.condition(["condition"], condition);
  const wait = written.wait && { wait: readWait(checker, written.wait) };

  const [body, second] = BODIES.filter((key) =>
    key === "steps" ? written.steps?.length !== 0 : written[key] !== null,
  );
  if (!body) yaml.report([], 'a rule needs one of "task", "resolve" and "steps"');
  if (second)
    yaml.report([second], `a rule has either "${body}" or "${second}"; make two rules, or list both as steps`);

  if (wait && for_each && written.task && "while" in written.task && !checker.causes().every(hasEvent)) {
    const cure = 'Take "wait" out and test a date in "while", or take "while" out and use "still"';
    yaml.report(["wait"], `an item may leave the list during its wait, and would then get its issue back. ${cure}`);
  }

  const steps: Step[] = [];
  if (written.task) steps.push(readTask(checker, written.task));
  if (written.resolve) steps.push(shortForm(checker, "resolve", issueResolve, written.resolve));
  for (const phase of ["main", "on_success", "on_failure", "always"] as const) {
    const key = phase === "main" ? "steps" : phase;
    for (const [index, value] of (written[key] ?? []).entries()) {
      const earlier = steps.filter((step) => phase !== "on_failure" || step.phase !== "on_success");
      const step = readStep(checker.with({ steps: earlier }), [key, index], value, phase, `${phase}_${index + 1}`);
      if (steps.some((other) => other.id === step.id)) {
        yaml.report([key, index, "id"], `this rule has a step with the id "${step.id}" already; rename one`);
      }
      steps.push(step);
    }
  }
  return { id, line, on, ...everyForge, for_each, context_sources, condition, ...wait, steps, rollback };
}

function readTask(checker: ExpressionChecker, task: JsonObject): Step {
  // A `key` may yet be added, and with it those that need one.
  checker.yaml.expect(["task"], { schema: KEYED_TASK });
  const names = Object.keys(task);
  const keyed = names.some((name) => nearest(name, ["key", "due"]) === "key");
  const stray = keyed ? [] : names.filter((name) => KEY_OPTIONS.includes(name));
  for (const name of stray) {
    const purpose = name === "while" ? "the issue to close" : "a repeat";
    checker.yaml.report(["task", name], `"${name}" needs a "key", by which ${purpose} is known`);
  }
  const input = Object.fromEntries(Object.entries(task).filter(([name]) => name !== "while" && !stray.includes(name)));
  const step = shortForm(checker, "task", keyed ? issueUpsert : issueCreate, input);
  const state = keyed && "while" in task && checker.yaml.read(whileSchema, ["task", "while"], task.while);
  if (!state) return step;
  checker.condition(["task", "while"], state);
  return { ...step, with: { ...step.with, while: state } };
}

function shortForm(checker: ExpressionChecker, key: string, action: ActionSignature, written: JsonObject): Step {
  const input = readInput(checker, [key], action, written);
  return { id: key, phase: "main", action: action.name, version: null, condition: null, with: input, affinity: null };
}

function readStep(checker: ExpressionChecker, path: Path, value: Json, phase: Phase, defaultId: string): Step {
  const { yaml, fileScope } = checker;
  yaml.expect([...path, "action"], { names: () => usableActions(fileScope.vocabulary) });
  checker.expectTemplates([...path, "with"]);
  const written = yaml.readKeys(stepSchema, path, value) ?? {};
  const { condition = null, affinity = null } = written;
  checker.condition([...path, "condition"], condition);

  const { name, version } = readReference(written.action ?? "");
  const action = findAction(name, version, fileScope.vocabulary);
  if (name && action?.status !== "published") yaml.report([...path, "action"], whyUnusable(checker, name, version));
  const input = action && written.with ? readInput(checker, [...path, "with"], action, written.with) : {};
  return { id: written.id ?? defaultId, phase, action: name, version, condition, with: input, affinity };
}

function whyUnusable({ fileScope: { vocabulary } }: ExpressionChecker, name: string, version: number | null): string {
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

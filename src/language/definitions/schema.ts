/**
 * The keys of a definition as they are written, with their defaults. The editor and the reference show their descriptions.
 * A list of `part`s is read one item at a time, so that a wrong item does not hide the problems of the next.
 */

import * as z from "zod";
import { parseDuration } from "../../common/duration.ts";
import { messageOf } from "../../common/errors.ts";
import { type Json, type JsonObject, writeJson } from "../../common/json.ts";
import { isRepository, isTrackerName } from "../../trackers/registry.ts";
import { splitGlob } from "../policy/globs.ts";
import { APPROVALS, DEFAULT_CAPS } from "../policy/policy.ts";

export const anyJson = z.custom<Json>((value) => value !== undefined, "is required");
export const anyObject: z.ZodType<JsonObject> = z.record(z.string(), anyJson);
const part = anyJson;

export const text = z.string().trim().min(1);
const texts = z.array(text);
export const id = text
  .regex(/^[A-Za-z0-9][\w.-]*$/, "use only A-Z, a-z, 0-9, -, _ and . and start with a letter or digit")
  .max(100);
export const NAME = /^[A-Za-z]\w*$/;
export const NAME_RULE = "expressions read this name, so use only A-Z, a-z, 0-9 and _ and start with a letter";

export function optional<T>(schema: z.ZodType<T>): z.ZodDefault<z.ZodType<T | null>> {
  return schema.nullable().default(null);
}

/** The length is checked first, so that a list that is too long gives one error and not one for each item. */
export function listOfAtMost<T>(most: number, item: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(z.unknown()).max(most).pipe(z.array(item));
}

/** Makes `key:` with no value an error. It is for keys that restrict, which would otherwise silently allow everything. */
export function filled<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return z
    .custom((value) => value !== null, "nothing follows this key; give it a value or remove it")
    .pipe(schema as z.ZodType<T, unknown>);
}

function neverEmpty<T>(schema: z.ZodType<T>): z.ZodDefault<z.ZodType<T | null>> {
  return filled<T | null>(schema).default(null);
}

/** Text read by a function that throws a message for users. */
export function readBy<T>(read: (text: string) => T): z.ZodType<T> {
  return text.transform((value, context) => {
    try {
      return read(value);
    } catch (error) {
      context.addIssue(messageOf(error));
      return z.NEVER;
    }
  });
}

export function duration(least: string, most: string): z.ZodType<number, unknown> {
  return readBy(parseDuration).refine(
    (length) => length >= parseDuration(least) && length <= parseDuration(most),
    `must be from ${least} to ${most}`,
  );
}

function isRepoGlob(glob: string): boolean {
  return /^\*\*?$/.test(glob) || isRepository(glob.replace(/^!/, "").replaceAll("*", "x"));
}

function globList(glob: z.ZodType<string, unknown>): z.ZodType<string[], unknown> {
  return z
    .array(glob)
    .refine(
      (globs) => globs.length === 0 || globs.some((one) => !one.startsWith("!")),
      'a glob with ! only leaves out; add one that takes in, such as "*/*"',
    );
}

const withOwner = (glob: string): string => (glob.includes("/") ? glob : glob.replace(/\*+$/, "*/*"));

const repoGlobs = globList(
  text.refine(isRepoGlob, 'write owner/name, or a glob such as "acme/*"').transform(withOwner),
);

function isTrackerGlob(written: string): boolean {
  const { tracker, glob } = splitGlob(written);
  if (tracker === null) return isRepoGlob(glob);
  return isTrackerName(tracker) && !written.includes(":!") && isRepoGlob(glob.replace(/^!/, ""));
}

/** Each may begin with a tracker's name. */
export const trackerGlobs = globList(
  text
    .refine(isTrackerGlob, 'write owner/name, or a glob such as "acme/*", "NAME:acme/*" or "!NAME:acme/secrets"')
    .transform(withOwner),
);

export const governanceSchema = z.strictObject({
  approval: z
    .enum(APPROVALS)
    .default("instructions")
    .describe("What waits for a person: `none`, a model's tasks (`instructions`) or everything (`always`)."),
  approvers: texts.default([]).describe("Who may decide an approval. By default, anyone who may approve."),
  approval_expires: duration("1s", "365d").prefault("7d").describe("How long a run waits for approval."),
  repos: neverEmpty(trackerGlobs).describe(
    'Where it may write, as `owner/name` or globs such as `"acme/*"`. By default, wherever the policy allows.',
  ),
  max_tasks_per_run: z
    .int()
    .min(1)
    .max(100_000)
    .default(DEFAULT_CAPS.max_tasks_per_run)
    .describe("Tasks past this number are held until somebody runs `release`."),
  max_tasks_per_hour: z
    .int()
    .min(1)
    .max(100_000_000)
    .default(DEFAULT_CAPS.max_tasks_per_hour)
    .describe("Tasks past this number in an hour are held until somebody runs `release`."),
});

export const paramCheckSchema = z.strictObject({
  condition: text.describe("An expression that is true when the params are fine."),
  message: text.describe("What to say when they are not. It is a template."),
  severity: z
    .enum(["error", "warning"])
    .default("error")
    .describe("An `error` refuses the run, and a `warning` does not."),
});

export const frontmatterSchema = z.strictObject({
  id: optional(id).describe("Unique over all folders. By default, the file's name."),
  name: optional(text).describe("What lists show. By default, the id."),
  owner: optional(text).describe("The team or person to ask."),
  status: z
    .enum(["draft", "active", "paused", "deprecated", "archived"])
    .default("active")
    .describe("Only an `active` definition is triggered. `paused` also holds its open runs."),
  renamed_from: z
    .array(id)
    .default([])
    .describe("Earlier ids, whose keyed issues and history it keeps. `[]` says that the definition is new."),
  timezone: optional(text).describe(
    "The zone of its dates, such as `Europe/Berlin`. By default the time trigger's, or else UTC.",
  ),
  days_off: optional(anyObject).describe("Days that do not count as working days in `due`, `wait` and expressions."),
  trigger: z.array(part).min(1).max(50).describe("When it runs: one trigger, or a list with at most one time trigger."),
  governance: governanceSchema.prefault({}).describe("Approval, caps, and where it may write."),
  params: z
    .record(z.string(), part)
    .refine((params) => Object.keys(params).length <= 200, "there can be at most 200")
    .default({})
    .describe("The inputs of a manual or nested run, each with a JSON Schema. Read one as `params.NAME`."),
  param_checks: z.array(paramCheckSchema).default([]).describe("Checks across several params."),
  context_sources: z.array(part).max(50).default([]).describe("Values that every rule can read as `context.NAME`."),
});

export const debounceSchema = z.strictObject({
  key: optional(text).describe(
    "Events with the same key are one burst. It is a template, by default the event's repository.",
  ),
  wait: duration("1ms", "30d").describe("The burst ends after this long without an event. At most `30d`."),
  max_wait: optional(duration("1ms", "365d")).describe(
    "The burst ends this long after its first event at the latest. By default, ten times `wait`.",
  ),
});

export const throttleSchema = z.strictObject({
  key: optional(text).describe("Each key has its own allowance. It is a template, by default the event's repository."),
  limit: z.int().min(1).describe("The most runs in one period."),
  per: duration("1ms", "365d").describe("The period, such as `1h`."),
});

export const eventTriggerSchema = z.strictObject({
  type: z.literal("event").describe("Runs when an event arrives."),
  event_type: texts.min(1).describe("An event type, or a list. `forge.NAME` stands for that type of every forge."),
  echoes: z
    .boolean()
    .default(false)
    .describe("Whether it also runs on the events that other definitions' writes cause."),
  debounce: optional(debounceSchema).describe(
    "Makes one run of a burst of events. The run sees them all as `events`, and the newest as `event`.",
  ),
  throttle: optional(throttleSchema).describe("Delays runs that come too fast. It never delays a `resolve`."),
});

export const manualTriggerSchema = z.strictObject({
  type: z.literal("manual").describe("Runs when a person, the API or another definition asks."),
});

const steps = z.array(part).max(100).default([]);

export const ruleSchema = z.strictObject({
  id: id.describe("Unique among the file's rules and instructions."),
  on: neverEmpty(texts.min(1)).describe(
    "Limits it to some of the trigger's event types, to `schedule` or to `manual`.",
  ),
  for_each: neverEmpty(z.union([z.custom<Json[]>(Array.isArray).transform((list) => writeJson(list)), text])).describe(
    "A list, or an expression that gives one. The rule runs for each distinct element, which it sees as `item`.",
  ),
  context_sources: z.array(part).max(50).default([]).describe("The rule's own context sources, which can read `item`."),
  condition: neverEmpty(text).describe("An expression. The rule fires when it is true, or when there is none."),
  wait: neverEmpty(anyObject).describe("Makes the rule act later, unless something cancels the wait."),
  task: optional(anyObject).describe("Opens an issue."),
  resolve: optional(anyObject).describe("Closes the open issue of a key."),
  steps: steps.describe("Actions, which run in order until one fails."),
  on_success: steps.describe("Steps that run when the others have succeeded."),
  on_failure: steps.describe("Steps that run when one of the others has failed."),
  always: steps.describe("Steps that run last, also after a failure or a cancellation."),
  rollback: z
    .enum(["none", "compensate", "snapshot", "manual"])
    .default("none")
    .describe(
      "What is undone when a step fails: `none` of the finished steps, all of them (`compensate`), or only their changes to issue fields (`snapshot`). `manual` waits for an operator.",
    ),
});

/** The one key of a `task` that is no input of its action. */
export const whileSchema = filled(text).describe(
  "An expression. While it is true, the task is made or repeated. Otherwise its key is resolved.",
);

export const affinitySchema = z.strictObject({
  key: text.describe("Steps of one run with the same key go to the same worker."),
  mode: z
    .enum(["preferred", "required"])
    .default("preferred")
    .describe(
      "When that worker is busy or gone, `preferred` lets another take the step. With `required`, the step waits for a busy worker and fails without one.",
    ),
});

export const stepSchema = z.strictObject({
  id: optional(id).describe("Later steps read its result as `steps.ID`. By default its place, as in `main_2`."),
  action: text
    .regex(/^[^@\s]+(@[1-9]\d{0,8})?$/, "write an action's name, or name@2 to pin its version")
    .describe("A built-in action or one of the operator's. `name@2` pins a version."),
  condition: neverEmpty(text).describe("An expression. The step is skipped when it is false."),
  with: anyObject.default({}).describe("The action's input."),
  affinity: optional(affinitySchema).describe("Keeps steps on one worker."),
});

export const allowSchema = z.strictObject({
  repos: optional(repoGlobs).describe(
    "Where the model may propose tasks, as names or globs. By default, the event's repository.",
  ),
  labels: texts.default([]).describe("The labels that it may use."),
  assignees: texts.default([]).describe("The people whom it may assign."),
  max_tasks: z.int().min(1).max(1000).default(3).describe("The most tasks in one reply."),
});

export const instructionSchema = z.strictObject({
  id: id.describe("Unique among the file's rules and instructions."),
  on: neverEmpty(texts.min(1)).describe(
    "Limits it to some of the trigger's event types, to `schedule` or to `manual`.",
  ),
  condition: neverEmpty(text).describe("An expression. The model is not asked when it is false."),
  prompt: z.string().min(1).describe("What the model is asked to do. It is a template."),
  model: optional(text).describe("Another model of the same provider. By default, `LLM_MODEL`."),
  target: z
    .enum(["new", "event"])
    .default("new")
    .describe(
      "Whether the model proposes `new` tasks, or labels, assignees and a comment for the `event`'s own issue.",
    ),
  allow: allowSchema.prefault({}).describe("What the model's reply may do."),
});

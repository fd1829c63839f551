/**
 * The keys of a definition as they are written, with their defaults. `docs/reference/definitions.md` is tested against these.
 * A list of `part`s is read one item at a time, so that a wrong item does not hide the problems of the next.
 */

import * as z from "zod";
import { DAY, parseDuration } from "../../common/duration.ts";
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
  approval: z.enum(APPROVALS).default("instructions"),
  /** Who may decide. Empty: anyone with the `approve` scope. */
  approvers: texts.default([]),
  approval_expires: duration("1s", "365d").default(7 * DAY),
  /** Where it may write. Null: wherever the policy allows. */
  repos: neverEmpty(trackerGlobs),
  max_tasks_per_run: z.int().min(1).max(100_000).default(DEFAULT_CAPS.max_tasks_per_run),
  max_tasks_per_hour: z.int().min(1).max(100_000_000).default(DEFAULT_CAPS.max_tasks_per_hour),
});

export const paramCheckSchema = z.strictObject({
  /** True when the params are fine. */
  condition: text,
  message: text,
  severity: z.enum(["error", "warning"]).default("error"),
});

export const frontmatterSchema = z.strictObject({
  id: optional(id),
  name: optional(text),
  owner: optional(text),
  status: z.enum(["draft", "active", "paused", "deprecated", "archived"]).default("active"),
  renamed_from: z.array(id).default([]),
  timezone: optional(text),
  days_off: optional(anyObject),
  trigger: z.array(part).min(1).max(50),
  governance: governanceSchema.prefault({}),
  params: z
    .record(z.string(), part)
    .refine((params) => Object.keys(params).length <= 200, "there can be at most 200")
    .default({}),
  param_checks: z.array(paramCheckSchema).default([]),
  context_sources: z.array(part).max(50).default([]),
});

export const debounceSchema = z.strictObject({
  key: optional(text),
  wait: duration("1ms", "30d"),
  max_wait: optional(duration("1ms", "365d")),
});

export const throttleSchema = z.strictObject({
  key: optional(text),
  limit: z.int().min(1),
  per: duration("1ms", "365d"),
});

export const eventTriggerSchema = z.strictObject({
  type: z.literal("event"),
  event_type: texts.min(1),
  echoes: z.boolean().default(false),
  debounce: optional(debounceSchema),
  throttle: optional(throttleSchema),
});

export const manualTriggerSchema = z.strictObject({ type: z.literal("manual") });

const steps = z.array(part).max(100).default([]);

export const ruleSchema = z.strictObject({
  id,
  on: neverEmpty(texts.min(1)),
  for_each: neverEmpty(z.union([z.custom<Json[]>(Array.isArray).transform((list) => writeJson(list)), text])),
  context_sources: z.array(part).max(50).default([]),
  condition: neverEmpty(text),
  wait: neverEmpty(anyObject),
  task: optional(anyObject),
  resolve: optional(anyObject),
  steps,
  on_success: steps,
  on_failure: steps,
  always: steps,
  rollback: z.enum(["none", "compensate", "snapshot", "manual"]).default("none"),
});

export const affinitySchema = z.strictObject({
  key: text,
  mode: z.enum(["preferred", "required"]).default("preferred"),
});

export const stepSchema = z.strictObject({
  id: optional(id),
  action: text.regex(/^[^@\s]+(@[1-9]\d{0,8})?$/, "write an action's name, or name@2 to pin its version"),
  condition: neverEmpty(text),
  with: anyObject.default({}),
  affinity: optional(affinitySchema),
});

export const allowSchema = z.strictObject({
  /** Null: the event's repository. */
  repos: optional(repoGlobs),
  labels: texts.default([]),
  assignees: texts.default([]),
  max_tasks: z.int().min(1).max(1000).default(3),
});

export const instructionSchema = z.strictObject({
  id,
  on: neverEmpty(texts.min(1)),
  condition: neverEmpty(text),
  prompt: z.string().min(1),
  model: optional(text),
  target: z.enum(["new", "event"]).default("new"),
  allow: allowSchema.prefault({}),
});

/** The keys of an action's file, with their defaults. `docs/reference/actions.md` is tested against these. */
import * as z from "zod";
import { MINUTE, SECOND } from "../../common/duration.ts";
import { anyJson, anyObject, duration, filled, stepSchema, text } from "../definitions/schema.ts";
import { CAPABILITY, CAPABILITY_RULE } from "./capability.ts";
import { DEFAULT_SIGNING_SECRET } from "./operator-action.ts";

export const actionName = text
  .regex(/^[a-z][\w-]*(\.[\w-]+)*$/i, "use words with dots between them, like deploy.release")
  .max(63);

export const variableName = text.regex(/^[a-z_]\w*$/i, "give the name of an environment variable, and not its value");

/** Any text, also one that is empty or has spaces around it. */
const verbatim = z.string();
/** Statuses or exit codes that count as success, beside 2xx or 0. */
const codes = z.array(z.int().min(0).max(599)).default([]);

export const httpSchema = z.strictObject({
  url: text,
  method: z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"]).default("POST"),
  headers: z.record(z.string(), verbatim).default({}),
  /** Without one, a method that has a body sends the input. */
  body: anyJson.optional(),
  sign_with: variableName.default(DEFAULT_SIGNING_SECRET),
  accept: codes,
});

export const commandSchema = z.strictObject({
  argv: z.array(anyJson).min(1).max(1000),
  env: z.record(z.string(), verbatim).default({}),
  /** Whether the program may take an argument that starts with a dash for an option. */
  reads_options: z.boolean().default(true),
  accept: codes,
});

export const functionSchema = z.strictObject({ module: text, export: text.default("default") });

export const retrySchema = z.strictObject({
  attempts: z.int().min(1).max(100).default(1),
  delay: duration("1ms", "1d").default(SECOND),
  max_delay: duration("1ms", "1d").optional(),
});

export const undoSchema = z.strictObject({ action: stepSchema.shape.action, with: anyObject.optional() });

export const actionSchema = z.strictObject({
  name: actionName.optional(),
  version: z.int().min(1).max(1_000_000).optional(),
  status: filled(z.enum(["draft", "published", "retired"])).default("published"),
  description: text.optional(),
  input: anyObject.default({}),
  output: anyObject.default({}),
  timeout: duration("1ms", "1d").default(MINUTE),
  retry: retrySchema.prefault({}),
  secrets: z.array(variableName).default([]),
  variables: z.array(variableName).default([]),
  undo: anyJson.optional(),
  capability: text.toLowerCase().regex(CAPABILITY, CAPABILITY_RULE).optional(),
  max_per_worker: z.int().min(1).optional(),
  exclusive: z.boolean().default(false),
  http: anyJson.optional(),
  command: anyJson.optional(),
  function: anyJson.optional(),
});

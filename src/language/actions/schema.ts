/** The keys of an action's file, with their defaults. The editor and the reference show their descriptions. */
import * as z from "zod";
import { anyJson, anyObject, duration, filled, stepSchema, text } from "../definitions/schema.ts";
import { CAPABILITY, CAPABILITY_RULE } from "./capability.ts";
import { DEFAULT_SIGNING_SECRET } from "./operator-action.ts";

export const actionName = text
  .regex(/^[a-z][\w-]*(\.[\w-]+)*$/i, "use words with dots between them, like deploy.release")
  .max(63);

export const variableName = text.regex(/^[a-z_]\w*$/i, "give the name of an environment variable, and not its value");

/** Any text, also one that is empty or has spaces around it. */
const verbatim = z.string();
const codes = z.array(z.int().min(0).max(599)).default([]);

export const httpSchema = z.strictObject({
  url: text.describe("The address. It starts with a fixed host, or with one `{{ variables.… }}` or `{{ secrets.… }}`."),
  method: z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"]).default("POST").describe("The request's method."),
  headers: z.record(z.string(), verbatim).default({}).describe("Further headers, whose values are templates."),
  body: anyJson
    .optional()
    .describe(
      "Sent as JSON. By default the input, or none for `GET` and `DELETE`. A text that is one `{{ }}` keeps its value's type.",
    ),
  sign_with: variableName.default(DEFAULT_SIGNING_SECRET).describe("The variable that holds the signing key."),
  accept: codes.describe("Statuses that count as success besides 2xx."),
});

export const commandSchema = z.strictObject({
  argv: z
    .array(anyJson)
    .min(1)
    .max(1000)
    .describe("The program, then its arguments. There is no shell. It starts in the folder of the action's file."),
  env: z
    .record(z.string(), verbatim)
    .default({})
    .describe("Further environment variables, whose values are templates."),
  reads_options: z
    .boolean()
    .default(true)
    .describe("Set it to `false` for a program that never takes an argument for an option."),
  accept: codes.describe("Exit codes that count as success besides 0."),
});

export const functionSchema = z.strictObject({
  module: text.describe("The path of a JavaScript module, from the action's file."),
  export: text.default("default").describe("The name of the function that the module exports."),
});

export const retrySchema = z.strictObject({
  attempts: z
    .int()
    .min(1)
    .max(100)
    .default(1)
    .describe("At most 100. Allow more than one only if running twice does no harm."),
  delay: duration("1ms", "1d").prefault("1s").describe("The first pause, which doubles after each attempt."),
  max_delay: duration("1ms", "1d")
    .optional()
    .describe("The longest pause, also for a `Retry-After`. By default `5m`, or `delay` if that is longer."),
});

export const undoSchema = z.strictObject({
  action: stepSchema.shape.action.describe("The action that takes this one back."),
  with: anyObject.optional().describe("Its input, whose templates see `input`, `output` and `code`."),
});

export const actionSchema = z.strictObject({
  name: actionName
    .optional()
    .describe("What steps call it. By default it is taken from the file's name, as in `deploy.release@2.md`."),
  version: z
    .int()
    .min(1)
    .max(1_000_000)
    .optional()
    .describe(
      "By default from the file's name, or else 1. A step runs the newest published version unless it pins one.",
    ),
  status: filled(z.enum(["draft", "published", "retired"]))
    .default("published")
    .describe("A step can use a `published` action, and not a `draft`. A `retired` one runs only as an undo."),
  description: text.optional().describe("What it does. By default, the file's first paragraph."),
  input: anyObject
    .default({})
    .describe("A JSON Schema (2020-12) of an object. Other keys are refused unless it has `additionalProperties`."),
  output: anyObject
    .default({})
    .describe("A JSON Schema of an object or an array. Output that does not fit fails the step, with no retry."),
  timeout: duration("1ms", "1d").prefault("1m").describe("For one attempt. At most `1d`."),
  retry: retrySchema.prefault({}).describe("How often a failed step is tried."),
  secrets: z
    .array(variableName)
    .default([])
    .describe("Names of the worker's environment variables that it may read. Their values are hidden in its output."),
  variables: z
    .array(variableName)
    .default([])
    .describe("Names of variables that it may read and that need not be hidden, such as `HOME`."),
  undo: anyJson.optional().describe("The action that takes this one back: its name, or `action` and `with`."),
  capability: text
    .toLowerCase()
    .regex(CAPABILITY, CAPABILITY_RULE)
    .optional()
    .describe("Which workers run it. By default, the name up to its first dot."),
  max_per_worker: z.int().min(1).optional().describe("How many of its steps one worker runs at once."),
  exclusive: z
    .boolean()
    .default(false)
    .describe(
      "Only one of its steps runs at a time among all workers, and that worker runs no other operator's action meanwhile.",
    ),
  http: anyJson.optional().describe("Runs it by an HTTP request."),
  command: anyJson.optional().describe("Runs it as a program."),
  function: anyJson.optional().describe("Runs it as a JavaScript function."),
});

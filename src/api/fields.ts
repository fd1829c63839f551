/** The kinds of value that several routes take. */
import * as z from "zod";
import type { Json } from "../common/json.ts";
import { DEFAULT_PAGE, MAX_PAGE } from "../operations/paging.ts";

export const MAX_TEXT = 2000;

/** Postgres refuses NUL and half a surrogate pair, even in a search. */
export const text = z
  .string()
  .min(1)
  .max(MAX_TEXT)
  .refine((value) => value.isWellFormed() && !value.includes("\0"), "must be text without NUL");

export function optionalText(description: string): z.ZodOptional<typeof text> {
  return text.optional().describe(description);
}

export const NO_INPUT = z.strictObject({});

/** Whatever was parsed from a JSON body is JSON, so only its top is checked. */
export const jsonObject = z.record(z.string(), z.custom<Json>());

export const paging = {
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(DEFAULT_PAGE),
  cursor: optionalText("The `next` of the page before."),
};

export const definitionFilter = optionalText("Only this definition's.");

/** The operation checks the value, so that the command line and the API take the same spellings. */
export function statusFilter(statuses: readonly string[]): z.ZodOptional<typeof text> {
  return text.meta({ enum: statuses }).optional();
}

export const dryRun = z.boolean().optional().describe("Only say what would be done.");

export const since = text.describe("A time, or how long ago, such as `30d`.");

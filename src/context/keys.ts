/** The keys of context sources, and those that several sources share. */

import type * as z from "zod";
import type { Json } from "../common/json.ts";
import { readPastTime } from "../language/calendar/span.ts";
import { optional, readBy, text } from "../language/definitions/schema.ts";
import { isTemplate } from "../language/templates/template.ts";

/** How the `{{ }}` in a key are filled in: see `requestFor`. */
export type TemplateKind = "text" | "path" | "url" | "names" | "repo" | "tracker" | "past";

export interface Key<Value = Json> {
  schema: z.ZodType<Value>;
  /** Markdown for the reference. */
  description: string;
  /** Without it, the key is taken as written. */
  template?: TemplateKind;
  /** Another key that takes its place. While that one is given, this one has no default. */
  unless?: string;
}

/** A request always names its repository, also where the definition leaves that to the event. */
export type KeyValues<Keys> = {
  [Name in keyof Keys]: Keys[Name] extends { template: "repo" } ? string : Keys[Name] extends Key<infer V> ? V : never;
};

export function key<Value>(schema: z.ZodType<Value>, description: string, template?: TemplateKind): Key<Value> {
  return { schema, description, template };
}

/** A request has the time itself, in RFC 3339. */
export function pastTime(description: string): Key<string | null> {
  const checked = readBy((written) => {
    if (!isTemplate(written)) readPastTime(written, 0, "UTC");
    return written;
  });
  return key(
    optional(checked),
    `${description}: a time, or how long before \`now\`, as in \`60d\` or \`6 months\``,
    "past",
  );
}

export const repo = {
  schema: optional(text),
  description: "`owner/name`. Default: the event's repository",
  template: "repo",
} as const;

export const tracker = key(
  optional(text),
  "The forge to read. Default: the event's, or else the first in `ISSUE_SINK`",
  "tracker",
);

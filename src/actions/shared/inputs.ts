/** Parts of the actions' input schemas. */
import type { JsonObject, JsonSchema } from "../../common/json.ts";
import { TRACKER_NAME } from "../../trackers/registry.ts";

export function text(description: string): JsonSchema {
  return { type: "string", minLength: 1, description };
}

export function markdown(description: string): JsonSchema {
  return { type: "string", contentMediaType: "text/markdown", description };
}

export function names(description: string): JsonSchema {
  return { type: "array", items: { type: "string" }, description };
}

export function choice(description: string, choices: string[]): JsonSchema {
  return { type: "string", enum: choices, description };
}

export function object(properties: JsonObject, required: string[] = []): JsonSchema {
  return { type: "object", properties, required, additionalProperties: false };
}

export const TRACKER_INPUTS = {
  tracker: {
    ...text("Where it goes: a name from `ISSUE_SINK`. By default, the forge that the event came from."),
    pattern: TRACKER_NAME.source,
  },
  repo: text("The repository, as `owner/name`. By default, the event's."),
};

/** The largest that the ledger can record. */
export const MAX_ISSUE_NUMBER = 2 ** 31 - 1;

export const ISSUE_NUMBER = {
  type: "integer",
  minimum: 1,
  maximum: MAX_ISSUE_NUMBER,
  description: "The issue's number.",
};
export const IS_PULL_REQUEST = {
  type: "boolean",
  description:
    "What `number` counts on a forge that numbers issues and pull requests apart. By default, the kind of the event or item.",
};
/** Name an issue or a pull request that exists. */
export const NUMBER_INPUTS = {
  number: {
    ...ISSUE_NUMBER,
    description: "The number of the issue or pull request. By default, the item's or the event's.",
  },
  is_pull_request: IS_PULL_REQUEST,
};
export const FIELD_INPUTS = {
  title: { ...markdown("The issue's title."), minLength: 1 },
  body: markdown("The issue's text, in Markdown."),
  labels: names("Labels by name."),
  assignees: names("User names."),
  milestone: { type: "string", description: "A milestone's title." },
  due: { type: "string", description: "A date, or a time from now such as `3d`, `2w`, `1mo` or `5 working days`." },
};
export const KEY_INPUTS = {
  key: text("What the issue is about. At most one issue is open for each definition, repository and key."),
  order: {
    type: "number",
    description: "A number or a time that says which cause is newer, by default `now`. An older cause changes nothing.",
  },
};

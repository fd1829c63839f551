/** The actions that need no file. `task` and `resolve` are short forms of the first three. */
import type { ActionSignature } from "../action.ts";
import type { JsonObject, JsonSchema } from "../json.ts";
import { TRACKER_NAMES } from "../task.ts";
import { CHAT_TEXT } from "../templates/chat.ts";

function text(description: string): JsonSchema {
  return { type: "string", minLength: 1, description };
}

function markdown(description: string): JsonSchema {
  return { type: "string", contentMediaType: "text/markdown", description };
}

function names(description: string): JsonSchema {
  return { type: "array", items: { type: "string" }, description };
}

function choice(description: string, choices: string[]): JsonSchema {
  return { type: "string", enum: choices, description };
}

function object(properties: JsonObject, required: string[] = []): JsonSchema {
  return { type: "object", properties, required, additionalProperties: false };
}

function action(name: string, description: string, input: JsonSchema, output: JsonObject): ActionSignature {
  return { name, version: 1, status: "published", description, input, output: object(output) };
}

const target = {
  tracker: choice("Where it goes. Default: the forge that the event came from.", [...TRACKER_NAMES]),
  repo: text("The repository, as owner/name. Default: the event's."),
};

function issueAction(verb: string, description: string, properties: JsonObject, required: string[]): ActionSignature {
  const output = { repo: { type: "string" }, number: { type: "integer" }, url: { type: "string" } };
  return action(`issue.${verb}`, description, object({ ...target, ...properties }, required), output);
}

/** The largest that the ledger can record. */
export const MAX_ISSUE_NUMBER = 2 ** 31 - 1;

const number = { type: "integer", minimum: 1, maximum: MAX_ISSUE_NUMBER, description: "The issue's number." };
const fields = {
  title: { ...markdown("The issue's title."), minLength: 1 },
  body: markdown("The issue's text."),
  labels: names("Labels by name."),
  assignees: names("User names."),
  milestone: { type: "string", description: "A milestone's title." },
  due: { type: "string", description: "A date, or a time from now such as 3d or 5 working days." },
};
const keyed = {
  key: text("At most one issue is open for each definition, repository and key."),
  order: { type: "number", description: "Which cause is newer: a number or a time. Default: now." },
};
const link = {
  number,
  other: { ...number, description: "The issue that it depends on, or its sub-issue." },
  other_repo: text("The repository of the other issue. Default: the same."),
  kind: { ...choice("The kind of link.", ["dependency", "sub_issue"]), default: "dependency" },
};

export const BUILTIN_ACTIONS: readonly ActionSignature[] = [
  issueAction("create", "Opens an issue.", fields, ["title"]),
  issueAction(
    "upsert",
    "Opens an issue for a key, or repeats the one that is open.",
    {
      ...fields,
      ...keyed,
      on_repeat: choice("What a repeat does to the open issue.", ["update", "comment", "ignore", "replace"]),
      carry_over: { type: "boolean", description: "With replace: copy the unticked boxes to the new issue." },
      on_closed: choice("What happens when the key's issue is closed.", ["new", "reopen", "ignore"]),
      reopen_within: text("An issue that resolve closed this recently is reopened. Default: 24h."),
    },
    ["title", "key"],
  ),
  issueAction("resolve", "Closes the open issue of a key.", { ...keyed, comment: markdown("Said on closing.") }, [
    "key",
  ]),
  issueAction(
    "update",
    "Changes an issue.",
    {
      number,
      ...fields,
      add_labels: names("Labels to add."),
      remove_labels: names("Labels to remove."),
      add_assignees: names("Assignees to add."),
      state: choice("Closes or reopens it.", ["open", "closed"]),
    },
    ["number"],
  ),
  issueAction(
    "close",
    "Closes an issue.",
    {
      number,
      comment: markdown("Said on closing."),
      reason: choice("Why, where the tracker records that.", ["completed", "not_planned"]),
    },
    ["number"],
  ),
  issueAction("comment", "Comments on an issue.", { number, body: { ...markdown("The comment."), minLength: 1 } }, [
    "number",
    "body",
  ]),
  issueAction("link", "Links two issues.", link, ["number", "other"]),
  issueAction("unlink", "Removes the link between two issues.", link, ["number", "other"]),
  action(
    "notify",
    "Posts to a Slack-compatible webhook.",
    object(
      {
        channel: text("Which webhook: NOTIFY_URL_<CHANNEL>. Default: NOTIFY_URL."),
        text: { ...text("The message."), contentMediaType: CHAT_TEXT },
      },
      ["text"],
    ),
    {},
  ),
  action(
    "event.publish",
    "Publishes an event, which other definitions can follow.",
    object({ type: text("An event type."), attributes: { type: "object", description: "Its attributes." } }, ["type"]),
    { event_id: { type: "string" } },
  ),
  action(
    "definition.run",
    "Runs another definition.",
    object({ id: text("The definition's id."), params: { type: "object", description: "Its params." } }, ["id"]),
    { run_id: { type: "string" }, status: { type: "string" } },
  ),
];

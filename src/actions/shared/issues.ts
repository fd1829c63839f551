/** The results of steps that are about an issue. */
import type { Json, JsonObject } from "../../common/json.ts";
import type { TaskSpec } from "../../language/task.ts";
import type { Issue, IssueDraft, IssuePatch, IssueRef } from "../../trackers/sink.ts";
import type { Performed } from "../step.ts";

const FIELD_NAMES = ["title", "body", "state", "labels", "assignees", "milestone", "due"] as const;
export type IssueFields = Pick<IssuePatch, (typeof FIELD_NAMES)[number]>;

export function fieldsOf(issue: Issue | IssueFields, names: (keyof IssueFields)[]): IssueFields {
  return Object.fromEntries(names.map((name) => [name, issue[name]]));
}

export function givenFields(fields: IssueFields): (keyof IssueFields)[] {
  return FIELD_NAMES.filter((name) => fields[name] !== undefined);
}

export function draftOf({ title, body, labels, assignees, milestone, due }: TaskSpec): IssueDraft {
  return { title, body, labels, assignees, milestone, due };
}

/** The step that puts these fields back. */
export function restoring({ repo, number }: IssueRef, before: IssueFields, after: IssueFields): Performed["undo"] {
  return { action: "issue.restore", input: { repo, number, before, after } as JsonObject };
}

/** The result of a step that was about this issue. */
export function issueResult(outcome: string, { repo, number, url }: Pick<Issue, "repo" | "number" | "url">): Performed {
  const made = outcome === "created" || outcome === "replaced";
  return {
    outcome,
    output: { repo, number, url },
    issue: { repo, number, url, made },
    ...(made ? { undo: { action: "issue.close", input: { repo, number, reason: "not_planned" } } } : {}),
  };
}

export function isGiven(value: Json | undefined): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

export function echoesOfOpening({ labels, assignees, milestone }: JsonObject): (string | false)[] {
  return [
    "issue.opened",
    isGiven(labels) && "issue.labeled",
    isGiven(assignees) && "issue.assigned",
    isGiven(milestone) && "issue.milestoned",
  ];
}

export function echoesOfClosing({ comment }: JsonObject): (string | false)[] {
  return ["issue.closed", isGiven(comment) && "issue.commented"];
}

/** The events by which these changes come back, when the number may be an issue's or a pull request's. */
export function ofBothKinds(changes: (string | false)[]): string[] {
  return changes.flatMap((change) => (change ? [`issue.${change}`, `pull_request.${change}`] : []));
}

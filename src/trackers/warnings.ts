/** Trackers drop what they dislike in silence, so each write's reply is compared with what was asked for. */
import { distinctNames } from "../common/names.ts";
import type { Issue, IssuePatch, Reviewer } from "./sink.ts";

/** Labels, logins and milestones are the same whatever their letter case. */
export function sameName(a: string, b: string): boolean {
  return a.trim().toLowerCase() === b.trim().toLowerCase();
}

export function sameReviewer(a: Reviewer, b: Reviewer): boolean {
  return a.team === b.team && sameName(a.name, b.name);
}

/** The `names` that are not among `others`. */
export function missingFrom(others: string[], names: string[]): string[] {
  return names.filter((name) => !others.some((other) => sameName(name, other)));
}

/** The `names` that are among `others`. */
export function foundIn(others: string[], names: string[]): string[] {
  return missingFrom(missingFrom(others, names), names);
}

/** Whether a field of an issue has the same value twice. A list of names is the same in any order and letter case. */
export function sameValue(a: unknown, b: unknown): boolean {
  if (!Array.isArray(a) || !Array.isArray(b)) return a === b;
  return missingFrom(a, b).length === 0 && missingFrom(b, a).length === 0;
}

export function warningsOf(asked: IssuePatch, issue: Issue): string[] {
  const warnings = [
    ...missingFrom(issue.labels, distinctNames(asked.labels ?? [])).map(
      (name) =>
        `The label "${name}" was not set: the tracker refuses that name, or our account may not set labels in ${issue.repo}.`,
    ),
    ...missingFrom(issue.assignees, distinctNames(asked.assignees ?? [])).map(
      (name) =>
        `"${name}" was not assigned: no such user can be assigned in ${issue.repo}, or our account may not assign there.`,
    ),
  ];
  if (asked.milestone && !sameName(asked.milestone, issue.milestone ?? "")) {
    warnings.push(
      `The milestone "${asked.milestone}" was not set: ${issue.repo} has none of that title, or our account may not set it.`,
    );
  }
  if (asked.due && asked.due !== issue.due) {
    warnings.push(`The due date ${asked.due} was not set: our account may not set it in ${issue.repo}.`);
  }
  if (asked.title && issue.title && oneLine(issue.title).length < oneLine(asked.title).length) {
    warnings.push(`The tracker shortened the title to ${issue.title.length} characters.`);
  }
  return warnings;
}

function oneLine(text: string): string {
  return text.trim().replace(/\s+/g, " ");
}

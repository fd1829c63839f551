/** What the built-in actions ask of their input beyond its schema. */

import { parseDuration } from "../../common/duration.ts";
import type { Json, JsonObject } from "../../common/json.ts";
import type { KnownTrackers } from "../../trackers/kind.ts";
import { isRepository } from "../../trackers/registry.ts";
import { resolveDue } from "../calendar/due.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { describeCause } from "../planning/scope-types.ts";
import { isLiteral, isTemplate } from "../templates/template.ts";
import type { ExpressionChecker } from "./checker.ts";
import { readBy } from "./schema.ts";

export const KEY_OPTIONS = ["while", "on_repeat", "carry_over", "on_closed", "reopen_within", "order"];

export function checkRepoName(yaml: Yaml, path: Path, repo: Json | undefined, trackers: KnownTrackers): void {
  if (typeof repo !== "string") return;
  // A `{{ }}` may give nothing, a part of a name, or the slash too. If no such value makes a name, none does.
  const texts = repo.trim().split(/\{\{.*\}\}/s);
  if (texts.at(-1)?.includes("{{") || ["", "x", "x/x"].some((value) => isRepository(texts.join(value), trackers)))
    return;
  yaml.report(path, `"${repo}" is not a repository; write owner/name, as in acme/app`);
}

/** `key: event.branch` means the branch. As fixed text it would make one of everything that it should keep apart. */
export function keyTemplate(key: string): string {
  return isLiteral(key) && /^(item$|(event|item|params|context)\.\w)/.test(key) ? `{{ ${key} }}` : key;
}

/** `order` is a number or a time, so text without `{{ }}` can only be an expression. */
export function withImpliedBraces(input: JsonObject): JsonObject {
  return {
    ...input,
    ...(isLiteral(input.order) && { order: `{{ ${input.order} }}` }),
    ...(isLiteral(input.key) && { key: keyTemplate(input.key) }),
  };
}

/** For a step that names no repository. */
export function requireEventRepo(checker: ExpressionChecker, path: Path): void {
  const [cause] = checker.causes("repo_full_name");
  if (!cause) return;
  const cure = checker.causes().length > 1 ? ', or limit the rule with "on"' : "";
  checker.yaml.report(path, `${describeCause(cause)} has no repository; add "repo: owner/name"${cure}`);
}

export function checkIssueInput({ yaml }: ExpressionChecker, path: Path, input: JsonObject): void {
  if (isLiteral(input.due) && input.due !== "") {
    // Only its form is in question. The real zone and days off would load libraries for nothing.
    const due = readBy((text) => resolveDue(text, new Date().toISOString(), { timezone: "UTC", triggers: [] }));
    yaml.read(due, [...path, "due"], input.due);
    if (/^\d+ ?m$/.test(input.due)) {
      yaml.report([...path, "due"], `${input.due} is minutes; for months write ${input.due}o`, { severity: "warning" });
    }
  }
  if (isLiteral(input.reopen_within)) yaml.read(readBy(parseDuration), [...path, "reopen_within"], input.reopen_within);
  if (input.carry_over === true && input.on_repeat !== "replace" && !isTemplate(input.on_repeat)) {
    yaml.report([...path, "carry_over"], '"carry_over" needs "on_repeat: replace"');
  }
  for (const key of ["labels", "assignees"]) {
    const names = input[key];
    if (Array.isArray(names) && names.length === 1 && isLiteral(names[0]) && names[0].includes(",")) {
      yaml.report([...path, key], `"${names[0]}" is one name with a comma in it; for several, write [${names[0]}]`);
    }
  }
}

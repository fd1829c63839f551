/** Turns a context source into its value, or into the request for it. */
import { rotationAt } from "../calendar/rotation.ts";
import type { ContextSource } from "../definition.ts";
import { ExpressionError, shorten } from "../expressions/error.ts";
import type { Scope } from "../expressions/scope.ts";
import { own } from "../expressions/types.ts";
import { canonicalJson, type Json, type JsonObject } from "../json.ts";
import type { ContextRequest } from "../plan.ts";
import { fillText, fillUrl } from "../templates/fill.ts";
import { compiledFor } from "./compiled.ts";
import { distinctNames } from "./issue-input.ts";
import { originOf, repositoryOf, type Setting } from "./setting.ts";
import { fillTexts } from "./step-input.ts";

export function needsNetwork(source: ContextSource, standIns: JsonObject = {}): source is ContextRequest {
  return source.type !== "static" && source.type !== "rotation" && own(standIns, source.name) === undefined;
}

export function localValue(source: ContextSource, { cause, definition }: Setting, standIns: JsonObject = {}): Json {
  const standIn = own(standIns, source.name);
  if (standIn !== undefined) return standIn;
  if (source.type === "rotation") return rotationAt(source, cause, definition);
  return source.type === "static" ? source.value : null;
}

export function requestFor(source: ContextRequest, { definition, cause }: Setting, scope: Scope): ContextRequest {
  const compiled = compiledFor(definition);
  if (source.type === "http") return { ...source, url: fillUrl(compiled.template(source.url), scope) };

  const text = (template: string): string => fillText(compiled.template(template), scope).trim();
  const optional = (template: string | null): string | null => (template === null ? null : text(template) || null);
  const tracker = optional(source.tracker) ?? originOf(cause);
  if (source.type === "repos") {
    return { ...source, tracker, org: relative(text(source.org)), topic: optional(source.topic) };
  }
  const repo = repositoryOf(source.repo === null ? undefined : text(source.repo), cause);
  if (source.type === "repo-file") {
    return { ...source, tracker, repo, path: relative(text(source.path)), ref: optional(source.ref) };
  }
  const labels = distinctNames(fillTexts(source.labels, compiled, scope));
  return { ...source, tracker, repo, labels, author: optional(source.author), assignee: optional(source.assignee) };
}

/** The same for requests that ask the same. */
export function requestKey(request: ContextRequest): string {
  return canonicalJson({ ...request, name: null });
}

function relative(path: string): string {
  if (path !== "" && !path.split("/").includes("..")) return path;
  throw new ExpressionError(`"${shorten(path, 80)}" is empty or has .. in it`);
}

/** Turns a context source into its value, or into the request for it. */
import { canonicalJson, type Json, type JsonObject } from "../../common/json.ts";
import { distinctNames } from "../../common/names.ts";
import type { TemplateKind } from "../../context/keys.ts";
import { descriptorOf, templateKeysOf } from "../../context/lookup.ts";
import { formatInstant } from "../calendar/instant.ts";
import { readPastTime } from "../calendar/span.ts";
import type { ContextSource } from "../definition.ts";
import { ExpressionError, shorten } from "../expressions/error.ts";
import type { Scope } from "../expressions/scope.ts";
import { own } from "../expressions/types.ts";
import type { ContextRequest } from "../plan.ts";
import { fillText, fillUrl } from "../templates/fill.ts";
import { compiledFor } from "./compiled.ts";
import { costlyFieldsRead } from "./costly-fields.ts";
import { type Evaluation, originOf, repositoryOf } from "./evaluation.ts";
import { kindOfNumber, mayNumberApart } from "./number-origin.ts";
import { fillTexts } from "./step-input.ts";

export function needsNetwork(source: ContextSource, standIns: JsonObject = {}): boolean {
  return "fetch" in descriptorOf(source) && own(standIns, source.name) === undefined;
}

export function localValue(source: ContextSource, evaluation: Evaluation): Json {
  const descriptor = descriptorOf(source);
  return "compute" in descriptor ? descriptor.compute(source, evaluation) : null;
}

export function requestFor(source: ContextSource, { definition, cause }: Evaluation, scope: Scope): ContextRequest {
  const compiled = compiledFor(definition);
  const text = (written: Json): string => fillText(compiled.template(String(written ?? "")), scope).trim();
  const fill: Record<TemplateKind, (written: Json) => Json> = {
    text: (written) => text(written) || null,
    path: (written) => (written === null ? null : relative(text(written))),
    url: (written) => written && fillUrl(compiled.template(String(written)), scope),
    names: (written) => distinctNames(fillTexts((written ?? []) as string[], compiled, scope)),
    repo: (written) => repositoryOf(written === null ? undefined : text(written), cause),
    tracker: (written) => text(written) || originOf(cause),
    past: (written) =>
      written && formatInstant(readPastTime(text(written), Date.parse(cause.now), definition.timezone)),
  };
  const request = { ...source };
  for (const { key, template, unless } of templateKeysOf(source.type)) {
    if (!source[unless]) request[key] = fill[template](source[key] ?? null);
  }
  if (source.number && source.is_pull_request == null && mayNumberApart(cause, request.tracker)) {
    Object.assign(request, kindOfNumber(compiled.template(String(source.number)), scope));
  }
  if (descriptorOf(source).costly) {
    Object.assign(request, { fields: costlyFieldsRead(source, definition), reader: definition.id });
  }
  return request;
}

/** The same for requests that ask the same. */
export function requestKey(request: ContextRequest): string {
  return canonicalJson({ ...request, name: null });
}

function relative(path: string): string {
  if (path !== "" && !path.split("/").includes("..")) return path;
  throw new ExpressionError(`"${shorten(path, 80)}" is empty or has .. in it`);
}

import * as z from "zod";
import type { ContextSource } from "../definition.ts";
import type { Path } from "../files/yaml.ts";
import { isJsonObject, type Json } from "../json.ts";
import { TRACKER_NAMES } from "../task.ts";
import { isTemplate } from "../templates/template.ts";
import { checkRepoName } from "./issue-steps.ts";
import type { Place } from "./place.ts";
import { readRotation } from "./rotation.ts";
import { contextSourceSchema } from "./schema.ts";
import { checkUntyped } from "./untyped.ts";

const trackerSchema = z.enum(TRACKER_NAMES).extract(["gitea", "github"]);

/** The sources of the frontmatter or of a rule. `place` is what their templates see. */
export function readContextSources(place: Place, written: Json[]): ContextSource[] {
  const names = new Set(place.surroundings.context_sources.map(({ name }) => name));
  return written.flatMap((value, index) => {
    const path = ["context_sources", index];
    const source = readSource(place, path, value) ?? standIn(value);
    if (!source) return [];
    if (names.has(source.name)) {
      place.yaml.report([...path, "name"], `there is a context source named "${source.name}" already; rename one`);
    }
    names.add(source.name);
    return source;
  });
}

/** Takes the place of a source that is wrong. Its value has no type, so what reads it is not reported as well. */
function standIn(value: Json): ContextSource | null {
  return isJsonObject(value) && typeof value.name === "string"
    ? { name: value.name, type: "http", url: "", timeout: 0 }
    : null;
}

function readSource(place: Place, path: Path, value: Json): ContextSource | null {
  const { yaml, surroundings } = place;
  const source = yaml.read(contextSourceSchema, path, value);
  if (source?.type === "static") checkUntyped(yaml, path, source);
  if (!source || source.type === "static") return source;
  if (source.type === "rotation") return readRotation(yaml, path, source, surroundings);

  for (const [key, part] of Object.entries(source)) {
    for (const [index, text] of [part].flat().entries()) {
      if (isTemplate(text)) place.template([...path, key, index], text);
    }
  }
  if (source.type === "http") {
    if (!/^(https?:\/\/|\{\{)/i.test(source.url))
      yaml.report([...path, "url"], '"url" must start with https:// or http://');
    return source;
  }
  if (source.tracker && !isTemplate(source.tracker)) {
    source.tracker = yaml.read(trackerSchema, [...path, "tracker"], source.tracker);
  }
  if (source.type === "repos") return source;
  checkRepoName(yaml, [...path, "repo"], source.repo);
  const causes = place.causes().length;
  if (!source.repo && causes > 0 && place.causes("repo_full_name").length === causes) {
    yaml.report(path, '"repo" is required, because no trigger here brings an event with a repository');
  }
  return source;
}

/** The mistakes that show only when definitions are seen together. */
import type { ActivityDefinition } from "../definition.ts";
import { mapValues, own } from "../expressions/types.ts";
import { isJsonObject, type Json } from "../json.ts";
import { checkParams } from "../manual/params.ts";
import type { Policy } from "../policy/policy.ts";
import { whyNotCall } from "../policy/refusals.ts";
import type { Problem } from "../problem.ts";
import { holdsTemplate, isLiteral } from "../templates/template.ts";
import type { DefinitionFile } from "./parse.ts";

function report(file: DefinitionFile, line: number, severity: Problem["severity"], message: string): void {
  file.problems.push({ file: file.path, line, severity, message });
  if (severity === "error") file.definition = null;
}

/** Both files of a duplicate count as broken: which of them is the real one is not ours to guess. */
export function checkIds(files: DefinitionFile[]): void {
  const firsts = new Map<string, DefinitionFile>();
  const reported = new Set<DefinitionFile>();
  const duplicate = (file: DefinitionFile, other: DefinitionFile): void => {
    if (reported.has(file)) return;
    reported.add(file);
    const places = `${file.path}:${file.idLine} and ${other.path}:${other.idLine}`;
    report(file, file.idLine, "error", `duplicate id "${file.id}" in ${places}; give one of them another id`);
  };
  for (const file of files) {
    if (file.id === null) continue;
    const first = firsts.get(file.id);
    if (!first) firsts.set(file.id, file);
    else {
      duplicate(first, file);
      duplicate(file, first);
    }
  }

  for (const file of files) {
    for (const old of file.definition?.renamed_from ?? []) {
      const holder = firsts.get(old) ?? file;
      firsts.set(old, holder);
      if (holder === file) continue;
      const message = `"renamed_from" names "${old}", which still belongs to ${holder.path}; only one can have its issues`;
      report(file, file.idLine, "error", message);
    }
  }
}

/**
 * A call of nothing is a warning, so that removing one file never breaks another. It is not given when
 * `moreElsewhere` says that there are definitions beside these files.
 */
export function checkCalls(files: DefinitionFile[], policy: Policy | undefined, moreElsewhere: boolean): void {
  const ids = new Map(files.map(({ id, definition }) => [id, definition ?? undefined]));
  if (ids.has(null)) return;
  for (const file of files) {
    for (const { line, steps } of file.definition?.rules ?? []) {
      for (const { action, with: input } of steps) {
        if (action !== "definition.run" || !isLiteral(input.id)) continue;
        const message = !policy?.fault && whyNotCall(file.source.name, ids.get(input.id), policy);
        // As with all that the policy refuses, the definition stays usable.
        if (message) file.problems.push({ file: file.path, line, severity: "error", message });
        for (const mistake of mistakesInParams(ids.get(input.id), input.params ?? {})) {
          file.problems.push({ file: file.path, line, severity: "error", message: `to run "${input.id}": ${mistake}` });
        }
        if (!ids.has(input.id) && !moreElsewhere)
          report(file, line, "warning", `this rule runs the definition "${input.id}", which no file has`);
      }
    }
  }
}

/** What a run would refuse whatever the `{{ }}` give. The param checks may read those, and are left to the run. */
function mistakesInParams(called: ActivityDefinition | undefined, given: Json): string[] {
  if (!called || !isJsonObject(given)) return [];
  const params = mapValues(called.params, (schema, name) => (holdsTemplate(own(given, name)) ? {} : schema));
  return checkParams({ ...called, params, param_checks: [] }, given, "1970-01-01T00:00:00Z").errors;
}

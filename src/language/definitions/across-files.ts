/** The mistakes that show only when definitions are seen together. */

import { actionNamed } from "../../actions/registry.ts";
import { groupBy } from "../../common/group-by.ts";
import { isJsonObject, type Json } from "../../common/json.ts";
import type { ActivityDefinition } from "../definition.ts";
import { mapValues, own } from "../expressions/types.ts";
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
  const byId = groupBy(files, ({ id }) => id);
  for (const file of files) {
    const other = file.id !== null && byId.get(file.id)?.find((one) => one !== file);
    if (!other) continue;
    const both = `${file.path}:${file.idLine} and ${other.path}:${other.idLine}`;
    report(file, file.idLine, "error", `duplicate id "${file.id}" in ${both}; give one of them another id`);
  }

  for (const file of files) {
    for (const old of file.definition?.renamed_from ?? []) {
      const holder = byId.get(old)?.[0] ?? file;
      byId.set(old, [holder]);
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
        const key = actionNamed(action).startsDefinition;
        const id = key && input[key];
        if (!isLiteral(id)) continue;
        const message = !policy?.fault && whyNotCall(file.source.name, ids.get(id), policy);
        // As with all that the policy refuses, the definition stays usable.
        if (message) file.problems.push({ file: file.path, line, severity: "error", message });
        for (const mistake of mistakesInParams(ids.get(id), input.params ?? {})) {
          file.problems.push({ file: file.path, line, severity: "error", message: `to run "${id}": ${mistake}` });
        }
        if (!ids.has(id) && !moreElsewhere)
          report(file, line, "warning", `this rule runs the definition "${id}", which no file has`);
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

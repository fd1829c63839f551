/** The input of the action that takes another back. */

import type { Json, JsonObject, JsonSchema } from "../../common/json.ts";
import { fitting } from "../definitions/json-schema.ts";
import { unknownName } from "../definitions/messages.ts";
import { Scope } from "../expressions/scope.ts";
import { own } from "../expressions/types.ts";
import type { Yaml } from "../files/yaml.ts";
import type { StepOutput } from "../plan.ts";
import { findVersion } from "./find.ts";
import { actionId, type OperatorAction } from "./operator-action.ts";
import { fillValue, undoTypes } from "./templates.ts";

function propertiesOf({ properties }: JsonSchema): string[] {
  return Object.keys(properties ?? {});
}

export function checkUndo(yaml: Yaml, { undo, input, output }: OperatorAction, all: OperatorAction[]): void {
  if (!undo) return;
  for (const path of [["undo"], ["undo", "action"]]) yaml.expect(path, { names: () => all });
  const target = findVersion(all, undo.action, undo.version);
  if (!target) {
    const pinned = undo.version !== null;
    const names = all.map((action) => (pinned ? actionId(action) : action.name));
    const name = pinned ? `${undo.action}@${undo.version}` : undo.action;
    yaml.report(["undo", "action"], unknownName("action file for", name, names));
  } else if (target.status === "draft") {
    yaml.report(["undo", "action"], `${actionId(target)} is a draft; publish it first`);
  } else if (undo.with) {
    yaml.read(fitting(target.input, true), ["undo", "with"], undo.with);
  } else {
    const known = [...propertiesOf(input), ...propertiesOf(output)];
    const missing = ((target.input.required ?? []) as string[]).filter((name) => !known.includes(name));
    if (missing.length === 0) return;
    yaml.report(["undo"], `${undo.action} needs ${missing.join(", ")}, which is no input or output here; add "with"`);
  }
}

/** Without a `with`, each input of the undo is the output of that name, or else the input. */
export function undoInput(
  action: OperatorAction,
  target: OperatorAction,
  done: { input: JsonObject; output: StepOutput; code: number },
): JsonObject {
  const written = action.undo?.with;
  const scope = new Scope(done, { types: undoTypes(action) });
  const entries = written
    ? Object.entries(written).map(([name, value]) => [name, fillValue(value, scope)])
    : propertiesOf(target.input).map((name) => [
        name,
        own<Json>(Array.isArray(done.output) ? {} : done.output, name) ?? own(done.input, name) ?? null,
      ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

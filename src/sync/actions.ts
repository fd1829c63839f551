import type { ActionReading } from "../language/actions/folders.ts";
import { actionId, type OperatorAction } from "../language/actions/operator-action.ts";
import { cleanJson } from "../language/events/values.ts";
import type { Problem } from "../language/problem.ts";
import { errorIn } from "./report.ts";
import type { Revision } from "./revise.ts";

/** Makes the stored actions agree with the files, and gives those in force afterwards. */
export function syncActions(
  revision: Revision,
  reading: ActionReading,
  { prune }: { prune: boolean },
): { actions: OperatorAction[]; problems: Problem[] } {
  for (const action of reading.actions) revision.put("action", actionId(action), cleanJson(action));
  const ids = new Set(reading.actions.map(actionId));
  const gone = revision.before.actions.filter((action) => !ids.has(actionId(action)));

  // A folder with no file left is more often a missing mount or variable than a wish to remove everything.
  const kept = prune ? [] : gone.filter(({ source }) => !reading.sources.has(source));
  for (const action of gone.filter((one) => !kept.includes(one))) revision.remove("action", actionId(action));
  const message = "this folder is empty, gone or no longer listed; its actions are kept unless you sync with --prune";
  const emptied = [...new Set(kept.map(({ source }) => source))];
  return {
    actions: [...reading.actions, ...kept],
    problems: [...reading.problems, ...emptied.map((file) => errorIn(file, message))],
  };
}

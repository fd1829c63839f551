/** Which issue or pull request a step is about when it does not say. The defaults are stored as if it had said so. */
import type { JsonObject } from "../../common/json.ts";
import { compileExpression } from "../expressions/expression.ts";
import type { ExpressionChecker } from "./checker.ts";

/** For an event of either family. It would not pass the check, which knows only the attributes that all causes have. */
export const NUMBER_OF_EVENT = "{{ has(event.pull_number) ? event.pull_number : event.issue_number }}";

const NUMBER_OF_ITEM = /^\s*\{\{\s*item\.number\s*\}\}\s*$/;

/** The inputs to add. A step that names a repository or a tracker has to name its number too, since numbers repeat. */
export function defaultIssue(checker: ExpressionChecker, { repo, number, tracker }: JsonObject): JsonObject {
  if (repo !== undefined || (number === undefined && tracker !== undefined)) return {};
  const item = checker.itemType();
  if (item?.kind === "object" && item.fields.repo?.kind === "string" && item.fields.number) {
    if (number !== undefined && !NUMBER_OF_ITEM.test(String(number))) return {};
    const home = item.fields.tracker ? "{{ item.tracker }}" : trackerOfList(checker);
    return { repo: "{{ item.repo }}", number: "{{ item.number }}", ...(home && !tracker && { tracker: home }) };
  }
  // Items of another shape may be issues too, and the event's would then be the wrong one.
  if (number !== undefined || (item && ["object", "map", "dyn", "int"].includes(item.kind))) return {};
  const [withoutPull, withoutIssue] = [checker.causes("pull_number"), checker.causes("issue_number")];
  if (withoutPull.some((cause) => withoutIssue.includes(cause))) return {};
  if (withoutPull.length === 0) return { number: "{{ event.pull_number }}" };
  return { number: withoutIssue.length === 0 ? "{{ event.issue_number }}" : NUMBER_OF_EVENT };
}

/** The `tracker` of the context source that the items come from, if it names one. */
function trackerOfList({ fileScope, ruleScope }: ExpressionChecker): string | undefined {
  const { paths } = compileExpression(ruleScope.for_each ?? "");
  const source = fileScope.context_sources.find(
    ({ name, tracker }) => tracker && paths.some(([variable, read]) => variable === "context" && read === name),
  );
  return source && String(source.tracker);
}

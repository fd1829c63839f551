/** Some forges number issues and pull requests apart. There a number needs its kind, which is that of what it was read from. */
import type { Json } from "../../common/json.ts";
import { kindOf } from "../../trackers/registry.ts";
import { forgeEvent } from "../events/forge.ts";
import { Expression } from "../expressions/expression.ts";
import type { Scope } from "../expressions/scope.ts";
import { referenceOf } from "../expressions/syntax.ts";
import type { Cause } from "../plan.ts";
import { soleHole, type Template } from "../templates/template.ts";
import { eventsOf, originOf } from "./evaluation.ts";

/** False only where it is certain: the number goes to the forge of the event, which has one count for both kinds. */
export function mayNumberApart(cause: Cause, tracker: Json | undefined): boolean {
  const event = eventsOf(cause).at(-1);
  const origin = originOf(cause);
  const forge = (event && forgeEvent(event)?.forge) ?? kindOf(origin)?.forge;
  return !forge || forge.numbersPullsApart === true || (Boolean(tracker) && tracker !== origin);
}

/** Nothing where the template does not show it, as for a number that is written out or computed. */
export function kindOfNumber(template: Template, scope: Scope): { is_pull_request?: boolean } {
  const hole = soleHole(template);
  const found = hole && isOfPullRequest(hole.expression.node, scope);
  return typeof found === "boolean" ? { is_pull_request: found } : {};
}

function isOfPullRequest(node: Expression["node"], scope: Scope): unknown {
  if (node.op === "?:") {
    const [condition, yes, no] = node.args;
    return isOfPullRequest(new Expression(condition).test(scope) ? yes : no, scope);
  }
  const [variable, ...keys] = referenceOf(node)?.path ?? [];
  const field = keys.pop();
  if (field === "pull_number") return true;
  if (!variable || (field !== "number" && field !== "issue_number")) return null;
  return scope.read([variable, ...keys, "is_pull_request"], "nullable") ?? (field === "issue_number" ? false : null);
}

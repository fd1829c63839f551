/** Plans a rule with `for_each`. */
import pLimit from "p-limit";
import { messageOf } from "../../common/errors.ts";
import { mapYielding, yieldToEventLoop } from "../../common/event-loop.ts";
import { digest, type Json } from "../../common/json.ts";
import type { Rule } from "../definition.ts";
import { ExpressionError } from "../expressions/error.ts";
import { type Expression, showValue } from "../expressions/expression.ts";
import { compiledFor, conditionOf } from "./compiled.ts";
import { NoEventError } from "./evaluation.ts";
import type { Frame } from "./frame.ts";
import type { Item } from "./item.ts";
import { itemsLeft, partialList } from "./partial-lists.ts";
import { asReason, type PartPlan, planMatch, whyNoStep } from "./plan-match.ts";
import { isKeyed } from "./repeats.ts";
import type { RunState } from "./run-state.ts";
import { locate } from "./step-input.ts";
import { branchesOf, followList } from "./while.ts";
import { NO_ITEMS, whyFalse } from "./why-false.ts";

const MAX_ITEMS = 10_000;
/** More than the requests that a run makes at once, and few enough to plan between two turns of the event loop. */
const ITEMS_AT_ONCE = 32;

/** One item's error fails that item alone. */
export async function planList(rule: Rule, list: Expression, frame: Frame, run: RunState): Promise<PartPlan> {
  const condition = conditionOf(rule, compiledFor(run.evaluation.definition));
  const values = await frame.evaluate("for_each", list.paths, () => distinctItems(list.json(frame.scope), run));
  const items = await mapYielding(values, ([id, value]): Item => ({ id, value, frame: frame.forItem(value) }));
  await pLimit(ITEMS_AT_ONCE).map(items, async (item) => {
    await yieldToEventLoop();
    try {
      if (await item.frame.holds(condition)) item.match = await planMatch(rule, item.id, item.value, item.frame, run);
    } catch (error) {
      item.error = locate(`for the item ${showValue(item.value)}`, error);
    }
  });
  // These are not the fault of one item. Which item meets the end of a limit depends on the order of the answers.
  const isSpent = frame.scope.budget.exhausted || run.whyTooLarge();
  for (const { error } of items) if (error && (isSpent || error instanceof NoEventError)) throw error;

  const branches = branchesOf(rule);
  const gone = branches && (await followList(rule, branches, items, run));
  const earlier = run.inputs.partialLists?.find((partial) => partial.rule === rule.id);
  const left = earlier && itemsLeft(items, earlier, !rule.wait && isKeyed(rule));
  const due = items.filter(({ id }) => left?.has(id) ?? true);
  const steps = [...due.flatMap(({ match }) => match?.steps ?? []), ...(gone?.steps ?? [])];
  const waits = due.flatMap(({ match }) => match?.waits ?? []);
  const acts = earlier !== undefined || steps.length + waits.length > 0;

  const failed = due.filter(({ error }) => error);
  if (failed.length > 0) {
    const more = failed.length > 1 ? ` (and ${failed.length - 1} more failed)` : "";
    const reason = asReason(messageOf(failed[0]?.error)) + more;
    const partialLists = acts ? [partialList(rule.id, items, new Set(failed.map(({ id }) => id)), earlier)] : [];
    return { outcomes: [{ rule: rule.id, outcome: "rule_eval_error", reason }], steps, waits, partialLists };
  }
  if (gone?.doubt)
    return { outcomes: [{ rule: rule.id, outcome: "matched", reason: asReason(gone.doubt) }], steps, waits };
  if (acts) return { steps, waits };
  const matched = items.find(({ match }) => match);
  // A `while` has no step for an item when there is nothing to resolve.
  if (matched) return branches ? { steps, waits } : whyNoStep(rule, matched.frame, run);

  const [first] = items;
  if (!first || !condition) return `${NO_ITEMS}${rule.for_each?.trim()} is empty`;
  return `${items.length > 1 ? `none of the ${items.length} items matches. For the first, ` : ""}${whyFalse(condition, first.frame.scope)}`;
}

/** By their digest, so that an item is the same wherever it stands in the list. */
function distinctItems(list: Json, { parts }: RunState): Map<string, Json> {
  if (!Array.isArray(list)) throw new ExpressionError(`expected a list, but got ${showValue(list)}`);
  if (list.length > MAX_ITEMS) {
    throw new ExpressionError(`the list has ${list.length} items, and may have ${MAX_ITEMS}: narrow it with filter()`);
  }
  parts.spend(list.length);
  return new Map(list.map((item) => [digest(item), item]));
}

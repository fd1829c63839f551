/** A keyed task with `while` follows a state: it is made while that holds, and its key is resolved when it does not. */

import pLimit from "p-limit";
import { issueResolve } from "../../actions/issue-resolve.ts";
import { actionNamed } from "../../actions/registry.ts";
import { messageOf } from "../../common/errors.ts";
import { yieldToEventLoop } from "../../common/event-loop.ts";
import { groupBy } from "../../common/group-by.ts";
import { digest, type JsonObject } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { templateKeysOf } from "../../context/lookup.ts";
import type { Rule, Step } from "../definition.ts";
import { showValue } from "../expressions/expression.ts";
import type { KeyInputs, OpenKey, PlannedStep } from "../plan.ts";
import { isTemplate } from "../templates/template.ts";
import { compiledFor, pathsIn } from "./compiled.ts";
import { type Evaluation, reaches, valuesOf } from "./evaluation.ts";
import type { Item } from "./item.ts";
import type { RunState } from "./run-state.ts";
import { fillStep, plannedStep } from "./step-input.ts";

const LOOKUPS_AT_ONCE = 4;

interface Branches {
  expression: string;
  /** The rule's steps while it holds. The first is the task. */
  steps: Step[];
  /** Its only step otherwise. */
  resolve: Step;
}

function withOnly(step: Step, names: string[]): Step {
  return { ...step, with: Object.fromEntries(Object.entries(step.with).filter(([name]) => names.includes(name))) };
}

/** Null for a rule without `while`, which is stored in the `with` of its task. */
export const branchesOf = memoizeWeakly(({ steps: [task, ...later] }: Rule): Branches | null => {
  const { while: expression, ...input } = task?.with ?? {};
  if (!task || !actionNamed(task.action).opensIssue || typeof expression !== "string") return null;
  const resolve = { ...withOnly(task, ["tracker", "repo", "key", "order"]), action: issueResolve.name };
  return { expression, steps: [{ ...task, with: input }, ...later], resolve };
});

/**
 * Runs that read another source, or write other keys, because of their params have lists of their own: the run for one
 * organisation must not close the issues of another. This names the list, where there can be several.
 */
export function listOf(rule: Rule, { resolve }: Branches, evaluation: Evaluation): { list?: string } {
  const { definition } = evaluation;
  if (rule.for_each === null || Object.keys(definition.params).length === 0) return {};
  const compiled = compiledFor(definition);
  const read = compiled.expression(rule.for_each).paths;
  const templates = definition.context_sources
    .filter(({ name }) => read.some((path) => reaches(path, "context", name)))
    .flatMap((source) => templateKeysOf(source.type).map(({ key }) => source[key] ?? null));
  const paths = pathsIn([...templates, addressOf(resolve).with], compiled);
  const params = Object.entries(valuesOf(evaluation, []).params as JsonObject);
  const choosing = params.filter(([name]) => paths.some((path) => reaches(path, "params", name)));
  return choosing.length > 0 ? { list: digest(Object.fromEntries(choosing)) } : {};
}

function addressOf(resolve: Step): Step {
  return withOnly(resolve, ["tracker", "repo", "key"]);
}

type Address = { tracker?: unknown; repo?: unknown; key?: unknown };

function nameOf({ repo, key }: Address): string {
  return `${String(repo).toLowerCase()} ${key}`;
}

/** Where the task's `tracker` differs from item to item, one repository and key on two trackers are two keys. */
function namer({ resolve }: Branches): (address: Address) => string {
  return isTemplate(resolve.with.tracker) ? (address) => `${address.tracker} ${nameOf(address)}` : nameOf;
}

function isResolve(step: PlannedStep | undefined): boolean {
  return step?.action === issueResolve.name;
}

/** Where two items or rules have one key, it stays open as long as one of them asks for that. */
export function withoutOverruled(steps: PlannedStep[], rules: Rule[]): PlannedStep[] {
  const following = new Set(rules.filter(branchesOf).map(({ id }) => id));
  if (following.size === 0) return steps;
  const trackerOf = ({ input, origin }: PlannedStep): unknown => input.tracker ?? origin;
  const asking = steps.filter((step) => !isResolve(step) && "key" in step.input);
  const asked = groupBy(asking, ({ input }) => nameOf(input));
  const isAsked = (step: PlannedStep): boolean =>
    (asked.get(nameOf(step.input)) ?? []).some(
      (other) => !trackerOf(step) || !trackerOf(other) || trackerOf(step) === trackerOf(other),
    );
  return steps.filter(
    (step) => !(isResolve(step) && step.step === "task" && following.has(step.rule) && isAsked(step)),
  );
}

/**
 * Takes from the items the resolves that must not or need not happen, and gives those of the keys that have left the list.
 * `doubt` says why such keys were left alone.
 */
export async function followList(
  rule: Rule,
  branches: Branches,
  items: Item[],
  { evaluation, inputs }: RunState,
): Promise<{ steps: PlannedStep[]; doubt?: string }> {
  // An event tells of a change and not of the whole list, and its resolves have to take their place in the order.
  const keys = evaluation.cause.kind === "event" ? undefined : inputs.keys;
  const open = await keys?.open(evaluation.definition.id);
  const resolving = items.filter(({ match }) => isResolve(match?.steps[0]));
  if (!open?.length && (open || resolving.length === 0)) {
    for (const { match } of resolving) match?.steps.pop();
    return { steps: [] };
  }

  const nameFor = namer(branches);
  const { given, doubt } = await keysGiven(branches, open ? items : items.filter(isAtWork), evaluation);
  const { list } = listOf(rule, branches, evaluation);
  const unlisted = (open ?? []).filter((one) => one.rule === rule.id && one.list === list && !given.has(nameFor(one)));
  const names = keys ? await currentNames(unlisted, given, keys, nameFor) : new Map<OpenKey, string | null>();
  const closable = open?.filter((one) => one.resolve !== "asked").map((one) => names.get(one) ?? nameFor(one));
  const isClosable = new Set(closable ?? given.keys());
  for (const { match } of resolving) {
    const name = nameFor(match?.steps[0]?.input ?? {});
    if (given.get(name)?.stays || !isClosable.delete(name)) match?.steps.pop();
  }

  const now = Date.parse(evaluation.cause.now);
  const gone = unlisted.filter((one) => {
    const name = names.get(one);
    return name !== null && !(name && given.has(name)) && !one.resolve && !(Date.parse(one.last?.at ?? "") > now);
  });
  if (doubt && gone.length > 0) return { steps: [], doubt };
  return { steps: gone.map((one) => resolveGone(rule, branches, one, evaluation)) };
}

function isAtWork({ match, error }: Item): boolean {
  return Boolean(match ?? error);
}

/** By their names. A key `stays` if one of its items holds, waits or has failed. */
type Given = Map<string, { key: unknown; stays: boolean }>;

async function keysGiven(
  branches: Branches,
  items: Item[],
  evaluation: Evaluation,
): Promise<{ given: Given; doubt?: string }> {
  const [address, nameFor] = [addressOf(branches.resolve), namer(branches)];
  const paths = pathsIn(address.with, compiledFor(evaluation.definition));
  const given: Given = new Map();
  let doubt: string | undefined;
  for (const item of items) {
    await yieldToEventLoop();
    const { value, frame, match } = item;
    try {
      const [step] = match?.steps ?? [];
      const input =
        step?.input ?? (await frame.evaluate("task", paths, () => fillStep(address, evaluation, frame.scope)));
      const stays = given.get(nameFor(input))?.stays || (isAtWork(item) && !isResolve(step));
      given.set(nameFor(input), { key: input.key, stays });
    } catch (error) {
      doubt ??= `the keys that have left the list stay open, since the key of ${showValue(value)} is not known: ${messageOf(error)}`;
    }
  }
  return { given, doubt };
}

/** A key that the list gives for another repository may be the same one, after a rename. Null where that is not known. */
async function currentNames(
  unlisted: OpenKey[],
  given: Given,
  keys: KeyInputs,
  nameFor: (address: Address) => string,
): Promise<Map<OpenKey, string | null>> {
  const texts = new Set([...given.values()].map(({ key }) => key));
  const doubtful = unlisted.filter(({ key, resolve }) => texts.has(key) && !resolve);
  const named = await pLimit(LOOKUPS_AT_ONCE).map(doubtful, async (one) => {
    const repo = await keys.currentName(one);
    return [one, repo && nameFor({ ...one, repo })] as const;
  });
  return new Map(named);
}

/** No item gives it an `order`, so where the task has one it keeps its last, and the item can come back as it was. */
function resolveGone(rule: Rule, { resolve }: Branches, open: OpenKey, evaluation: Evaluation): PlannedStep {
  const { tracker, repo, key, last } = open;
  const order: JsonObject =
    last && "order" in resolve.with
      ? { order: last.order, order_is_time: last.order_is_time }
      : { order: Date.parse(evaluation.cause.now) };
  const input = { ...(tracker && { tracker }), repo, key, ...order };
  return { ...plannedStep(rule, digest(["gone", tracker, nameOf(open)]), resolve, evaluation.cause), input };
}

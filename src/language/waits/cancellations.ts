/** Which waits an event cancels. It goes by the event alone, so it needs neither the network nor the waits. */

import { messageOf } from "../../common/errors.ts";
import { append } from "../../common/group-by.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import type { Catalogue } from "../catalogue.ts";
import type { ActivityDefinition, CancelOn, Rule } from "../definition.ts";
import { causeOfEvents, type EventEnvelope } from "../event.ts";
import type { PlanInputs } from "../plan.ts";
import { compiledFor, conditionOf } from "../planning/compiled.ts";
import { Frame } from "../planning/frame.ts";
import { forgeOfCancellation } from "../planning/key-forge.ts";
import { RunState } from "../planning/run-state.ts";
import { whyFalse } from "../planning/why-false.ts";
import { whyNotSee } from "../policy/refusals.ts";
import { waitKeyOf } from "./start.ts";

interface Listener {
  definition: ActivityDefinition;
  rule: Rule;
  cancelOn: CancelOn;
}

/** The key whose wait is cancelled, or the error that kept that from being worked out. An empty `forge` is any. */
export type Cancellation = Pick<Listener, "definition" | "rule"> & ({ key: string; forge: string } | { error: string });

/** Also of an entry that does not apply. Its reason is worked out only for whoever asks. */
export type CancelOnResult = Cancellation | (Pick<Listener, "definition" | "rule"> & { whyNot(): string });

const unavailable = (): Promise<never> => Promise.reject(new Error("a cancelling event is judged by itself alone"));
const NO_NETWORK: PlanInputs = { fetchContext: unavailable, completeList: unavailable };

/** A paused definition starts no wait, but those that it has go on, and can be cancelled. */
export function keepsWaits({ status }: ActivityDefinition): boolean {
  return status === "active" || status === "paused";
}

export function cancellingTypesOf(rules: Rule[]): string[] {
  return rules.flatMap(({ wait }) => wait?.cancel_on.map(({ event_type }) => event_type) ?? []);
}

const listenersByType = memoizeWeakly(({ definitions }: Catalogue) => {
  const byType = new Map<string, Listener[]>();
  for (const definition of [...definitions.values()].filter(keepsWaits)) {
    for (const rule of definition.rules) {
      for (const cancelOn of rule.wait?.cancel_on ?? [])
        append(byType, cancelOn.event_type, { definition, rule, cancelOn });
    }
  }
  return byType;
});

export async function cancellationsBy(event: EventEnvelope, catalogue: Catalogue): Promise<Cancellation[]> {
  return (await judgeCancelOn(event, catalogue)).filter((result): result is Cancellation => !("whyNot" in result));
}

/** What each `cancel_on` entry that names the event's type makes of it. */
export async function judgeCancelOn(event: EventEnvelope, catalogue: Catalogue): Promise<CancelOnResult[]> {
  const results: CancelOnResult[] = [];
  for (const listener of listenersByType(catalogue).get(event.type) ?? []) {
    results.push(await judge(listener, event, catalogue));
  }
  return results;
}

async function judge(
  { definition, rule, cancelOn }: Listener,
  event: EventEnvelope,
  catalogue: Catalogue,
): Promise<CancelOnResult> {
  const unseen = whyNotSee(definition.source, event, catalogue);
  if (unseen) return { definition, rule, whyNot: () => unseen };
  const evaluation = { definition, cause: causeOfEvents([event]), vocabulary: catalogue };
  try {
    const frame = new Frame(new RunState(evaluation, NO_NETWORK), {});
    const condition = conditionOf(cancelOn, compiledFor(definition));
    if (condition && !(await frame.holds(condition, "cancel_on: condition"))) {
      return { definition, rule, whyNot: () => whyFalse(condition, frame.scope) };
    }
    const forge = forgeOfCancellation({ definition, rule, cancelOn }, event, catalogue);
    return { definition, rule, forge, key: await waitKeyOf(cancelOn.key, evaluation, frame) };
  } catch (error) {
    return { definition, rule, error: messageOf(error) };
  }
}

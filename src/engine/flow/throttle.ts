/** A throttle gives each run a turn, so that no more than `limit` turns of one key fall within `per`. */

import type { Vocabulary } from "../../language/catalogue.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import type { Cause } from "../../language/plan.ts";
import { flowKey } from "../../language/planning/flow-key.ts";
import { forgeOfKey } from "../../language/planning/key-forge.ts";
import type { StoredDefinition } from "../../store/catalogue.ts";
import { lock, type Queries } from "../../store/database.ts";
import type { Run } from "../runs.ts";
import { triggerFor } from "./trigger.ts";

type Throttle = { key: string; forge: string; limit: number; per: number };
type Turn = { throttle_key: string; throttle_forge: string; throttled_until: Date; counted_at: Date };

export function throttleOf(definition: ActivityDefinition, cause: Cause, vocabulary: Vocabulary): Throttle | null {
  const event = cause.kind === "event" ? cause.events.at(-1) : undefined;
  const trigger = event && triggerFor(definition, event);
  if (!event || !trigger?.throttle) return null;
  const { throttle, event_types } = trigger;
  const forge = forgeOfKey(throttle.key, event, event_types, vocabulary);
  return { ...throttle, key: flowKey(definition, throttle.key, event, vocabulary), forge };
}

/**
 * `limitAgo` is the key's turn that lies `limit` turns back, if it has had so many. A run that is put off also counts
 * that much later against the hourly cap, or the cap would hold what the throttle has spread out.
 */
export function nextTurn(
  { key, forge, per }: Throttle,
  limitAgo: Date | null | undefined,
  counted: Date,
  now: number,
): Turn {
  const delay = limitAgo ? Math.max(limitAgo.getTime() + per - now, 0) : 0;
  return {
    throttle_key: key,
    throttle_forge: forge,
    throttled_until: new Date(now + delay),
    counted_at: new Date(counted.getTime() + delay),
  };
}

/**
 * Books a run's turn under its trigger's throttle, and gives the columns that record it. This waits for the plan,
 * because only the plan says whether the run has a step that a throttle delays.
 */
export async function throttleRun(
  tx: Queries,
  { counted_at }: Run,
  definition: StoredDefinition,
  cause: Cause,
  vocabulary: Vocabulary,
): Promise<Partial<Turn>> {
  const throttle = throttleOf(definition, cause, vocabulary);
  if (!throttle) return {};
  const { lineage } = definition;
  await lock(tx, `throttle ${lineage} ${throttle.key}`);
  const now = Date.now();
  const recent = { gt: new Date(now - throttle.per) };
  const OR = [{ throttle_forge: throttle.forge }, { throttle_forge: null }];
  const limitAgo = await tx.activityRun.findFirst({
    where: { lineage, throttle_key: throttle.key, cancelled: false, throttled_until: recent, OR },
    orderBy: { throttled_until: "desc" },
    skip: throttle.limit - 1,
    select: { throttled_until: true },
  });
  return nextTurn(throttle, limitAgo?.throttled_until, counted_at, now);
}

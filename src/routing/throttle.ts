import type { Vocabulary } from "../language/catalogue.ts";
import type { Cause } from "../language/plan.ts";
import { flowKey } from "../language/planning/flow-key.ts";
import type { StoredDefinition } from "../store/catalogue.ts";
import { lock, type Queries } from "../store/database.ts";
import { triggerFor } from "./trigger.ts";

/**
 * Books a run's turn under its trigger's throttle, and gives the columns that record it. This waits for the plan,
 * because only the plan says whether the run does more than resolve.
 */
export async function throttleRun(
  tx: Queries,
  definition: StoredDefinition,
  cause: Cause,
  vocabulary: Vocabulary,
): Promise<{ throttle_key?: string; throttled_until?: Date }> {
  const event = cause.kind === "event" ? cause.events.at(-1) : undefined;
  const throttle = event && triggerFor(definition, event)?.throttle;
  if (!throttle) return {};
  const { lineage } = definition;
  const throttle_key = flowKey(definition, throttle.key, event, vocabulary);
  await lock(tx, `throttle ${lineage} ${throttle_key}`);
  const now = Date.now();
  const wholeLimitAgo = await tx.activityRun.findFirst({
    where: { lineage, throttle_key, cancelled: false, throttled_until: { gt: new Date(now - throttle.per) } },
    orderBy: { throttled_until: "desc" },
    skip: throttle.limit - 1,
    select: { throttled_until: true },
  });
  const turn = wholeLimitAgo?.throttled_until;
  return { throttle_key, throttled_until: new Date(turn ? turn.getTime() + throttle.per : now) };
}

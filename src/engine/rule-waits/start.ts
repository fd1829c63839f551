/** The transitions by which causes start waits and events cancel them. Either may come in any order. */
import { chunksOf } from "../../common/event-loop.ts";
import { groupBy } from "../../common/group-by.ts";
import { digest } from "../../common/json.ts";
import type { Rule } from "../../language/definition.ts";
import type { Cause, PlannedWait } from "../../language/plan.ts";
import type { StoredDefinition } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import { stepCauseId } from "../../store/events.ts";
import { getRun, type Run } from "../runs.ts";
import { reconcileKeys } from "./reconcile.ts";
import { dueAtOf, lockWaits } from "./rows.ts";

export type NewWait = PlannedWait & { privateReads: string[] };

/** A wait that this cause has started before, in whichever run, is left as it is. */
export async function startWaits(
  tx: Queries,
  run: Run,
  definition: StoredDefinition,
  cause: Cause,
  waits: NewWait[],
): Promise<void> {
  if (waits.length === 0) return;
  // A sync may have merged its lineage into another while it was being planned.
  const { lineage, cause_order } = await getRun(tx, run.id);
  const started_at = new Date(cause.now);
  await lockWaits(tx, lineage);
  for (const { id: rule_id, wait } of definition.rules) {
    const ofRule = waits.filter(({ rule }) => rule === rule_id);
    if (!wait || ofRule.length === 0) continue;
    const causeId = stepCauseId(definition, rule_id, cause, run.cause_id);
    const rows = ofRule.map(({ item, value, key, forge, until, privateReads }) => ({
      id: `wait-${digest([causeId, lineage, rule_id, item]).slice(0, 24)}`,
      run_id: run.id,
      lineage,
      rule_id,
      item,
      item_value: value ?? undefined,
      key,
      forge,
      private_reads: privateReads,
      started_at,
      cause_order,
      until,
      status: "waiting",
      due_at: dueAtOf(wait, new Date(until)),
    }));
    for (const data of chunksOf(rows)) await tx.ruleWait.createMany({ data, skipDuplicates: true });
    const changes = ofRule.flatMap(({ key }) => (key === null ? [] : { key, at: started_at }));
    await reconcileKeys(tx, lineage, rule_id, wait, changes);
  }
}

export interface CancellingEvent {
  definition: StoredDefinition;
  rule: Rule;
  key: string;
  forge: string;
  at: Date;
  seq: bigint;
}

export async function cancelWaits(tx: Queries, events: CancellingEvent[]): Promise<void> {
  await lockWaits(tx, ...new Set(events.map(({ definition }) => definition.lineage)));
  for (const [rule, ofRule] of groupBy(events, ({ rule }) => rule)) {
    const lineage = ofRule[0]?.definition.lineage;
    if (!lineage || !rule.wait) continue;
    const data = ofRule.map(({ key, forge, at, seq }) => ({
      lineage,
      rule_id: rule.id,
      key,
      forge,
      at,
      event_seq: seq,
    }));
    await tx.waitCancellation.createMany({ data, skipDuplicates: true });
    await reconcileKeys(tx, lineage, rule.id, rule.wait, ofRule);
  }
}

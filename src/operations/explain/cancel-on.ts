/** Which waits a stored event cancelled, and why it cancelled none where a `cancel_on` names its type. */

import { groupBy } from "../../common/group-by.ts";
import { timeOf } from "../../language/event.ts";
import { type CancelOnResult, judgeCancelOn } from "../../language/waits/cancellations.ts";
import { definitionOfLineage, type StoredCatalogue, type StoredDefinition } from "../../store/catalogue.ts";
import { envelopeOf } from "../../store/events.ts";
import type { Event } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { placeName } from "../../trackers/registry.ts";
import { type WaitItem, waitItemsOf } from "../wait-items.ts";
import { type Verdict, verdictWithoutRun } from "./verdict.ts";

/** By each definition's lineage. With `only`, for that lineage alone. */
export async function verdictsOfCancelOn(
  store: CatalogueStore,
  catalogue: StoredCatalogue,
  event: Event,
  only?: string,
): Promise<Map<string, Verdict>> {
  const verdicts = new Map<string, Verdict>();
  const where = { event_seq: event.seq, lineage: only };
  for (const [lineage, rows] of groupBy(await store.db.ruleWait.findMany({ where }), (row) => row.lineage)) {
    const waits = await waitItemsOf(store, rows);
    const definition = definitionOfLineage(catalogue, lineage)?.id ?? waits[0]?.definition ?? lineage;
    const reason = waits.map(
      ({ rule, until }) => `It cancelled the wait of the rule ${rule}, which was to last until ${until}.`,
    );
    verdicts.set(lineage, { ...verdictWithoutRun(definition, "wait_cancelled", reason.join(" ")), waits });
  }
  if (event.attributes === null) return verdicts;

  const results = await judgeCancelOn(envelopeOf(event), catalogue);
  for (const [{ id, lineage }, entries] of groupBy(results, ({ definition }) => definition as StoredDefinition)) {
    if (verdicts.has(lineage) || (only !== undefined && lineage !== only)) continue;
    const misses = await Promise.all(entries.map((entry) => whyNotCancelled(store, lineage, entry, event)));
    const reason = [...new Set(misses.map((miss) => miss.reason))].join(" ");
    const waits = misses.flatMap((miss) => miss.wait ?? []);
    verdicts.set(lineage, { ...verdictWithoutRun(id, "wait_not_cancelled", reason), waits });
  }
  return verdicts;
}

async function whyNotCancelled(
  store: CatalogueStore,
  lineage: string,
  entry: CancelOnResult,
  event: Event,
): Promise<{ reason: string; wait?: WaitItem }> {
  const rule = entry.rule.id;
  if ("whyNot" in entry) return { reason: `The cancel_on of the rule ${rule} did not apply: ${entry.whyNot()}.` };
  if ("error" in entry) return { reason: `The cancel_on of the rule ${rule} could not be evaluated: ${entry.error}.` };

  const at = new Date(timeOf(envelopeOf(event)));
  const rows = await store.db.ruleWait.findMany({
    where: {
      ...{ lineage, rule_id: rule, key: entry.key, status: { not: "repeat" }, started_at: { lte: at } },
      forge: entry.forge ? { in: ["", entry.forge] } : undefined,
      // An event does not cancel the wait that it starts.
      NOT: { started_at: at, cause_order: { gte: event.seq } },
    },
    orderBy: { started_at: "desc" },
    take: 1,
  });
  const [wait] = await waitItemsOf(store, rows);
  const subject = `wait of the rule ${rule} for the key ${JSON.stringify(placeName(entry.forge, entry.key))}`;
  if (!wait) return { reason: `No ${subject} had started when it happened.` };
  if (wait.status === "elapsed" && at < new Date(wait.until)) {
    return {
      reason: `It happened in time, but arrived only after the ${subject} had ended and its rule had begun.`,
      wait,
    };
  }
  const over = at >= new Date(wait.until) ? "It happened after the deadline of" : "Something else had ended";
  return { reason: `${over} the ${subject}.`, wait };
}

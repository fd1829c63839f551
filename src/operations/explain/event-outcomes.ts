/** What came of each event of a list, in a word and a sentence. `explain` has the rest. */

import { append } from "../../common/group-by.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { runsOfEvents } from "../../engine/runs.ts";
import { takesEvent } from "../../language/planning/matcher.ts";
import { causesOf } from "../../language/planning/scope-types.ts";
import type { StoredCatalogue, StoredDefinition } from "../../store/catalogue.ts";
import { envelopeOf } from "../../store/events.ts";
import type { Event } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { OUTCOMES, type Summary } from "./outcome.ts";
import { summaryMaker } from "./verdict.ts";

export interface EventOutcome extends Summary {
  /** Those that had a run for it. The outcome is the first one's, which is the one that matters most. */
  definitions: string[];
}

/** Reads the runs of all these events at once. */
export async function withOutcomes(store: CatalogueStore, rows: Event[]): Promise<[Event, EventOutcome][]> {
  const seqs = rows.map(({ seq }) => seq);
  const runs = await runsOfEvents(store.db, seqs);
  const summaryOf = await summaryMaker(store, runs);
  const byEvent = new Map<bigint, (Summary & { definition: string })[]>();
  for (const run of runs) {
    const summary = { ...summaryOf(run), definition: run.definition_id };
    for (const seq of run.event_seqs) append(byEvent, seq, summary);
  }
  const cancelling = await store.db.ruleWait.groupBy({ by: ["event_seq"], where: { event_seq: { in: seqs } } });

  const outcomes: [Event, EventOutcome][] = [];
  for (const row of rows) {
    const ofRuns = (byEvent.get(row.seq) ?? []).sort(byImportance);
    const summaries: Summary[] = ofRuns.slice(0, 1);
    if (cancelling.some(({ event_seq }) => event_seq === row.seq)) summaries.push(CANCELLED);
    const { outcome, reason } = summaries.sort(byImportance)[0] ?? (await withoutRun(store, row));
    outcomes.push([row, { outcome, reason, definitions: [...new Set(ofRuns.map((one) => one.definition))] }]);
  }
  return outcomes;
}

const CANCELLED: Summary = { outcome: "wait_cancelled", reason: "It cancelled a wait." };

function byImportance(a: Summary, b: Summary): number {
  return OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome);
}

const definitionsByCause = memoizeWeakly(({ definitions }: StoredCatalogue) => {
  const byCause = new Map<string, StoredDefinition[]>();
  for (const one of definitions.values()) {
    if (one.status !== "inactive") for (const cause of causesOf(one)) append(byCause, cause, one);
  }
  return byCause;
});

async function withoutRun({ catalogues }: CatalogueStore, row: Event): Promise<Summary> {
  if (row.attributes === null) return { outcome: "pruned", reason: "It started no run." };
  const triggered = definitionsByCause(await catalogues.at(row.revision)).get(row.type) ?? [];
  const event = envelopeOf(row);
  if (triggered.some((one) => one.status === "active" && takesEvent(one, event))) {
    return row.repeat
      ? { outcome: "ignored", reason: "It repeats a state that was reported before." }
      : { outcome: "not_matched", reason: "No rule matched." };
  }
  if (row.echo_of) return { outcome: "echo", reason: "It reports our own write." };
  const [first] = triggered;
  return first && first.status !== "active"
    ? { outcome: first.status, reason: "No definition with a trigger for it was active." }
    : { outcome: "no_trigger", reason: "No definition had a trigger for it." };
}

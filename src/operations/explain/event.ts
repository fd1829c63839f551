/** Why each definition did or did not act on a stored event, by the revision that the event was stamped with. */
import { breathe } from "../../breathe.ts";
import { MINUTE } from "../../language/duration.ts";
import { planRun } from "../../language/planning/plan-run.ts";
import { hasKeys } from "../../language/planning/repeats.ts";
import { causesOf } from "../../language/planning/scope-types.ts";
import { causeOfEvents, offlineInputs } from "../../language/testing/rehearse.ts";
import { candidatesFor } from "../../routing/route.ts";
import type { StoredCatalogue, StoredDefinition } from "../../store/catalogue.ts";
import type { Event } from "../../store/generated/client.ts";
import { type Run, runsOfEvents } from "../../store/runs.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import { type EventItem, eventItemOf } from "../events.ts";
import { runDetailMaker } from "../runs.ts";
import { notMatched, OUTCOMES, type Verdict, verdictOfRun, verdictWithoutRun } from "./verdict.ts";

/** One event, occurrence or request, and what came of it. */
export interface ExplainedCause {
  /** Null for an occurrence or a manual run. */
  event: EventItem | null;
  /** Other delivery ids under which the event arrived again. They started nothing. */
  repeats: string[];
  /** The id of the step whose write the event reports. */
  echo_of: string | null;
  /** What is unusual about how the event came, in sentences. */
  notes: string[];
  /** A definition is here once, or once for each of its runs if the event was replayed. */
  definitions: Verdict[];
}

const MAX_REPEATS = 20;
const PRUNED = ["pruned", "No run is stored for it, and what would say why has been pruned."] as const;
const NOT_YET = ["not_synced_yet", "It did not exist yet when the event arrived. `replay` can run it now."] as const;
const OFFLINE = offlineInputs({}, "it is not read again to explain an event");

/** With `lineage`, for that definition alone. */
export async function explainEvent(store: CatalogueStore, row: Event, lineage?: string): Promise<ExplainedCause> {
  const wanted = (one: { lineage: string }): boolean => lineage === undefined || one.lineage === lineage;
  const catalogue = await store.catalogues.at(row.revision);
  const runs = (await runsOfEvents(store.db, [row.seq])).filter(wanted);
  const verdicts = await verdictsOfRuns(store, runs);

  const event = eventItemOf(row);
  const told = new Set(runs.map((run) => run.lineage));
  for (const definition of catalogue.definitions.values()) {
    await breathe();
    if (wanted(definition) && !told.has(definition.lineage))
      verdicts.push(await whyNoRun(catalogue, definition, event));
    told.add(definition.lineage);
  }
  const later = await store.db.$queryRaw<{ id: string; lineage: string }[]>`
    SELECT id, lineage FROM activity_definitions
    WHERE status <> 'inactive' AND id IN
      (SELECT name FROM catalogue_entries WHERE kind = 'definition' AND from_revision > ${row.revision})
    ORDER BY id`;
  for (const { id } of later.filter((one) => wanted(one) && !told.has(one.lineage))) {
    // The revision of a pruned event may have been pruned too.
    const [outcome, reason] = event.status === "pruned" ? PRUNED : NOT_YET;
    verdicts.push(verdictWithoutRun(id, outcome, reason));
  }
  verdicts.sort((a, b) => OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome));
  return causeWith(store, row, verdicts);
}

/** One run, with the event that caused it: of a burst, the last. */
export async function explainRun(store: CatalogueStore, run: Run): Promise<ExplainedCause> {
  const row = await store.db.event.findFirst({ where: { seq: { in: run.event_seqs.slice(-1) } } });
  return causeWith(store, row, await verdictsOfRuns(store, [run]));
}

async function causeWith({ db }: CatalogueStore, row: Event | null, definitions: Verdict[]): Promise<ExplainedCause> {
  const repeats = row ? await db.eventRepeat.findMany({ where: { event_seq: row.seq }, take: MAX_REPEATS }) : [];
  return {
    event: row && eventItemOf(row),
    repeats: repeats.map((repeat) => repeat.delivery_id),
    echo_of: row?.echo_of ?? null,
    notes: row ? notesOn(row) : [],
    definitions,
  };
}

function notesOn({ caught_up, repeat, timestamp, received_at }: Event): string[] {
  return [
    caught_up && "It was caught up: its webhook had not arrived, so it was rebuilt from the forge's API.",
    repeat === "changed" &&
      "It repeats the state that was reported before, with other details. No rule without a key acts twice on that state.",
    repeat === "unchanged" &&
      "It repeats the report before it word for word, so it only concerns a keyed issue that is missing or in the other state.",
    timestamp.getTime() > received_at.getTime() + MINUTE &&
      "Its time lies after its receipt, so rules see the time of receipt as `now`.",
  ].filter((note) => note !== false);
}

async function verdictsOfRuns(store: CatalogueStore, runs: Run[]): Promise<Verdict[]> {
  if (runs.length === 0) return [];
  const detailOf = await runDetailMaker(store, runs);
  return runs.map((run) => verdictOfRun(run, detailOf(run)));
}

/** The router records nothing about a definition that it skips, so its reasoning is done again. */
async function whyNoRun(catalogue: StoredCatalogue, definition: StoredDefinition, event: EventItem): Promise<Verdict> {
  const { id, status } = definition;
  const causes = causesOf(definition);
  if (!causes.includes(event.type)) return verdictWithoutRun(id, "no_trigger", `It runs on ${causes.join(", ")}.`);
  if (status !== "active") {
    const was = status === "inactive" ? "Its file was gone" : `Its status was ${status}`;
    return verdictWithoutRun(id, status, `${was} when the event arrived, and only an active definition runs.`);
  }
  if (event.status === "echo")
    return verdictWithoutRun(id, "echo", "The event reports our own write, and starts no run.");
  if (event.repeat && !hasKeys(definition) && !candidatesFor(catalogue, event).includes(definition)) {
    return verdictWithoutRun(
      id,
      "ignored",
      "The event repeats a state that was reported before, and no rule has a key.",
    );
  }
  if (event.status === "stored") {
    const { outcomes } = await planRun(definition, causeOfEvents([event]), catalogue, OFFLINE);
    if (outcomes.every(({ outcome }) => outcome === "not_matched")) {
      return verdictWithoutRun(id, "not_matched", notMatched(outcomes).reason, outcomes);
    }
  }
  return verdictWithoutRun(id, ...PRUNED);
}

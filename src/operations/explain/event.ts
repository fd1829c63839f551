/** Why each definition did or did not act on a stored event, by the revision that the event was stamped with. */

import { MINUTE } from "../../common/duration.ts";
import { yieldToEventLoop } from "../../common/event-loop.ts";
import { groupBy } from "../../common/group-by.ts";
import { type Run, runsOfEvents } from "../../engine/runs.ts";
import { causeOfEvents } from "../../language/event.ts";
import { takesEvent } from "../../language/planning/matcher.ts";
import { planRun } from "../../language/planning/plan-run.ts";
import { hasKeys } from "../../language/planning/repeats.ts";
import { causesOf } from "../../language/planning/scope-types.ts";
import { offlineInputs } from "../../language/testing/rehearse.ts";
import { candidatesFor } from "../../routing/route.ts";
import type { StoredCatalogue, StoredDefinition } from "../../store/catalogue.ts";
import type { Event } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { type EventItem, eventItemOf } from "../events.ts";
import { verdictsOfCancelOn } from "./cancel-on.ts";
import { notMatched, OUTCOMES } from "./outcome.ts";
import { type Verdict, verdictsOfRuns, verdictWithoutRun } from "./verdict.ts";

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
  /** A definition is here once for each of its runs, as after a wait or a replay, and once more for its `cancel_on`. */
  definitions: Verdict[];
}

const MAX_REPEATS = 20;
/** Each `for_each` item of a rule that waits ends in a run of its own. */
const MAX_ENDING_RUNS = 20;
export const PRUNED = ["pruned", "No run is stored for it, and what would say why has been pruned."] as const;
export const NOT_YET = [
  "not_synced_yet",
  "It did not exist yet when the event arrived. `replay` can run it now.",
] as const;
const OFFLINE = offlineInputs({}, "it is not read again to explain an event");

/** With `lineage`, for that definition alone. */
export async function explainEvent(store: CatalogueStore, row: Event, lineage?: string): Promise<ExplainedCause> {
  const wanted = (one: { lineage: string }): boolean => lineage === undefined || one.lineage === lineage;
  const catalogue = await store.catalogues.at(row.revision);
  const all = await runsOfEvents(store.db, [row.seq], lineage);
  const runs = [...groupBy(all, (run) => (run.ends_wait ? run.lineage : run)).values()].flatMap((group) =>
    group.slice(0, MAX_ENDING_RUNS),
  );
  const cancelling = await verdictsOfCancelOn(store, catalogue, row, lineage);
  const verdicts = [...(await verdictsOfRuns(store, runs)), ...cancelling.values()];

  const event = eventItemOf(row);
  const told = new Set(runs.map((run) => run.lineage));
  for (const definition of catalogue.definitions.values()) {
    await yieldToEventLoop();
    if (wanted(definition) && !told.has(definition.lineage)) {
      const verdict = await whyNoRun(catalogue, definition, event, row.attributes !== null);
      // A deleted definition stays in the catalogue for ever, and is not listed for events that never concerned it.
      const isNoise = cancelling.has(definition.lineage) || (definition.status === "inactive" && !lineage);
      if (verdict.outcome !== "no_trigger" || !isNoise) verdicts.push(verdict);
    }
    told.add(definition.lineage);
  }
  const later = await store.db.$queryRaw<{ id: string; lineage: string }[]>`
    SELECT id, lineage FROM activity_definitions
    WHERE status <> 'inactive' AND id IN
      (SELECT name FROM catalogue_entries WHERE kind = 'definition' AND from_revision > ${row.revision})
    ORDER BY id`;
  for (const { id } of later.filter((one) => wanted(one) && !told.has(one.lineage) && !cancelling.has(one.lineage))) {
    // The revision of a pruned event may have been pruned too.
    const [outcome, reason] = event.status === "pruned" ? PRUNED : NOT_YET;
    verdicts.push(verdictWithoutRun(id, outcome, reason));
  }
  verdicts.sort((a, b) => OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome));
  const cause = await causeWith(store, row, verdicts);
  const leftOut = all.length - runs.length;
  if (leftOut > 0)
    cause.notes.push(`Runs at the end of its waits that are not shown: ${leftOut}. \`waits\` lists all.`);
  return cause;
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

/** The router records nothing about a definition that it skips, so its reasoning is done again. */
export async function whyNoRun(
  catalogue: StoredCatalogue,
  definition: StoredDefinition,
  event: EventItem,
  hasAttributes: boolean,
): Promise<Verdict> {
  const { id, status } = definition;
  const causes = causesOf(definition);
  if (!causes.includes(event.type)) return verdictWithoutRun(id, "no_trigger", `It runs on ${causes.join(", ")}.`);
  if (status !== "active") {
    const was = status === "inactive" ? "Its file was gone" : `Its status was ${status}`;
    return verdictWithoutRun(id, status, `${was} when the event arrived, and only an active definition runs.`);
  }
  if (!takesEvent(definition, event)) return verdictWithoutRun(id, "echo", whyNotEcho(definition, event));
  if (event.repeat && !hasKeys(definition) && !candidatesFor(catalogue, event).includes(definition)) {
    return verdictWithoutRun(
      id,
      "ignored",
      "The event repeats a state that was reported before, and no rule has a key.",
    );
  }
  if (hasAttributes) {
    const { outcomes } = await planRun(definition, causeOfEvents([event]), catalogue, OFFLINE);
    if (outcomes.every(({ outcome }) => outcome === "not_matched")) {
      return verdictWithoutRun(id, "not_matched", notMatched(outcomes).reason, outcomes);
    }
  }
  return verdictWithoutRun(id, ...PRUNED);
}

function whyNotEcho({ id, renamed_from }: StoredDefinition, { written_by }: EventItem): string {
  if (!written_by) return "The event reports our own write, and starts no run.";
  return [id, ...renamed_from].includes(written_by)
    ? "The event reports this definition's own write, which never starts it."
    : `The event reports a write of ${written_by}, and the trigger has no \`echoes: true\`.`;
}

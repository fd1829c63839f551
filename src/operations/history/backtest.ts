/** What drafts would have done over the stored events and the past occurrences. It writes nothing and asks no model. */

import { LRUCache } from "lru-cache";
import { actionNamed } from "../../actions/registry.ts";
import { DAY } from "../../common/duration.ts";
import { refuse } from "../../common/errors.ts";
import { canonicalJson, type Json, type JsonObject } from "../../common/json.ts";
import { formatInstant } from "../../language/calendar/instant.ts";
import { timeTriggerOf } from "../../language/calendar/occurrences.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import { timeOf } from "../../language/event.ts";
import { cleanJson } from "../../language/events/values.ts";
import type { PlanInputs } from "../../language/plan.ts";
import { needsNetwork } from "../../language/planning/context.ts";
import { causesOf, hasEvent } from "../../language/planning/scope-types.ts";
import { governanceOf } from "../../language/policy/policy.ts";
import type { Problem } from "../../language/problem.ts";
import { offlineInputs } from "../../language/testing/rehearse.ts";
import { Timeline } from "../../language/testing/timeline.ts";
import { cancellingTypesOf } from "../../language/waits/cancellations.ts";
import { rulesWithFetchingStill, withoutStill } from "../../language/waits/still.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import { beforeLatest, eventHistory } from "../../store/event-history.ts";
import { storedEventOf } from "../../store/events.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { readDrafts, type Submission } from "../drafts.ts";
import { countEvent, type EventCounts } from "../events.ts";
import {
  addToTally,
  Difference,
  type Examples,
  emptyTally,
  type Happening,
  isIssueChange,
  type Moment,
  type Side,
  type Tally,
} from "./tally.ts";
import { createTrial } from "./trial.ts";

export interface BacktestRequest extends Submission {
  since: Date;
  /** Where a definition has more events than this since then, its backtest begins later, and a note says so. */
  maxEvents?: number;
  /** Leaves out the drafts that are the same as their synced version. */
  changed_only?: boolean;
  /** Values that stand in for context sources, by name. */
  context?: JsonObject;
  /** Makes a reader of live context. Without one, a rule that needs the network errs. */
  reader?(): PlanInputs;
  /** `share` goes from 0 to 1 for each definition. */
  onProgress?(definition: string, share: number): void;
  signal?: AbortSignal;
}

export interface DefinitionBacktest extends Tally {
  definition: string;
  /** The events of the types that start it or cancel its waits. */
  events: EventCounts;
  /** The synced version over the same time, or null when there is none. */
  synced: (Pick<Tally, "totals" | "days"> & Record<Side, Examples> & { definition: string }) | null;
  /** What this backtest cannot know. */
  notes: string[];
}

export interface Backtest {
  since: string;
  until: string;
  problems: Problem[];
  /** One for each file that has no error. */
  definitions: DefinitionBacktest[];
}

const MAX_DAYS = 3660;

export async function backtest(store: CatalogueStore, request: BacktestRequest): Promise<Backtest> {
  const { since } = request;
  const until = new Date();
  if (since > until || until.getTime() - since.getTime() > MAX_DAYS * DAY) {
    refuse("since: it must be a time within the past 10 years, such as 30d.");
  }
  const { catalogue, reading } = await readDrafts(store, request);
  const inputs = cachedInputs(request);
  const paused = await store.db.activityDefinition.findMany({
    where: { paused_by: { not: null } },
    select: { id: true, file_status: true },
  });
  const statusInFile = new Map(paused.map((row) => [row.id, row.file_status]));
  const definitions: DefinitionBacktest[] = [];
  for (const draft of reading.definitions) {
    if (request.changed_only && isSynced(draft, catalogue, statusInFile.get(draft.id))) continue;
    definitions.push(await tryDraft(store, catalogue, draft, { ...request, until, inputs }));
  }
  return { since: since.toISOString(), until: until.toISOString(), problems: reading.problems, definitions };
}

/** An operator's pause is not in the file. Under one, `statusInFile` is the status that the synced file has. */
function isSynced(draft: ActivityDefinition, { definitions }: StoredCatalogue, statusInFile?: string): boolean {
  const stored = definitions.get(draft.id);
  if (!stored || draft.status !== (statusInFile ?? stored.status)) return false;
  const { file, lineage, commit, status } = stored;
  return canonicalJson(cleanJson({ ...draft, file, lineage, commit, status })) === canonicalJson(stored);
}

/** Context is today's whichever event asks, so a request is made once. */
function cachedInputs({ reader, context = {} }: BacktestRequest): PlanInputs {
  if (!reader) return offlineInputs(context, "give its value as the backtest's context");
  const answers = new LRUCache<string, Promise<Json>>({ max: 1000 });
  return {
    context,
    completeList: (event, attribute) => reader().completeList(event, attribute),
    fetchContext(request, mayRead) {
      const key = canonicalJson(request);
      const answer = answers.get(key) ?? reader().fetchContext(request, mayRead);
      answers.set(key, answer);
      return answer;
    },
  };
}

async function tryDraft(
  { db }: CatalogueStore,
  catalogue: StoredCatalogue,
  draft: ActivityDefinition,
  { since, until, maxEvents, inputs, onProgress, signal }: BacktestRequest & { until: Date; inputs: PlanInputs },
): Promise<DefinitionBacktest> {
  const synced = [draft.id, ...draft.renamed_from]
    .map((id) => catalogue.definitions.get(id))
    .find((stored) => stored && stored.status !== "inactive");
  const to = until.getTime();
  const timeline = new Timeline();
  const difference = new Difference();
  const tallies = { only_draft: emptyTally(), only_synced: emptyTally() };
  const versions = synced ? [draft, synced] : [draft];
  const trials = versions.map((definition) => {
    const side = definition === draft ? "only_draft" : "only_synced";
    function record(happening: Happening & Moment, arrival: number): void {
      addToTally(tallies[side], happening, draft.timezone);
      if (synced && isIssueChange(happening)) difference.add(side, happening, arrival);
    }
    // Today's context says nothing of that time: an issue that nobody took within the hour has been taken by now.
    const played = withoutStill(definition, rulesWithFetchingStill(definition, inputs.context));
    return createTrial(played, timeline, catalogue, inputs, record, to);
  });
  const rules = versions.flatMap((definition) => definition.rules);
  const types = [...versions.flatMap((one) => causesOf(one)).filter(hasEvent), ...cancellingTypesOf(rules)];
  // Waits go by when events happened, so where there are any, each event is taken to have arrived at once.
  const byTime = rules.some(({ wait }) => wait);
  const leftOut = maxEvents === undefined ? null : await beforeLatest(db, types, maxEvents);
  const isCut = leftOut !== null && leftOut.received_at >= since;
  const from = (isCut ? leftOut.received_at : since).getTime();
  const history = await eventHistory(db, types, since, leftOut?.seq);
  const events = { tried: 0, echoes: 0, pruned: 0 };

  function reportProgress(): void {
    difference.flushUntil(timeline.completeUntil());
    const seen = events.tried + events.echoes + events.pruned;
    onProgress?.(draft.id, history.total > 0 ? seen / history.total : (timeline.now - from) / (to - from));
    signal?.throwIfAborted();
  }

  /** A calendar may fire very often between two events, so progress is also reported for each day. */
  function reportDaily(): void {
    reportProgress();
    if (timeline.now + DAY < to) timeline.later(timeline.now + DAY, reportDaily);
  }

  timeline.later(from, reportDaily, from);
  for (const trial of trials) trial.schedule(from - 1);
  for await (const rows of byTime ? history.batchesByTime() : history.batches()) {
    for (const row of rows) {
      if (!countEvent(events, row)) continue;
      const event = storedEventOf(row);
      if (byTime) event.received_at = new Date(timeOf(event.envelope));
      await timeline.advance(event.received_at.getTime());
      for (const trial of trials) await trial.receive(event);
    }
    reportProgress();
  }
  // The last occurrences, bursts and waits that are still open, and turns under a throttle that are still to come.
  await timeline.advance(Number.MAX_SAFE_INTEGER);
  difference.flushUntil(Infinity);

  const { totals, days } = tallies.only_synced;
  const cut = `Only the latest ${maxEvents?.toLocaleString("en")} events were tried, so it begins at ${formatInstant(from)}. \`activity-core backtest\` tries them all.`;
  const result = { definition: draft.id, events, ...tallies.only_draft };
  return {
    ...result,
    synced: synced ? { definition: synced.id, totals, days, ...difference.found } : null,
    notes: [...(isCut ? [cut] : []), ...notesOn(draft, catalogue, result, inputs)],
  };
}

function notesOn(
  draft: ActivityDefinition,
  { policy }: StoredCatalogue,
  { events, totals }: Pick<DefinitionBacktest, "events" | "totals">,
  inputs: PlanInputs,
): string[] {
  const live = [draft, ...draft.rules]
    .flatMap((owner) => owner.context_sources)
    .filter((source) => needsNetwork(source, inputs.context))
    .map(({ name }) => `context.${name}`);
  const keyed = draft.rules.some((rule) => rule.steps.some((step) => actionNamed(step.action).key === "opens"));
  const triggered = causesOf(draft).some(hasEvent) || timeTriggerOf(draft);
  return [
    !triggered && "It runs only by hand, so there is nothing to try it on.",
    live.length > 0 && `What ${[...new Set(live)].join(", ")} held at the time is not known. Only today's can be read.`,
    ...rulesWithFetchingStill(draft, inputs.context).map(
      ({ id }) =>
        `The \`still\` of ${id} reads context of a past time, so it is taken as true. The rule may have acted less often.`,
    ),
    draft.rules.some(({ wait }) => wait) &&
      "It starts with no wait open, and takes each event to have arrived when it happened.",
    events.pruned > 0 && `Events that have been pruned could not be tried: ${events.pruned}.`,
    keyed && "It starts with no issue open, and assumes that no person closes one.",
    totals.held > 0 && "A held task is taken to stay held.",
    governanceOf(draft, policy).approval === "always" && "Its tasks need approval, which is taken as given at once.",
    totals.instructions > 0 && "No model was asked, so the tasks that instructions would give are not counted.",
    totals.other_steps > 0 &&
      "Steps other than `task` and `resolve` were not run, and are taken to succeed and to change something. Later runs do not see what they would have changed.",
  ].filter((note) => typeof note === "string");
}

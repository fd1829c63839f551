/** What drafts would have done over the stored events and the past occurrences. It writes nothing and asks no model. */
import { LRUCache } from "lru-cache";
import { timeTriggerOf } from "../../language/calendar/occurrences.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import { DAY } from "../../language/duration.ts";
import { UserError } from "../../language/errors.ts";
import { canonicalJson, type Json, type JsonObject } from "../../language/json.ts";
import type { PlanInputs } from "../../language/plan.ts";
import { needsNetwork } from "../../language/planning/context.ts";
import { causesOf, hasEvent } from "../../language/planning/scope-types.ts";
import { governanceOf } from "../../language/policy/policy.ts";
import type { Problem } from "../../language/problem.ts";
import { offlineInputs } from "../../language/testing/rehearse.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import { eventHistory } from "../../store/event-history.ts";
import { envelopeOf } from "../../store/events.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import { readDrafts, type Submission } from "../drafts.ts";
import { countEvent, type EventCounts } from "../events.ts";
import { changeOf, createTally, Difference, type Examples, type Side, type Tally } from "./tally.ts";
import { Timeline } from "./timeline.ts";
import { Trial } from "./trial.ts";

export interface BacktestRequest extends Submission {
  since: Date;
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
  /** The events of its triggers' types. */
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
    throw new UserError("since: it must be a time within the past 10 years, such as 30d.", "invalid");
  }
  const { catalogue, reading } = await readDrafts(store, request);
  const inputs = remembering(request);
  const definitions: DefinitionBacktest[] = [];
  for (const draft of reading.definitions) {
    definitions.push(await tryDraft(store, catalogue, draft, { ...request, until, inputs }));
  }
  return { since: since.toISOString(), until: until.toISOString(), problems: reading.problems, definitions };
}

/** Context is today's whichever event asks, so a request is made once. */
function remembering({ reader, context = {} }: BacktestRequest): PlanInputs {
  if (!reader) return offlineInputs(context, "give its value as the backtest's context");
  const answers = new LRUCache<string, Promise<Json>>({ max: 1000 });
  return {
    context,
    completeList: (event, attribute) => reader().completeList(event, attribute),
    fetchContext(request) {
      const key = canonicalJson(request);
      const answer = answers.get(key) ?? reader().fetchContext(request);
      answers.set(key, answer);
      return answer;
    },
  };
}

async function tryDraft(
  { db }: CatalogueStore,
  catalogue: StoredCatalogue,
  draft: ActivityDefinition,
  { since, until, inputs, onProgress, signal }: BacktestRequest & { until: Date; inputs: PlanInputs },
): Promise<DefinitionBacktest> {
  const synced = [draft.id, ...draft.renamed_from]
    .map((id) => catalogue.definitions.get(id))
    .find((stored) => stored && stored.status !== "inactive");
  const timeline = new Timeline();
  const difference = new Difference();
  const tallies = { only_draft: createTally(draft.timezone), only_synced: createTally(draft.timezone) };
  const trialOf = (definition: ActivityDefinition, side: Side): Trial =>
    new Trial(definition, {
      ...{ timeline, inputs, vocabulary: catalogue },
      record(happening, moment, arrival) {
        tallies[side].add(happening, moment);
        const change = synced && changeOf(happening, moment);
        if (change) difference.add(side, change, arrival);
      },
    });
  const trials = [trialOf(draft, "only_draft"), ...(synced ? [trialOf(synced, "only_synced")] : [])];
  const types = trials.flatMap(({ definition }) => causesOf(definition)).filter(hasEvent);
  const history = await eventHistory(db, types, since);
  const events = { tried: 0, echoes: 0, pruned: 0 };
  const [from, to] = [since.getTime(), until.getTime()];

  function takeStock(): void {
    difference.settle(timeline.settledUntil());
    const seen = events.tried + events.echoes + events.pruned;
    onProgress?.(draft.id, history.total > 0 ? seen / history.total : (timeline.now - from) / (to - from));
    signal?.throwIfAborted();
  }

  /** A day at a time, since a calendar may fire very often between two events. */
  async function advance(time: number): Promise<void> {
    while (timeline.now + DAY < time) await timeline.advance(timeline.now + DAY).then(takeStock);
    await timeline.advance(time);
  }

  await timeline.advance(from);
  for (const trial of trials) trial.schedule(from - 1, to);
  for await (const rows of history.batches()) {
    for (const row of rows) {
      if (!countEvent(events, row)) continue;
      await advance(row.received_at.getTime());
      const event = { envelope: envelopeOf(row), seq: row.seq, chain: row.chain };
      for (const trial of trials) await trial.receive(event);
    }
    takeStock();
  }
  await advance(to);
  // Bursts that are still open, and turns under a throttle that are still to come.
  await timeline.advance(Number.MAX_SAFE_INTEGER);
  difference.settle(Infinity);

  const { totals, days } = tallies.only_synced.result();
  const result = { definition: draft.id, events, ...tallies.only_draft.result() };
  return {
    ...result,
    synced: synced ? { definition: synced.id, totals, days, ...difference.found } : null,
    notes: notesOn(draft, catalogue, result, inputs),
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
  const keyed = draft.rules.some((rule) => rule.steps.some((step) => step.action === "issue.upsert"));
  const triggered = causesOf(draft).some(hasEvent) || timeTriggerOf(draft);
  return [
    !triggered && "It runs only by hand, so there is nothing to try it on.",
    live.length > 0 && `What ${[...new Set(live)].join(", ")} held at the time is not known. Only today's can be read.`,
    events.pruned > 0 && `Events that have been pruned could not be tried: ${events.pruned}.`,
    keyed && "It starts with no issue open, and assumes that no person closes one.",
    totals.held > 0 && "A held task is taken to stay held.",
    governanceOf(draft, policy).approval === "always" && "Its tasks need approval, which is taken as given at once.",
    totals.instructions > 0 && "No model was asked, so the tasks that instructions would give are not counted.",
    totals.other_steps > 0 &&
      "Steps other than `task` and `resolve` were not run, and are taken to succeed and to change something.",
  ].filter((note) => typeof note === "string");
}

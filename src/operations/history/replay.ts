/** Runs stored events for real against today's catalogue, without giving any cause a second issue. */
import { randomUUID } from "node:crypto";
import { inBatches } from "../../breathe.ts";
import { UserError } from "../../language/errors.ts";
import { cleanText } from "../../language/events/values.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import { causesOf, hasEvent } from "../../language/planning/scope-types.ts";
import { candidatesFor, runFor } from "../../routing/route.ts";
import type { Settings } from "../../settings.ts";
import { definitionNamed, type StoredCatalogue, type StoredDefinition } from "../../store/catalogue.ts";
import { asJson, lock, type Queries } from "../../store/database.ts";
import { eventHistory } from "../../store/event-history.ts";
import { envelopeOf, type NewEvent } from "../../store/events.ts";
import type { Event } from "../../store/generated/client.ts";
import { type NewRun, queueRuns, runIdOf } from "../../store/runs.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import { configureSinks } from "../../trackers/configure.ts";
import { countEvent, type EventCounts } from "../events.ts";
import { eventsNamed } from "../explain/explain.ts";
import { type EarlierRun, earlierRuns, ruleIds, rulesLeft, whyNotAnew } from "./earlier-runs.ts";
import { type Events, Timeline } from "./timeline.ts";

export interface ReplayRequest {
  /** Ids of events or deliveries. Give these or `since`. */
  events?: string[];
  since?: Date;
  definition?: string;
  dryRun?: boolean;
  tokenId?: string;
}

export interface ReplayItem {
  /** Of a burst, the first. */
  event_id: string;
  definition: string;
  status: "queued" | "skipped";
  /** Null when it is skipped, and in a dry run. */
  run_id: string | null;
  /** Why it is skipped. */
  reason: string | null;
}

export interface Replay {
  dry_run: boolean;
  events: EventCounts;
  queued: number;
  skipped: number;
  /** The first 1000 of each status. */
  items: ReplayItem[];
}

const MAX_RUNS = 50_000;
const MAX_LISTED = 1000;

/** A run, and the outcomes of the rules that it must leave alone. */
type Wanted = { run: NewRun & { cause: bigint[] }; settled: RuleOutcome[] };

/** It is one transaction, so it queues all its runs or none. Replays take turns, and each sees the runs of the last. */
export async function replay(store: CatalogueStore, settings: Settings, request: ReplayRequest): Promise<Replay> {
  const hasTracker = configureSinks(settings).some((sink) => sink.name !== "null");
  return store.db.$transaction(async (tx) => {
    await lock(tx, "replay");
    const catalogue = await store.catalogues.latest(tx);
    const { wanted, report } = await choose(tx, catalogue, request, hasTracker);
    if (!request.dryRun) await queue(tx, wanted);
    return report;
  });
}

async function choose(
  tx: Queries,
  catalogue: StoredCatalogue,
  request: ReplayRequest,
  hasTracker: boolean,
): Promise<{ wanted: Wanted[]; report: Replay }> {
  const only = request.definition === undefined ? undefined : definitionNamed(catalogue, request.definition);
  if (only && only.status !== "active") {
    throw new UserError(
      `${only.id} is ${only.status}, and only an active definition runs. Try \`backtest\`.`,
      "conflict",
    );
  }
  const events = { tried: 0, echoes: 0, pruned: 0 };
  const report: Replay = { dry_run: request.dryRun === true, events, queued: 0, skipped: 0, items: [] };
  const wanted: Wanted[] = [];
  const again = randomUUID();
  const timeline = new Timeline();
  const burstsSeen = new Set<string>();

  function skip({ id: definition }: StoredDefinition, event: NewEvent, reason: string): void {
    if (++report.skipped > MAX_LISTED) return;
    report.items.push({ event_id: event.envelope.id, definition, status: "skipped", run_id: null, reason });
  }

  function want(definition: StoredDefinition, all: Events, earlier?: EarlierRun, settled: RuleOutcome[] = []): void {
    const [event] = all;
    const first = runFor(catalogue, definition, event);
    // The ledger knows a burst by its first event, so a further run has to be of the same burst.
    const run = {
      ...{ ...first, again, summary: `replay of ${first.summary}`, tokenId: request.tokenId },
      causeId: earlier?.cause_id ?? first.causeId,
      cause: earlier?.event_seqs ?? all.map(({ seq }) => seq),
      chain: earlier?.chain ?? all.reduce((a, b) => (b.chain.length > a.chain.length ? b : a)).chain,
      privateReads: earlier?.private_reads ?? [...new Set(all.flatMap((one) => one.private_reads ?? []))],
    };
    if (wanted.push({ run, settled }) > MAX_RUNS) {
      throw new UserError(`That would be over ${MAX_RUNS} runs. Give a later --since, or a --definition.`, "invalid");
    }
    if (++report.queued > MAX_LISTED) return;
    const run_id = request.dryRun ? null : runIdOf(run);
    report.items.push({
      event_id: event.envelope.id,
      definition: definition.id,
      status: "queued",
      run_id,
      reason: null,
    });
  }

  async function consider(definition: StoredDefinition, event: NewEvent, ofEvent: EarlierRun[]): Promise<void> {
    const own = ofEvent.filter((run) => run.lineage === definition.lineage);
    const [earlier] = own;
    if (!earlier) {
      const reason = whyNotAnew(definition, ofEvent, catalogue);
      if (reason) return skip(definition, event, reason);
      return timeline.deliver(definition, catalogue, event, (all) => want(definition, all));
    }
    if (burstsSeen.has(earlier.id)) return;
    if (earlier.event_seqs.length > 1) burstsSeen.add(earlier.id);
    const left = await rulesLeft(definition, catalogue, event.envelope, own);
    if (typeof left === "string") skip(definition, event, left);
    else want(definition, [event], earlier, left.settled);
  }

  for await (const rows of await batchesFor(tx, catalogue, request, only)) {
    const matched = rows.flatMap((row) => {
      if (!countEvent(events, row)) return [];
      const event = { envelope: envelopeOf(row), seq: row.seq, chain: row.chain, private_reads: row.private_reads };
      const definitions = candidatesFor(catalogue, event.envelope).filter(({ id }) => !only || id === only.id);
      return definitions.length > 0 ? [{ event, definitions, arrival: row.received_at.getTime() }] : [];
    });
    const seqs = matched.map(({ event }) => event.seq);
    const earlier = await earlierRuns(tx, seqs, hasTracker);
    for (const { event, definitions, arrival } of matched) {
      await timeline.advance(arrival);
      for (const definition of definitions) await consider(definition, event, earlier.get(event.seq) ?? []);
    }
  }
  await timeline.advance(Number.MAX_SAFE_INTEGER);
  return { wanted, report };
}

async function batchesFor(
  tx: Queries,
  catalogue: StoredCatalogue,
  { events: ids = [], since }: ReplayRequest,
  only: StoredDefinition | undefined,
): Promise<AsyncIterable<Event[]> | Event[][]> {
  if (ids.length > 0 === (since !== undefined)) {
    throw new UserError("Say which events to replay: give either their ids or --since.", "invalid");
  }
  if (since) {
    const active = only ? [only] : [...catalogue.definitions.values()].filter(({ status }) => status === "active");
    const types = new Set(active.flatMap((definition) => causesOf(definition)).filter(hasEvent));
    return (await eventHistory(tx, [...types], since)).batches();
  }
  const rows = new Map<bigint, Event>();
  for (const id of ids.map((text) => cleanText(text).trim())) {
    const named = await eventsNamed(tx, id);
    if (named.length === 0)
      throw new UserError(`There is no event ${id}. \`activity-core events\` lists them.`, "not_found");
    for (const row of named) rows.set(row.seq, row);
  }
  return [[...rows.values()].sort((a, b) => Number(a.seq - b.seq))];
}

async function queue(tx: Queries, wanted: Wanted[]): Promise<void> {
  for (const batch of inBatches(wanted)) {
    const runs = batch.map(({ run }) => run);
    const seqs = [...new Set(runs.flatMap((run) => run.cause))];
    // The lock keeps them from being pruned until their runs are there to do that.
    const kept =
      await tx.$executeRaw`SELECT FROM events WHERE seq = ANY(${seqs}::bigint[]) AND attributes IS NOT NULL FOR SHARE`;
    if (kept < seqs.length) throw new UserError("Some of the events were pruned just now. Replay again.", "conflict");
    await queueRuns(tx, runs);
  }
  // Such a run starts as one that was planned in part, and so evaluates only the rules that are left.
  const now = new Date();
  for (const { run, settled } of wanted.filter((one) => one.settled.length > 0)) {
    const undecided = ruleIds(run.definition).filter((id) => !settled.some(({ rule }) => rule === id));
    await tx.activityRun.updateMany({
      where: { id: runIdOf(run) },
      data: { outcomes: asJson(settled), undecided, planned_at: now, replan_at: now },
    });
  }
}

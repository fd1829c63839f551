/** From events to the runs that they call for. It is one transaction, so a repeat of a stored event needs nothing more. */
import type { EventEnvelope } from "../language/event.ts";
import { memoizeWeakly } from "../language/memoize.ts";
import { createMatcher } from "../language/planning/matcher.ts";
import { hasKeys } from "../language/planning/repeats.ts";
import type { Catalogues, StoredCatalogue, StoredDefinition } from "../store/catalogue.ts";
import { lock, type Queries } from "../store/database.ts";
import { type ArrivingEvent, causeIdOf, type NewEvent, storeEvents } from "../store/events.ts";
import { type NewRun, queueRuns, runIdOf } from "../store/runs.ts";
import { claimEcho } from "../trackers/ledger/echoes.ts";
import { noteReport } from "./chains/sightings.ts";
import { joinBurst } from "./debounce.ts";
import { identifyEvents } from "./identity/identify.ts";
import { triggerFor } from "./trigger.ts";

export interface Routed {
  stored: number;
  echoes: number;
  runs: { run: string; event: string }[];
}

const matcherOf = memoizeWeakly((catalogue: StoredCatalogue) => createMatcher(catalogue));

/**
 * The active definitions of which the event alone does not rule out every rule. A repeat of a state with nothing new in
 * it has none: it matters only where a keyed issue is not in that state, which a live run looks at.
 */
export function candidatesFor(catalogue: StoredCatalogue, event: EventEnvelope): StoredDefinition[] {
  if (event.repeat === "unchanged") return [];
  // A burst is a cause of its own, so its unkeyed steps would not know that they have acted on this state before.
  const wants = (definition: StoredDefinition): boolean =>
    !event.repeat || hasKeys(definition) || !triggerFor(definition, event)?.debounce;
  return matching(catalogue, event).filter(wants);
}

function matching(catalogue: StoredCatalogue, event: EventEnvelope): StoredDefinition[] {
  return matcherOf(catalogue).match(event) as StoredDefinition[];
}

/** Routers take turns, which makes the stored order the true one and keeps bursts whole. Gives the catalogue in force. */
export async function beginRouting(tx: Queries, catalogues: Catalogues): Promise<StoredCatalogue> {
  await lock(tx, "router");
  const catalogue = await catalogues.latest(tx);
  // Made here, so that a fault in it is not blamed on an event.
  matcherOf(catalogue);
  return catalogue;
}

export async function routeEvents(tx: Queries, catalogue: StoredCatalogue, events: ArrivingEvent[]): Promise<Routed> {
  const fresh = events.length > 0 ? await storeEvents(tx, await identifyEvents(tx, events), catalogue.revision) : [];
  const routed: Routed = { stored: fresh.length, echoes: 0, runs: [] };
  const runs: NewRun[] = [];
  for (const event of fresh) {
    const echoOf = await claimEcho(tx, event.envelope);
    if (echoOf) {
      await tx.event.updateMany({ where: { seq: event.seq }, data: { echo_of: echoOf } });
      routed.echoes += 1;
      continue;
    }
    await noteReport(tx, catalogue, event.envelope);
    const unchanged = event.envelope.repeat === "unchanged";
    const definitions = unchanged
      ? matching(catalogue, event.envelope).filter(hasKeys)
      : candidatesFor(catalogue, event.envelope);
    for (const definition of definitions) {
      const run = runFor(catalogue, definition, event);
      const burst = unchanged ? null : await joinBurst(tx, catalogue, run, event);
      if (!burst) runs.push(run);
      routed.runs.push({ event: event.envelope.id, run: burst ?? runIdOf(run) });
    }
  }
  await queueRuns(tx, runs);
  return routed;
}

export function runFor(catalogue: StoredCatalogue, definition: StoredDefinition, event: NewEvent): NewRun {
  const { envelope, seq, chain } = event;
  const repo = envelope.attributes.repo_full_name;
  return {
    definition,
    revision: catalogue.revision,
    causeId: causeIdOf(envelope),
    cause: [seq],
    label: envelope.type,
    summary: typeof repo === "string" ? `${envelope.type} in ${repo.slice(0, 200)}` : envelope.type,
    chain,
    privateReads: event.private_reads,
  };
}

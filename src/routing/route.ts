/** From events to the runs that they call for. It is one transaction, so a repeat of a stored event needs nothing more. */

import { canonicalJson } from "../common/json.ts";
import { memoizeWeakly } from "../common/memoize.ts";
import { countedAtOf } from "../engine/flow/caps.ts";
import { joinBurst } from "../engine/flow/debounce.ts";
import { triggerFor } from "../engine/flow/trigger.ts";
import { type NewRun, queueRuns, runIdOf } from "../engine/queue.ts";
import { chainAfter } from "../engine/runs.ts";
import { readsOfStep } from "../engine/step-reads.ts";
import type { Catalogue } from "../language/catalogue.ts";
import type { ActivityDefinition } from "../language/definition.ts";
import type { EventEnvelope } from "../language/event.ts";
import { forgeOf } from "../language/events/forge.ts";
import { createMatcher } from "../language/planning/matcher.ts";
import { hasKeys } from "../language/planning/repeats.ts";
import type { Catalogues, StoredCatalogue, StoredDefinition } from "../store/catalogue.ts";
import { lock, type Queries } from "../store/database.ts";
import { type ArrivingEvent, causeIdOf, type NewEvent, storeEvents } from "../store/events.ts";
import { claimEcho } from "../trackers/ledger/claim-echo.ts";
import { placeName } from "../trackers/registry.ts";
import { noteReport } from "./chains/observations.ts";
import { identifyEvents } from "./identity/identify.ts";
import type { CancelFailure } from "./waits.ts";
import { applyCancellations } from "./waits.ts";

export interface Routed {
  stored: number;
  echoes: number;
  runs: { run: string; event: string }[];
  cancelFailures: CancelFailure[];
}

const matcherOf = memoizeWeakly(createMatcher);

/**
 * The active definitions of which the event alone does not rule out every rule. An echo has only those that ask for
 * it. An unchanged repeat of a state has none: it matters only if a person has since closed or reopened a keyed issue,
 * and only a live run can see that.
 */
export function candidatesFor(catalogue: Catalogue, event: EventEnvelope): ActivityDefinition[] {
  if (event.repeat === "unchanged") return [];
  // A burst is a cause of its own, so its unkeyed steps would not know that they have acted on this state before.
  const wants = (definition: ActivityDefinition): boolean =>
    !event.repeat || hasKeys(definition) || !triggerFor(definition, event)?.debounce;
  return matcherOf(catalogue).match(event).filter(wants);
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
  const cancelFailures = await applyCancellations(tx, catalogue, fresh);
  const routed: Routed = { stored: fresh.length, echoes: 0, runs: [], cancelFailures };
  const runs: NewRun[] = [];
  for (const arrived of fresh) {
    const echoOf = await claimEcho(tx, arrived.envelope);
    const event = echoOf ? await markEcho(tx, arrived, echoOf) : arrived;
    if (echoOf) routed.echoes += 1;
    else await noteReport(tx, catalogue, event.envelope);
    const unchanged = event.envelope.repeat === "unchanged";
    const definitions = unchanged
      ? matcherOf(catalogue).match(event.envelope).filter(hasKeys)
      : candidatesFor(catalogue, event.envelope);
    for (const definition of definitions as StoredDefinition[]) {
      const run = runFor(catalogue, definition, event);
      const burst = unchanged ? null : await joinBurst(tx, catalogue, run, event);
      if (!burst) runs.push(run);
      routed.runs.push({ event: event.envelope.id, run: burst ?? runIdOf(run) });
    }
  }
  await queueRuns(tx, runs);
  return routed;
}

/** An echo passes on the chain and the private reads of the step that wrote, as an event that a step publishes does. */
async function markEcho(tx: Queries, event: NewEvent, stepId: string): Promise<NewEvent> {
  const { run, ...step } = await tx.ledgerStep.findUniqueOrThrow({
    where: { id: stepId },
    select: {
      rule_id: true,
      private_reads: true,
      run: { select: { definition_id: true, chain: true, private_reads: true } },
    },
  });
  const origin = { chain: chainAfter(run), private_reads: readsOfStep(run, step).map(canonicalJson) };
  await tx.event.updateMany({ where: { seq: event.seq }, data: { echo_of: stepId, ...origin } });
  return { ...event, ...origin, envelope: { ...event.envelope, written_by: run.definition_id } };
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
    summary:
      typeof repo === "string"
        ? `${envelope.type} in ${placeName(forgeOf(envelope), repo.slice(0, 200))}`
        : envelope.type,
    chain,
    privateReads: event.private_reads,
    countedAt: countedAtOf(event),
  };
}

/** Holds the event types in memory, so that taking an event in does not need Postgres. */

import { inMs } from "../common/backoff.ts";
import { within } from "../common/deadline.ts";
import { startLoop } from "../common/loop.ts";
import type { EventType } from "../language/event.ts";
import { readVocabulary } from "../language/workspace.ts";
import { refuseTakenRoutes } from "../operations/named-trackers.ts";
import { createCatalogues } from "../store/catalogue.ts";
import { watchSources } from "../telemetry/metrics.ts";
import type { Parts, Progress } from "./parts.ts";

type EventTypes = ReadonlyMap<string, EventType>;

const CATALOGUE_POLL_MS = 200;
const FIRST_CATALOGUE_MS = 1500;

export async function followEventTypes(parts: Parts, { stage, syncs }: Progress): Promise<() => EventTypes> {
  const { db, catalogues, settings, log, metrics, onStop } = parts;
  const ofFiles = readVocabulary(settings).eventTypes;
  refuseTakenRoutes(settings, ofFiles);
  let eventTypes: EventTypes = ofFiles;
  // A migration may rewrite the stored documents, so what is read before it must not stay in the process's cache.
  const unmigrated = createCatalogues(db);
  async function follow(): Promise<Date | undefined> {
    const now = stage();
    const stored = await (now === "listening" ? unmigrated.latest().catch(() => null) : catalogues.latest());
    const filesAreNewer = syncs && now !== "prepared";
    if (stored?.revision) use(filesAreNewer ? new Map([...stored.eventTypes, ...ofFiles]) : stored.eventTypes);
    // The start's next stage is not announced.
    return now === "prepared" ? undefined : inMs(CATALOGUE_POLL_MS);
  }
  function use(latest: EventTypes): void {
    if (latest !== eventTypes) watchSources(metrics, latest);
    eventTypes = latest;
  }
  watchSources(metrics, ofFiles, settings.knownTrackers);
  await within(FIRST_CATALOGUE_MS, follow()).catch(() => {});
  onStop(
    startLoop("Following the catalogue", CATALOGUE_POLL_MS, log, follow, db.changesTo("catalogue_revisions")).stop,
  );
  return () => eventTypes;
}

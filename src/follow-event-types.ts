/** Holds the event types in memory, so that taking an event in does not need Postgres. */
import { within } from "./deadline.ts";
import type { EventType } from "./language/event.ts";
import { readVocabulary } from "./language/workspace.ts";
import { startLoop } from "./loop.ts";
import { watchSources } from "./metrics.ts";
import type { Parts, Progress } from "./parts.ts";
import { createCatalogues } from "./store/catalogue.ts";

type EventTypes = ReadonlyMap<string, EventType>;

const CATALOGUE_POLL_MS = 200;
const FIRST_CATALOGUE_MS = 1500;

export async function followEventTypes(parts: Parts, { stage, syncs }: Progress): Promise<() => EventTypes> {
  const { db, catalogues, settings, log, metrics, onStop } = parts;
  const ofFiles = readVocabulary(settings).eventTypes;
  let eventTypes: EventTypes = ofFiles;
  // A migration may rewrite the stored documents, so what is read before it must not stay in the process's cache.
  const unmigrated = createCatalogues(db);
  async function follow(): Promise<void> {
    const filesAreNewer = syncs && stage() !== "prepared";
    const stored = await (stage() === "listening" ? unmigrated.latest().catch(() => null) : catalogues.latest());
    if (stored?.revision) use(filesAreNewer ? new Map([...stored.eventTypes, ...ofFiles]) : stored.eventTypes);
  }
  function use(latest: EventTypes): void {
    if (latest !== eventTypes) watchSources(metrics, latest);
    eventTypes = latest;
  }
  watchSources(metrics, ofFiles);
  await within(FIRST_CATALOGUE_MS, follow()).catch(() => {});
  onStop(startLoop("Following the catalogue", CATALOGUE_POLL_MS, log, follow).stop);
  return () => eventTypes;
}

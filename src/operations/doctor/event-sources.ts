/** The event sources that the service reads, as `doctor` sees them. */

import { type Finding, failed, ok, skipped, warning } from "../../common/finding.ts";
import type { Settings } from "../../config/settings.ts";
import type { EventSourceKind } from "../../event-sources/kind.ts";
import { readerModuleOf } from "../../event-sources/reader.ts";
import { EVENT_SOURCES, type ReadSource, readSourcesOf } from "../../event-sources/registry.ts";
import { eventTypeFolders, readEventTypes } from "../../language/events/registry.ts";
import { type FailingSource, failingSources } from "../../store/source-readers.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import type { Overview } from "../overview.ts";
import { attempt } from "./attempt.ts";
import type { Findings } from "./health.ts";

/** By the source's id. It looks at those that are synced, and at those that are only in the files. */
export async function checkEventSources(
  settings: Settings,
  store: CatalogueStore | null,
): Promise<[string, Finding[]][]> {
  const ofFiles = readEventTypes(eventTypeFolders(settings)).eventTypes.map((one) => [one.type, one] as const);
  // Where Postgres cannot be read, the check of the work says so.
  const synced = (await store?.catalogues.latest().catch(() => null))?.eventTypes ?? [];
  const sources = readSourcesOf(new Map([...synced, ...ofFiles]));
  const [failing, readers] = await Promise.all([
    store ? failingSources(store.db).catch(() => []) : [],
    store?.db.sourceReader.findMany({ select: { id: true } }).catch(() => []) ?? [],
  ]);

  async function check(source: ReadSource): Promise<Finding[]> {
    const { diagnose } = await readerModuleOf(source.kind);
    const own = await attempt("It cannot be read.", async () => diagnose?.(source, settings, store?.db ?? null) ?? []);
    if (own.some(({ status }) => status === "failed")) return own;
    const failure = failing.find(({ id }) => id === source.id);
    if (failure && own.length === 0) return [findingOf(failure)];
    // It can be read from here, so the cause may just have been mended.
    if (failure) return [...own, warning(`The service has it as failing since ${failure.since}. ${failure.reason}`)];
    if (own.length > 0) return own;
    return [
      readers.some(({ id }) => id === source.id) ? ok("No failure is recorded.") : skipped("Nothing has read it yet."),
    ];
  }

  async function leftoversOf(kind: EventSourceKind): Promise<[string, Finding[]]> {
    const own = sources.filter((source) => source.kind === kind);
    return [kind.name, (await readerModuleOf(kind)).leftovers?.(own, settings) ?? []];
  }
  return Promise.all([
    ...sources.map(async (source): Promise<[string, Finding[]]> => [source.id, await check(source)]),
    ...EVENT_SOURCES.filter(({ connectsAs }) => connectsAs).map(leftoversOf),
  ]);
}

/** A reader takes a change within a second, so a longer backlog is not just on its way. */
const USUAL_BACKLOG = 1000;

/** For the service, whose readers look at their sources anyway and record what they find. */
export function recordedSourceTrouble({ failing_sources: { count, items }, backlog }: Overview): Findings {
  const sources = [
    count > items.length &&
      failed(`More sources that are failing: ${count - items.length}. Run \`activity-core doctor\`.`),
    backlog.sources > USUAL_BACKLOG &&
      warning(`Changes in the outboxes of tables: ${backlog.sources}. Check that the ingest and router roles run.`),
  ].filter((finding) => finding !== false);
  return { ...Object.fromEntries(items.map((source) => [source.id, [findingOf(source)]])), sources };
}

function findingOf({ since, reason }: FailingSource): Finding {
  return failed(`It has been failing since ${since}. ${reason}`);
}

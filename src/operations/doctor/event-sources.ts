/** The event sources that the service reads, as `doctor` sees them. */
import type { Settings } from "../../config/settings.ts";
import type { EventSourceKind } from "../../event-sources/kind.ts";
import { readerModuleOf } from "../../event-sources/reader.ts";
import { EVENT_SOURCES, type ReadSource, readSourcesOf } from "../../event-sources/registry.ts";
import { eventTypeFolders, readEventTypes } from "../../language/events/registry.ts";
import { failingSources } from "../../store/source-readers.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { attempt, type Finding, failed, ok, skipped, warning } from "./finding.ts";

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
    if (failure && own.length === 0) return [failed(`It has been failing since ${failure.since}. ${failure.reason}`)];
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

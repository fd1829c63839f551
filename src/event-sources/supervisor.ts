/** Keeps one reader running for each source in the catalogue that has to be read, in one of the `ingest` processes. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs, inMs } from "../common/backoff.ts";
import { within } from "../common/deadline.ts";
import { DAY } from "../common/duration.ts";
import { digest } from "../common/json.ts";
import { type Loop, startLoop } from "../common/loop.ts";
import { memoizeWeakly } from "../common/memoize.ts";
import { cleanText } from "../language/events/values.ts";
import type { Catalogues, StoredCatalogue } from "../store/catalogue.ts";
import { forgetOtherSources, type Health, RENEW_MS, releaseLeases, renewLeases } from "../store/source-readers.ts";
import { createRedactor } from "../telemetry/redact.ts";
import { type Reader, type ReaderParts, readerModuleOf, reasonOrCode } from "./reader.ts";
import { type ReadSource, readSourcesOf } from "./registry.ts";

interface Running {
  /** A digest of the mappings that it was started with. */
  version: string;
  /** Undefined until its first turn has ended. */
  health(): Health | undefined;
  stop(): Promise<void>;
}

/** A timer that is given more than 24 days fires at once. A reader with a longer period has to keep its own due time. */
const LONGEST_PAUSE_MS = 24 * DAY;

const sourcesOf = memoizeWeakly(({ eventTypes }: StoredCatalogue) =>
  readSourcesOf(eventTypes).map((source) => ({ source, version: digest(source.mappings) })),
);

export function startReaders(parts: ReaderParts & { catalogues: Catalogues }): Pick<Loop, "stop"> {
  const { db, catalogues, log } = parts;
  const owner = randomUUID();
  const running = new Map<string, Running>();
  const changes = db.changesTo("catalogue_revisions");
  let catalogue: StoredCatalogue | undefined;
  let mayHaveChanged = true;
  const unsubscribe = changes.subscribe(() => {
    mayHaveChanged = true;
  });

  async function currentSources(): Promise<ReturnType<typeof sourcesOf>> {
    // With no source, a turn comes only with a notification or the loop's sweep.
    if (catalogue && !mayHaveChanged && changes.arriving() && sourcesOf(catalogue).length > 0)
      return sourcesOf(catalogue);
    mayHaveChanged = false;
    const before = catalogue;
    catalogue = undefined;
    const latest = await catalogues.latest();
    const ids = sourcesOf(latest).map(({ source }) => source.id);
    if (latest.revision > 0 && latest !== before) await forgetOtherSources(db, ids);
    catalogue = latest;
    return sourcesOf(latest);
  }

  async function reconcile(): Promise<Date | undefined> {
    const sources = await currentSources();
    const wanted = sources.map(({ source: { id } }) => ({ id, health: running.get(id)?.health() }));
    const leases = wanted.length > 0 ? await renewLeases(db, owner, wanted) : new Map<string, Health>();
    for (const [id, reader] of running) {
      if (leases.has(id) && sources.some(({ source, version }) => source.id === id && version === reader.version))
        continue;
      running.delete(id);
      await reader.stop();
    }
    for (const { source, version } of sources) {
      const stored = leases.get(source.id);
      if (stored && !running.has(source.id)) running.set(source.id, { version, ...runReader(source, stored, parts) });
    }
    return sources.length > 0 ? inMs(RENEW_MS) : undefined;
  }

  const loop = startLoop("Starting the readers of event sources", RENEW_MS, log, reconcile, changes);
  return {
    async stop() {
      unsubscribe();
      await loop.stop();
      await Promise.all([...running.values()].map((reader) => reader.stop()));
      if (running.size > 0) await releaseLeases(db, owner);
    },
  };
}

/** `stored` is the health that the source's last reader left. */
function runReader(source: ReadSource, stored: Health, parts: ReaderParts): Omit<Running, "version"> {
  const { log, settings } = parts;
  const redact = createRedactor(settings.variables);
  const stopping = new AbortController();
  let reader: Reader | undefined;
  let health: Health | undefined;

  function note(problem: string | undefined, news: Partial<Health> = {}): Health {
    const before = health ?? stored;
    const error = problem === undefined ? null : cleanText(redact(problem).slice(0, 1000));
    if (error && !health?.error) log.warn({ source: source.id }, `An event source fails: ${error}`);
    if (!error && before.error) log.info({ source: source.id }, "An event source works again");
    health = { ...before, ...news, error, failing_since: error ? (before.failing_since ?? new Date()) : null };
    return health;
  }

  /** Gives the pause before the next one. */
  async function takeTurn(): Promise<number> {
    try {
      reader ??= (await readerModuleOf(source.kind)).openReader(source, parts);
      const { pauseMs, backlog = 0, readUntil, trouble } = await reader.turn(stopping.signal);
      note(trouble, { backlog, ...(readUntil && { read_until: readUntil }) });
      return pauseMs;
    } catch (error) {
      if (stopping.signal.aborted) return 0;
      const since = note(reasonOrCode(error)).failing_since ?? new Date();
      const { minMs = 0, maxMs } = reader?.backoff ?? {};
      return Math.max(backoffMs(since, maxMs), minMs, Number(Object(error).retryAfterMs) || 0);
    }
  }

  const done = (async (): Promise<void> => {
    while (!stopping.signal.aborted) {
      const pauseMs = Math.min(await takeTurn(), LONGEST_PAUSE_MS);
      if (pauseMs > 0) await sleep(pauseMs, null, { signal: stopping.signal }).catch(() => {});
    }
    await reader?.close?.();
  })();
  return {
    health: () => health,
    stop() {
      stopping.abort();
      // A server that hangs must not hold up the other sources, or the end of the process.
      return within(RENEW_MS, done).catch(() => {});
    },
  };
}

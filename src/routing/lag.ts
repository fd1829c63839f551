/**
 * Whether an event from before a wait's deadline may still be on its way: at a forge whose webhook we have missed, at
 * a source that we read, on the bus, in the outbox, or among the held events. See "Late events" in docs/reference/waits.md.
 */
import { inMs } from "../common/backoff.ts";
import { MINUTE } from "../common/duration.ts";
import type { DueWait, Lag } from "../engine/rule-waits/end.ts";
import { TRANSIT_MS } from "../engine/rule-waits/rows.ts";
import { readSourceId } from "../event-sources/registry.ts";
import type { Bus } from "../ingest/bus/bus.ts";
import type { Mapping } from "../language/events/mapping-fence.ts";
import { reachesOtherForges } from "../language/planning/key-forge.ts";
import { causesOf } from "../language/planning/scope-types.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import type { SourceReader } from "../store/generated/client.ts";
import { askReceivers, type Receiving } from "../store/receivers.ts";
import { ownerOf } from "../store/watches.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import type { Logger } from "../telemetry/log.ts";
import type { CatchUpProgress } from "../trackers/client.ts";
import { catchUpProgress } from "../trackers/configure.ts";
import { sameName } from "../trackers/warnings.ts";

/** Trouble that has lasted for this long may never end, and holds up no wait any more. */
export const LONGEST_HOLD_MS = 30 * MINUTE;

export interface LagParts extends CatalogueStore {
  bus: Pick<Bus, "oldestUnrouted">;
  log: Logger;
}

/** What one router has seen. Time in which it did not work does not count toward the longest hold. */
export interface Observed {
  workingSince: number;
  /** The time of the oldest event on the bus, and since when that event has been the oldest. */
  head?: { at: number; since: number };
}

interface Obstacle {
  since: number;
  what: string;
}

/** It looks at the places in the order in which an event passes them, so that none slips by between two looks. */
export async function measureLag({ db, catalogues, bus, log }: LagParts, observed: Observed): Promise<Lag> {
  const catalogue = await catalogues.latest();
  const sources = await db.sourceReader.findMany({ where: { read_until: { not: null } } });
  const forges = await catchUpProgress(db);
  const receiving = forges.length > 0 ? await askReceivers(db) : { since: 0, until: 0 };
  // While NATS is away, nobody knows what it holds.
  const onBus = await bus.oldestUnrouted().then(
    (oldest) => oldest?.getTime() ?? Infinity,
    () => "away" as const,
  );
  const [outbox] = await db.$queryRaw<{ at: Date | null }[]>`
    SELECT min(least(received_at, (envelope->>'timestamp')::timestamptz)) AS at FROM event_outbox`;
  const held = await db.$queryRaw<{ repo: string; at: Date }[]>`
    SELECT repo, min(least(received_at, (envelope->>'timestamp')::timestamptz)) AS at FROM held_events
    WHERE held_at > ${inMs(-LONGEST_HOLD_MS)} GROUP BY repo`;
  if (onBus !== "away" && onBus !== observed.head?.at) observed.head = { at: onBus, since: Date.now() };

  const lasts = ({ since }: Obstacle): boolean => Date.now() - since < LONGEST_HOLD_MS;
  return (due) => {
    const ids = { definition: due.definition.id, wait: due.id };
    const time = due.until.getTime() + TRANSIT_MS;
    const relevant = forges.filter((forge) => canAffect(forge, due, catalogue));
    const obstacles = relevant.flatMap((forge) => notCaughtUp(due, forge, receiving, observed));
    obstacles.push(...notRead(due, catalogue, sources, observed));
    const holding = obstacles.find(lasts);
    if (holding && due.held_for !== "catch-up") log.info(ids, `A wait is held, because ${holding.what}`);
    if (holding) return "catch-up";

    if (onBus === "away" || (outbox?.at && outbox.at.getTime() < time)) return "routing";
    if (held.some(({ repo, at }) => at.getTime() < time && (!due.repo || sameName(due.repo, repo)))) return "routing";
    // The bus knows only when it got an event, and for one that a forge has sent again that is long after its time.
    if (onBus < Math.max(time, ...relevant.map(({ resentUntil }) => Number(resentUntil ?? 0)))) {
      const since = Math.max(observed.head?.since ?? 0, observed.workingSince);
      const stuck = { since, what: "an event on the bus cannot be routed" };
      if (lasts(stuck)) return "routing";
      obstacles.push(stuck);
    }
    if (obstacles[0]) log.warn(ids, `A wait ends although an event may be missing: ${obstacles[0].what}`);
    return null;
  };
}

/** The mappings of the events that can cancel or restart this wait. */
function mappingsFor({ definition, rule, wait }: DueWait, { eventTypes }: StoredCatalogue): Mapping[] {
  const restarting = wait.on_repeat === "restart" ? causesOf(definition, rule.on) : [];
  const types = [...wait.cancel_on.map(({ event_type }) => event_type), ...restarting];
  return types.flatMap((type) => eventTypes.get(type)?.mappings ?? []);
}

function canAffect(forge: { tracker: string; source: string }, due: DueWait, catalogue: StoredCatalogue): boolean {
  if (!mappingsFor(due, catalogue).some(({ source }) => source === forge.source)) return false;
  if (due.forge === "" || due.forge === forge.tracker) return true;
  return due.wait.cancel_on.some((entry) => reachesOtherForges(due.definition, due.rule, entry, catalogue));
}

/** A source that keeps its payloads for us, such as a table's outbox, has to be read up to the deadline. */
function notRead(due: DueWait, catalogue: StoredCatalogue, sources: SourceReader[], observed: Observed): Obstacle[] {
  const relevant = new Set(mappingsFor(due, catalogue).map(readSourceId));
  return sources
    .filter(({ id, read_until }) => relevant.has(id) && Number(read_until) < due.until.getTime())
    .map(({ id, read_until }) => ({
      since: Math.max(observed.workingSince, Number(read_until)),
      what: `the ${id} has not been read up to its deadline`,
    }));
}

function notCaughtUp(due: DueWait, forge: CatchUpProgress, receiving: Receiving, observed: Observed): Obstacle[] {
  const time = due.until.getTime() + TRANSIT_MS;
  const obstacles = forge.troubles
    .filter(({ owner, from }) => from.getTime() < time && (!owner || !due.repo || owner === ownerOf(due.repo)))
    .map(({ since, what }) => ({ since: since.getTime(), what }));
  // Since the last start of a receiver that saw the deadline pass, webhooks have arrived by themselves.
  const wasReceiving = receiving.until >= due.until.getTime();
  const missedUntil = wasReceiving ? Math.min(receiving.since, time) : time;
  if (Math.max(forge.checkedUntil.getTime(), due.started_at.getTime()) >= missedUntil) return obstacles;
  const since = Math.max(observed.workingSince, wasReceiving ? receiving.since : receiving.until);
  const what = wasReceiving ? "the time before the receiver's start is not caught up" : "no receiver is running";
  return [{ since, what }, ...obstacles];
}

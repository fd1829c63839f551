/** Catch-up for a forge that never repeats a failed delivery by itself, but keeps each for some days and resends it when asked. */

import { setTimeout as sleep } from "node:timers/promises";
import { inMs } from "../common/backoff.ts";
import { MINUTE, SECOND } from "../common/duration.ts";
import { messageOf } from "../common/errors.ts";
import { type Loop, startLoop } from "../common/loop.ts";
import type { Queries } from "../store/database.ts";
import type { WatchedHook } from "../store/generated/client.ts";
import type { CatchUpParts, CatchUpProgress } from "./client.ts";
import type { Tracker } from "./kind.ts";
import { isTrackerPaused } from "./ledger/breaker.ts";
import { latestRestore } from "./ledger/restores.ts";
import { type Call, TrackerError } from "./sink.ts";

const EVERY_MS = 5 * MINUTE;
/** An attempt can show in the forge's list some minutes after its time. */
const OVERLAP_MS = 15 * MINUTE;
/** The pauses between the requests for one delivery. After the last pause comes the last request. */
const PAUSES_MS = [10, 60, 6 * 60, 24 * 60].map((minutes) => minutes * MINUTE);
/** After a request, the attempts are read this often for a while, to learn soon that the delivery has arrived. */
const FOLLOW_UP = { everyMs: 5 * SECOND, forMs: MINUTE };
/** What we answer to a delivery that would fare no better the next time. A 401 may: a resend has the present secret. */
const REFUSED_FOR_GOOD = [200, 400, 413, 422];

export type RedeliveryParts = Pick<CatchUpParts, "db" | "log" | "stopping" | "deadline">;

export interface DeliveryAttempt {
  id: string;
  /** The same for every attempt at one delivery. */
  guid: string;
  delivered_at: Date;
  /** Of our answer. Anything below 200 where there was none. */
  status_code: number;
  /** A test is never asked for again. */
  isTest: boolean;
}

/** A forge's own record of what it sent to its webhooks. A hook is named by its path in the API. */
export interface DeliveryLog {
  apiUrl: string;
  /** For how long it can resend a delivery. */
  windowMs: number;
  /** So many requests at once, a pause between such bursts, and no more than are done before the hook's next turn. */
  pace: { burst: number; pauseMs: number; perTurn: number };
  /** Newest first. */
  attemptsSince(hook: WatchedHook, since: Date, parts: RedeliveryParts): AsyncIterable<DeliveryAttempt>;
  /** Succeeds when the forge no longer has it. */
  resend(hook: string, attemptId: string, call: Call): Promise<void>;
  /** A hook that leads to us although `connect` has not set it up. It is looked for until it is known. */
  ownHook?: { path: string; leadsHere(call: Call): Promise<boolean> };
}

/** `name` is the owner or repository whose events the hook sends. Null: any. */
export function watchHook(
  db: Queries,
  tracker: string,
  api_url: string,
  path: string,
  name: string | null,
): Promise<unknown> {
  const data = { tracker, api_url, path: path.toLowerCase(), name: name?.toLowerCase() };
  return db.watchedHook.createMany({ data, skipDuplicates: true });
}

/** `open` gives null without credentials. They may be there for this alone, while tasks go elsewhere. */
export function startRedeliveries(tracker: Tracker, parts: RedeliveryParts, open: () => DeliveryLog | null): Loop {
  // A process that has just started may be the end of an outage, so it does not wait for the hook's turn.
  let restMs = 0;
  return startLoop(`Fetching the deliveries that ${titleOf(tracker)} could not make`, MINUTE, parts.log, async () => {
    const forge = open();
    if (restMs === 0) {
      const where = { tracker: tracker.name, ...(forge && { api_url: { not: forge.apiUrl } }) };
      await parts.db.watchedHook.updateMany({ where, data: { reachable: false } });
    }
    const awaitsSome = forge && (await fetchMissedDeliveries(tracker, forge, parts, restMs));
    restMs = EVERY_MS;
    return awaitsSome ? inMs(FOLLOW_UP.everyMs) : null;
  });
}

function titleOf({ name, kind }: Tracker): string {
  return name === kind.name ? (kind.forge?.title ?? name) : name;
}

/** Takes a turn at each hook that has had none for `restMs`. Says whether a delivery has just been asked for. */
export async function fetchMissedDeliveries(
  of: Tracker,
  forge: DeliveryLog,
  parts: RedeliveryParts,
  restMs: number,
): Promise<boolean> {
  const { db, log, stopping } = parts;
  const tracker = of.name;
  if (isTrackerPaused(await db.trackerState.findUnique({ where: { tracker } }))) return false;
  const all = { tracker, api_url: forge.apiUrl };
  const hooks = await db.watchedHook.findMany({ where: all });
  const warn = (hook: string) => (error: unknown) => {
    if (!stopping.aborted)
      log.warn({ hook }, `Cannot fetch failed deliveries from ${titleOf(of)}: ${messageOf(error)}`);
  };
  const { ownHook } = forge;
  if (ownHook && !hooks.some(({ path }) => path === ownHook.path)) {
    const leadsHere = await ownHook.leadsHere({ signal: parts.deadline() }).catch(warn(ownHook.path));
    if (leadsHere) await watchHook(db, tracker, forge.apiUrl, ownHook.path, null);
  }
  async function isAwaited(hook?: string): Promise<boolean> {
    const OR = PAUSES_MS.map((pause, index) => ({ asked: index + 1, ask_at: { gt: inMs(pause - FOLLOW_UP.forMs) } }));
    return (await db.missedDelivery.count({ where: { tracker, hook, OR } })) > 0;
  }
  for (const hook of hooks) {
    const { path, taken_at } = hook;
    if (stopping.aborted || (taken_at && taken_at > new Date())) continue;
    const where = { tracker, path };
    const hasTurn =
      !(taken_at && taken_at > inMs(-restMs)) &&
      (await db.watchedHook.updateMany({ where: { ...where, taken_at }, data: { taken_at: new Date() } })).count > 0;
    if (!hasTurn && !(await isAwaited(path))) continue;
    try {
      await noteMissed(forge, parts, hook);
      if (hasTurn) await askAgain(forge, parts, hook, titleOf(of));
    } catch (error) {
      if (stopping.aborted) return false;
      warn(path)(error);
      const isRefused = error instanceof TrackerError && error.kind === "permanent";
      const data = isRefused ? { reachable: false } : { failing_since: hook.failing_since ?? new Date() };
      await db.watchedHook.updateMany({ where, data });
      // The hooks share the limit, and a turn that lies ahead keeps every process from them.
      if (error instanceof TrackerError && error.retryAt) {
        await db.watchedHook.updateMany({ where: all, data: { taken_at: error.retryAt } });
        return false;
      }
    }
  }
  return hooks.length > 0 && isAwaited();
}

/** Failures say nothing about a hook that has never been read, unless a receiver was away since. */
export async function redeliveryProgress(db: Queries, tracker: string, title: string): Promise<CatchUpProgress | null> {
  const [{ checkedUntil, resentUntil }] = await db.$queryRaw<[{ checkedUntil: Date | null; resentUntil: Date }]>`
    SELECT min(CASE WHEN failing_since IS NULL THEN read_until ELSE greatest(read_until, taken_at) END) AS "checkedUntil",
      max(read_until) AS "resentUntil"
    FROM watched_hooks WHERE tracker = ${tracker} AND reachable IS NOT false`;
  if (!checkedUntil) return null;
  const [unasked, unsent] = ["cannot be asked for failed deliveries", "has yet to send a failed delivery again"];
  const troubles = await db.$queryRaw<CatchUpProgress["troubles"]>`
    WITH hooks AS (
      SELECT *, split_part(name, '/', 1) AS owner FROM watched_hooks WHERE tracker = ${tracker} AND reachable IS NOT false)
    SELECT owner, read_until AS "from", failing_since AS since, ${`${title} ${unasked}`}::text AS what
    FROM hooks WHERE failing_since IS NOT NULL AND (reachable OR read_until < (SELECT max(started_at) FROM receivers))
    UNION ALL
    SELECT owner, min(delivered_at), max(found_at), ${`${title} ${unsent}`}::text
    FROM hooks JOIN missed_deliveries missed ON (missed.tracker, hook) = (hooks.tracker, path)
    WHERE ask_at IS NOT NULL AND NOT EXISTS (SELECT FROM events WHERE events.delivery_id = guid)
    GROUP BY owner, date_trunc('minute', found_at)`;
  return { checkedUntil, resentUntil, troubles };
}

/** Reads the attempts since the last turn. A delivery is missed when none of its attempts has arrived. */
async function noteMissed(forge: DeliveryLog, parts: RedeliveryParts, stored: WatchedHook): Promise<void> {
  const { db } = parts;
  const { tracker, path: hook, read_until } = stored;
  const now = new Date();
  const oldest = inMs(-forge.windowMs);
  const since = new Date(Math.max(read_until.getTime() - OVERLAP_MS, oldest.getTime()));
  const restore = await latestRestore(db);
  // What was accepted before a restore may have gone with the old database.
  const accepted = ({ status_code, delivered_at }: DeliveryAttempt): boolean =>
    status_code >= 200 && status_code < 300 && !(restore && delivered_at < restore.restored_at);

  const finished = new Set<string>();
  const failed = new Map<string, DeliveryAttempt>();
  for await (const attempt of forge.attemptsSince(stored, since, parts)) {
    if (accepted(attempt) || REFUSED_FOR_GOOD.includes(attempt.status_code)) finished.add(attempt.guid);
    else if (!attempt.isTest) failed.set(attempt.guid, attempt);
  }
  const data = [...failed.values()].map(({ guid, id, delivered_at }) => ({ guid, delivery_id: id, delivered_at }));
  await db.missedDelivery.createMany({
    data: data.map((row) => ({ ...row, tracker, hook, found_at: now, ask_at: now })),
    skipDuplicates: true,
  });
  // We may also have stored a delivery whose answer came too late, or got it through another hook.
  await db.$executeRaw`
    UPDATE missed_deliveries SET ask_at = NULL
    WHERE tracker = ${tracker} AND hook = ${hook} AND ask_at IS NOT NULL
      AND (guid IN (SELECT unnest(${[...finished]}::text[]))
        OR EXISTS (SELECT FROM events WHERE events.delivery_id = guid)
        OR EXISTS (SELECT FROM event_repeats WHERE event_repeats.delivery_id = guid))`;
  await db.missedDelivery.deleteMany({ where: { tracker, hook, delivered_at: { lt: oldest } } });
  // Another receiver may have ended a later turn first.
  await db.$executeRaw`
    UPDATE watched_hooks SET read_until = greatest(read_until, ${now}), reachable = true, failing_since = NULL
    WHERE tracker = ${tracker} AND path = ${hook}`;
}

async function askAgain(
  forge: DeliveryLog,
  parts: RedeliveryParts,
  { tracker, path: hook }: WatchedHook,
  title: string,
): Promise<void> {
  const { db, log, stopping, deadline } = parts;
  const { burst, pauseMs, perTurn } = forge.pace;
  const due = await db.missedDelivery.findMany({
    where: { tracker, hook, ask_at: { lte: new Date() } },
    orderBy: [{ asked: "asc" }, { delivered_at: "asc" }, { delivery_id: "asc" }],
    take: perTurn,
  });
  for (const [index, { guid, delivery_id, asked }] of due.entries()) {
    if (index > 0 && index % burst === 0) await sleep(pauseMs, undefined, { signal: stopping });
    await forge.resend(hook, delivery_id, { signal: deadline() });
    const pause = PAUSES_MS[asked];
    await db.missedDelivery.updateMany({
      where: { tracker, hook, guid },
      data: { asked: asked + 1, ask_at: pause === undefined ? null : inMs(pause) },
    });
    const fields = { hook, delivery: guid };
    if (pause === undefined) log.warn(fields, `Asked ${title} for a failed delivery for the last time`);
    else log.info(fields, `Asked ${title} for a failed delivery`);
  }
}

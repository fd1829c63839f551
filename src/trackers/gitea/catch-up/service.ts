/** Gitea and Forgejo never send a webhook again, so each receiver asks them what has happened. See docs/reference/catch-up.md. */

import pMap from "p-map";
import { inMs } from "../../../common/backoff.ts";
import { SECOND } from "../../../common/duration.ts";
import { messageOf } from "../../../common/errors.ts";
import { groupBy } from "../../../common/group-by.ts";
import { type Loop, startLoop, stopTogether } from "../../../common/loop.ts";
import type { Queries } from "../../../store/database.ts";
import type { Watch } from "../../../store/generated/client.ts";
import { ownerOf, pruneWatches } from "../../../store/watches.ts";
import type { CatchUpParts, CatchUpProgress } from "../../client.ts";
import type { Tracker } from "../../kind.ts";
import { reportDowntime } from "./downtime.ts";
import { startAnswering } from "./provisional.ts";
import { createReader } from "./reader.ts";
import { catchUpOwner, GRACE_MS, type RoundParts } from "./round.ts";

const POLL_MS = 3 * SECOND;
const RETRY_MS = 15 * SECOND;
/** How long the first round waits for the routers, so that what was received before the downtime stays first. */
const BACKLOG_MS = 20 * SECOND;
const OWNERS_AT_ONCE = 3;

export function startCatchUp(tracker: Tracker, parts: CatchUpParts): Pick<Loop, "stop"> {
  const { db, settings, log, stopping, uptime } = parts;
  const started = performance.now();
  const everyMs = settings.CATCH_UP_SECONDS * SECOND;
  const unreadable = new Map<string, number>();
  const own = { tracker: tracker.name };
  const reported = uptime.reporter();
  let isFirst = true;

  async function mayBegin(): Promise<boolean> {
    const waited = performance.now() - started;
    if (waited < GRACE_MS + SECOND) return false;
    return waited > BACKLOG_MS || (await parts.backlog().catch(() => 0)) === 0;
  }

  /** Gives the time of the next round. */
  async function takeDueRounds(): Promise<Date | null> {
    if (isFirst && !(await mayBegin())) return inMs(SECOND);
    const reader = tracker.values.url && tracker.values.token ? createReader(tracker, parts.deadline) : null;
    // A time beyond the next round was set by a clock that was ahead.
    const due = isFirst ? {} : { OR: [{ due_at: { lte: new Date() } }, { due_at: { gt: inMs(2 * everyMs) } }] };
    const downtime = isFirst ? await uptime.downtime() : null;
    const round = { ...parts, tracker, reader, isFirst, downtime, unreadable };
    const owners = groupBy(await db.watch.findMany({ where: { ...own, ...due } }), ({ name }) => ownerOf(name));
    await pMap(owners, ([owner, watches]) => takeRound(round, owner, watches), { concurrency: OWNERS_AT_ONCE });
    if (isFirst && !stopping.aborted) {
      if (downtime) await reportDowntime(parts, tracker, downtime);
      await reported();
      await pruneWatches(db);
      isFirst = false;
    }
    return (await db.watch.aggregate({ where: own, _min: { due_at: true } }))._min.due_at;
  }

  const rounds = startLoop("Catching up", Math.min(POLL_MS, everyMs), log, takeDueRounds, db.changesTo("watches"));
  return stopTogether(rounds, startAnswering(tracker, parts));
}

/** Of several receivers, the one that moves `due_at` on takes the round. Two at once would only make repeats. */
async function takeRound(parts: RoundParts & { stopping: AbortSignal }, owner: string, [due]: Watch[]): Promise<void> {
  const { db, settings, log, stopping } = parts;
  const tracker = parts.tracker.name;
  const everyMs = settings.CATCH_UP_SECONDS * SECOND;
  const taken = await db.watch.updateMany({
    where: { tracker, name: due?.name, due_at: due?.due_at },
    data: { due_at: inMs(everyMs) },
  });
  if (taken.count === 0) return;
  const where = { tracker, OR: [{ name: owner }, { name: { startsWith: `${owner}/` } }] };
  const watches = (await db.watch.findMany({ where })).filter(({ name }) => ownerOf(name) === owner);
  const all = { tracker, name: { in: watches.map(({ name }) => name) } };
  await db.watch.updateMany({ where: all, data: { due_at: inMs(everyMs) } });
  // Another receiver may end a later round first.
  const checked_until = inMs(-GRACE_MS);
  const behind = { ...all, OR: [{ checked_until: null }, { checked_until: { lt: checked_until } }] };
  try {
    const again = await catchUpOwner(parts, owner, watches);
    if (again) await db.watch.updateMany({ where: all, data: { due_at: inMs(Math.min(POLL_MS, everyMs)) } });
    if (again) return;
  } catch (cause) {
    if (stopping.aborted) return;
    const error = messageOf(cause);
    if (watches.every((watch) => watch.error === null)) log.warn({ tracker, owner }, `Cannot catch up: ${error}`);
    await db.watch.updateMany({ where: { ...all, failing_since: null }, data: { failing_since: new Date() } });
    await db.watch.updateMany({ where: all, data: { error, due_at: inMs(Math.min(RETRY_MS, everyMs)) } });
  }
  await db.watch.updateMany({ where: behind, data: { checked_until } });
}

/** Failures say nothing about the webhooks of an owner that has never been read, unless a receiver was away since. */
export async function catchUpProgress(db: Queries, tracker: string): Promise<CatchUpProgress | null> {
  const [{ checkedUntil }] = await db.$queryRaw<[{ checkedUntil: Date | null }]>`
    SELECT min(greatest(checked_until, since)) AS "checkedUntil" FROM watches WHERE tracker = ${tracker} AND reachable`;
  if (!checkedUntil) return null;
  const troubles = await db.$queryRaw<CatchUpProgress["troubles"]>`
    SELECT split_part(name, '/', 1) AS owner, min(since) AS "from", min(failing_since) AS since,
      'catching up on ' || ${tracker}::text || ' fails: ' || coalesce(min(error), '') AS what
    FROM watches
    WHERE tracker = ${tracker} AND reachable AND failing_since IS NOT NULL
      AND (listed_at IS NOT NULL OR since < (SELECT max(started_at) FROM receivers))
    GROUP BY 1`;
  return { checkedUntil, troubles };
}

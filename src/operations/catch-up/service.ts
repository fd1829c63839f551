/** Gitea and Forgejo never send a webhook again, so each receiver asks them what has happened. See docs/catch-up.md. */
import pMap from "p-map";
import { expiring } from "../../deadline.ts";
import { SECOND } from "../../language/duration.ts";
import { messageOf } from "../../language/errors.ts";
import { groupBy } from "../../language/group-by.ts";
import type { Logger } from "../../log.ts";
import { type Loop, startLoop } from "../../loop.ts";
import type { Settings } from "../../settings.ts";
import type { Watch } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import { ownerOf, pruneWatches } from "../../store/watches.ts";
import { giteaAccess } from "../../trackers/configure.ts";
import { createReader } from "../../trackers/gitea/history/reader.ts";
import { inMs } from "../../waits.ts";
import { reportDowntime, trackUptime } from "./downtime.ts";
import { catchUpOwner, GRACE_MS, type RoundParts } from "./round.ts";

const TICK_MS = 3 * SECOND;
const RETRY_MS = 15 * SECOND;
/** How long the first round waits for the routers, so that what was received before the downtime stays first. */
const BACKLOG_MS = 20 * SECOND;
const OWNERS_AT_ONCE = 3;

interface Parts extends CatalogueStore {
  settings: Settings;
  log: Logger;
}

export function startCatchUp(parts: Parts, bus: { backlog(): Promise<number> }): Pick<Loop, "stop"> {
  const { db, settings, log } = parts;
  const stop = new AbortController();
  const started = performance.now();
  const uptime = trackUptime(db, log);
  const deadline = (): AbortSignal =>
    expiring(settings.TRACKER_TIMEOUT_SECONDS * SECOND, new Error("no answer in time"), stop.signal);
  const everyMs = settings.CATCH_UP_SECONDS * SECOND;
  const unreadable = new Map<string, number>();
  let isFirst = true;

  async function mayBegin(): Promise<boolean> {
    const waited = performance.now() - started;
    if (waited < GRACE_MS + SECOND) return false;
    return waited > BACKLOG_MS || (await bus.backlog().catch(() => 0)) === 0;
  }

  const loop = startLoop("Catching up", Math.min(TICK_MS, everyMs), log, async () => {
    if (isFirst && !(await mayBegin())) return;
    const hasToken = settings.GITEA_URL && settings.GITEA_TOKEN;
    const reader = hasToken ? createReader(giteaAccess(settings), deadline) : null;
    // A time beyond the next round was set by a clock that was ahead.
    const due = isFirst ? {} : { OR: [{ due_at: { lte: new Date() } }, { due_at: { gt: inMs(2 * everyMs) } }] };
    const downtime = isFirst ? await uptime.downtime() : null;
    const round = { ...parts, reader, isFirst, downtime, unreadable, stopping: stop.signal };
    const owners = groupBy(await db.watch.findMany({ where: due }), ({ name }) => ownerOf(name));
    await pMap(owners, ([owner, watches]) => takeRound(round, owner, watches), { concurrency: OWNERS_AT_ONCE });
    if (!isFirst || stop.signal.aborted) return;
    if (downtime) await reportDowntime(parts, downtime);
    await uptime.reported();
    await pruneWatches(db);
    isFirst = false;
  });

  return {
    async stop() {
      stop.abort();
      await Promise.all([loop.stop(), uptime.stop()]);
    },
  };
}

/** Of several receivers, the one that moves `due_at` on takes the round. Two at once would only make repeats. */
async function takeRound(parts: RoundParts & { stopping: AbortSignal }, owner: string, [due]: Watch[]): Promise<void> {
  const { db, settings, log, stopping } = parts;
  const everyMs = settings.CATCH_UP_SECONDS * SECOND;
  const taken = await db.watch.updateMany({
    where: { name: due?.name, due_at: due?.due_at },
    data: { due_at: inMs(everyMs) },
  });
  if (taken.count === 0) return;
  const where = { OR: [{ name: owner }, { name: { startsWith: `${owner}/` } }] };
  const watches = (await db.watch.findMany({ where })).filter(({ name }) => ownerOf(name) === owner);
  const all = { name: { in: watches.map(({ name }) => name) } };
  await db.watch.updateMany({ where: all, data: { due_at: inMs(everyMs) } });
  try {
    const again = await catchUpOwner(parts, owner, watches);
    if (again) await db.watch.updateMany({ where: all, data: { due_at: new Date() } });
  } catch (cause) {
    if (stopping.aborted) return;
    const error = messageOf(cause);
    if (watches.every((watch) => watch.error === null)) log.warn({ owner }, `Cannot catch up: ${error}`);
    await db.watch.updateMany({ where: { ...all, failing_since: null }, data: { failing_since: new Date() } });
    await db.watch.updateMany({ where: all, data: { error, due_at: inMs(Math.min(RETRY_MS, everyMs)) } });
  }
}

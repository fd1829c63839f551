/** GitHub never repeats a failed delivery by itself, but it keeps each for some days, and sends it again when asked. */
import { setTimeout as sleep } from "node:timers/promises";
import { expiring } from "../deadline.ts";
import { MINUTE, SECOND } from "../language/duration.ts";
import { messageOf } from "../language/errors.ts";
import type { Logger } from "../log.ts";
import { type Loop, startLoop } from "../loop.ts";
import type { Settings } from "../settings.ts";
import type { Database } from "../store/database.ts";
import type { GithubHook } from "../store/generated/client.ts";
import { configureDeliveries } from "../trackers/configure.ts";
import { APP_HOOK, type DeliveryAttempt, type DeliveryRecord } from "../trackers/github/deliveries.ts";
import { isTrackerPaused } from "../trackers/ledger/outages.ts";
import { latestRestore } from "../trackers/ledger/restores.ts";
import { TrackerError } from "../trackers/sink.ts";
import { inMs } from "../waits.ts";

const EVERY_MS = 5 * MINUTE;
/** An attempt can show in GitHub's list some minutes after its time. */
const OVERLAP_MS = 15 * MINUTE;
/** The pauses between the requests for one delivery. After the last pause comes the last request. */
const PAUSES_MS = [10, 60, 6 * 60, 24 * 60].map((minutes) => minutes * MINUTE);
/** At one a second, as GitHub wants its writes, they are done well before the hook's next turn. */
const ASKS_PER_TURN = 100;
/** What we answer to a delivery that would fare no better the next time. A 401 may: GitHub signs it anew. */
const REFUSED_FOR_GOOD = [400, 413, 422];

interface Parts {
  db: Database;
  github: DeliveryRecord;
  log: Logger;
  stopping: AbortSignal;
}

/** For a receiver, since only while one is up is it worth asking. Does nothing without GitHub's credentials. */
export function startRedeliveries(db: Database, settings: Settings, log: Logger): Pick<Loop, "stop"> {
  const stop = new AbortController();
  const deadline = (): AbortSignal =>
    expiring(settings.TRACKER_TIMEOUT_SECONDS * SECOND, new Error("no answer in time"), stop.signal);
  // A process that has just started may be the end of an outage, so it does not wait for the hook's turn.
  let restMs = 0;
  const loop = startLoop("Looking for deliveries that GitHub could not make", MINUTE, log, async () => {
    const github = configureDeliveries(settings, deadline);
    if (!github) return;
    await fetchMissedDeliveries({ db, github, log, stopping: stop.signal }, restMs);
    restMs = EVERY_MS;
  });
  return {
    stop() {
      stop.abort();
      return loop.stop();
    },
  };
}

/** Takes a turn at each hook that has had none for `restMs`. */
export async function fetchMissedDeliveries(parts: Parts, restMs: number): Promise<void> {
  const { db, github, log, stopping } = parts;
  if (isTrackerPaused(await db.trackerState.findUnique({ where: { tracker: "github" } }))) return;
  const api_url = github.apiUrl;
  const hooks = await db.githubHook.findMany({ where: { api_url } });
  const warn = (hook: string) => (error: unknown) => {
    if (!stopping.aborted) log.warn({ hook }, `Cannot fetch failed deliveries from GitHub: ${messageOf(error)}`);
  };
  if (!hooks.some(({ path }) => path === APP_HOOK) && (await github.hasAppHook().catch(warn(APP_HOOK)))) {
    await db.githubHook.createMany({ data: { path: APP_HOOK, api_url }, skipDuplicates: true });
  }
  for (const hook of hooks) {
    const { path, taken_at } = hook;
    if (stopping.aborted || (taken_at && taken_at > inMs(-restMs))) continue;
    const mine = await db.githubHook.updateMany({ where: { path, taken_at }, data: { taken_at: new Date() } });
    if (mine.count === 0) continue;
    try {
      await noteMissed(parts, hook);
      await askAgain(parts, path);
    } catch (error) {
      warn(path)(error);
      // The hooks share the limit, and a turn that lies ahead keeps every process from them.
      if (error instanceof TrackerError && error.retryAt) {
        await db.githubHook.updateMany({ where: { api_url }, data: { taken_at: error.retryAt } });
        return;
      }
    }
  }
}

/** Reads the attempts since the last turn. A delivery is missed when none of its attempts has arrived. */
async function noteMissed({ db, github }: Parts, { path: hook, read_until }: GithubHook): Promise<void> {
  const now = new Date();
  const oldest = inMs(-github.windowMs);
  const since = new Date(Math.max(read_until.getTime() - OVERLAP_MS, oldest.getTime()));
  const restore = await latestRestore(db);
  // What was accepted before a restore may have gone with the old database.
  const accepted = ({ status_code, delivered_at }: DeliveryAttempt): boolean =>
    status_code >= 200 && status_code < 300 && !(restore && delivered_at < restore.restored_at);

  const settled = new Set<string>();
  const failed = new Map<string, DeliveryAttempt>();
  for await (const attempt of github.attempts(hook, since)) {
    if (accepted(attempt) || REFUSED_FOR_GOOD.includes(attempt.status_code)) settled.add(attempt.guid);
    else if (attempt.event !== "ping") failed.set(attempt.guid, attempt);
  }
  await db.missedDelivery.createMany({
    skipDuplicates: true,
    data: [...failed.values()].map(({ guid, id, delivered_at }) => ({
      ...{ hook, guid, delivered_at },
      ...{ delivery_id: id, ask_at: now },
    })),
  });
  // We may also have stored a delivery whose answer came too late, or got it through another hook.
  await db.$executeRaw`
    UPDATE missed_deliveries SET ask_at = NULL
    WHERE hook = ${hook} AND ask_at IS NOT NULL AND (guid IN (SELECT unnest(${[...settled]}::text[]))
      OR EXISTS (SELECT FROM events WHERE events.delivery_id = guid)
      OR EXISTS (SELECT FROM event_repeats WHERE event_repeats.delivery_id = guid))`;
  await db.missedDelivery.deleteMany({ where: { hook, delivered_at: { lt: oldest } } });
  await db.githubHook.updateMany({ where: { path: hook }, data: { read_until: now } });
}

async function askAgain({ db, github, log, stopping }: Parts, hook: string): Promise<void> {
  const due = await db.missedDelivery.findMany({
    where: { hook, ask_at: { lte: new Date() } },
    orderBy: [{ asked: "asc" }, { delivered_at: "asc" }, { delivery_id: "asc" }],
    take: ASKS_PER_TURN,
  });
  for (const [index, { guid, delivery_id, asked }] of due.entries()) {
    if (index > 0) await sleep(SECOND, undefined, { signal: stopping });
    await github.redeliver(hook, delivery_id);
    const pause = PAUSES_MS[asked];
    await db.missedDelivery.updateMany({
      where: { hook, guid },
      data: { asked: asked + 1, ask_at: pause === undefined ? null : inMs(pause) },
    });
    const fields = { hook, delivery: guid };
    if (pause === undefined) log.warn(fields, "Asked GitHub for a failed delivery for the last time");
    else log.info(fields, "Asked GitHub for a failed delivery");
  }
}

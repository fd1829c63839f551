/** When receivers were running. What a forge sent at any other time has to be caught up. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../common/duration.ts";
import { startLoop } from "../common/loop.ts";
import type { Logger } from "../telemetry/log.ts";
import type { Database, Queries } from "./database.ts";
import { CHANNEL } from "./postgres/notifications.ts";

export interface Period {
  from_at: Date;
  until_at: Date;
}

export interface Uptime {
  /** Before this process. It includes the time of processes that ended before they could report theirs. */
  downtime(): Promise<Period | null>;
  /** For each tracker that reports the downtime. That counts as reported once all have called what this gives. */
  reporter(): () => Promise<void>;
  stop(): Promise<void>;
}

/** A receiver answers a notification with a heartbeat. Where notifications do not arrive, it beats this often. */
const HEARTBEAT_MS = SECOND;
/** Even an idle receiver beats more often than this, unless its process is frozen or its machine is asleep. */
const LONGEST_SILENCE_MS = 90 * SECOND;
const ANSWER = { polls: 20, everyMs: 25 };

export function trackUptime(db: Database, log: Logger): Uptime {
  const [id, started_at] = [randomUUID(), new Date()];
  const unreported = new Set<unknown>();
  let lastBeat = Date.now();
  async function beat(): Promise<void> {
    const seen_at = new Date();
    const isBack = seen_at.getTime() - lastBeat > LONGEST_SILENCE_MS;
    const update = isBack ? { seen_at, started_at: seen_at } : { seen_at };
    await db.receiver.upsert({ where: { id }, create: { id, started_at, seen_at }, update });
    lastBeat = seen_at.getTime();
  }
  const loop = startLoop("Recording that webhooks are taken", HEARTBEAT_MS, log, beat, db.changesTo("receivers"));
  return {
    async downtime() {
      const where = { reported: true, started_at: { lt: started_at } };
      const from_at = (await db.receiver.aggregate({ where, _max: { seen_at: true } }))._max.seen_at;
      const first = await db.receiver.findFirst({ orderBy: { started_at: "asc" } });
      const from = from_at ?? first?.seen_at;
      return from && from < started_at ? { from_at: from, until_at: started_at } : null;
    },
    reporter() {
      async function report(): Promise<void> {
        unreported.delete(report);
        if (unreported.size === 0) await db.receiver.updateMany({ where: { id }, data: { reported: true } });
      }
      unreported.add(report);
      return report;
    },
    stop: () => loop.stop().then(beat),
  };
}

/** In milliseconds since 1970, and zero for never. */
export interface Receiving {
  /** When a receiver last started, or the database was restored. Webhooks from before then may be missing. */
  since: number;
  /** When one was last known to run. */
  until: number;
}

/** Unless a receiver has just been seen, it asks them to show themselves, and gives them a moment to answer. */
export async function askReceivers(db: Queries): Promise<Receiving> {
  const now = Date.now();
  let receiving = await readReceiving(db);
  const isFresh = (): boolean => receiving.until >= now - HEARTBEAT_MS;
  if (!isFresh()) await db.$executeRaw`SELECT pg_notify(${CHANNEL}, 'receivers')`;
  for (let poll = 0; poll < ANSWER.polls && !isFresh() && receiving.until > now - LONGEST_SILENCE_MS; poll++) {
    await sleep(ANSWER.everyMs);
    receiving = await readReceiving(db);
  }
  return receiving;
}

async function readReceiving(db: Queries): Promise<Receiving> {
  const [{ since, until }] = await db.$queryRaw<[Record<keyof Receiving, Date | null>]>`
    SELECT greatest(max(started_at), (SELECT max(restored_at) FROM restores)) AS since, max(seen_at) AS until
    FROM receivers`;
  return { since: Number(since), until: Number(until) };
}

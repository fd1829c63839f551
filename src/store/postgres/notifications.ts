/** Wakes loops through Postgres's LISTEN and NOTIFY. A trigger sends its table's name when a change means work. */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import type { Notifications } from "../../common/loop.ts";

/** The migrations say which changes to each of these are announced. */
export type NotifyingTable =
  | "activity_runs"
  | "catalogue_revisions"
  | "definition_repos"
  | "event_outbox"
  | "held_events"
  | "events"
  | "receivers"
  | "rule_waits"
  | "run_setups"
  | "schedules"
  | "task_states"
  | "tracker_states"
  | "worker_checks"
  | "tracker_writes"
  | "watches";

export const CHANNEL = "activity_core";
/** A connection that has gone silent is noticed only when a query gets no reply. */
const PING_MS = 10_000;
const RECONNECT_MS = 1000;

/** Holds one of the pool's connections for as long as there is a subscriber. */
export function createListener(pool: pg.Pool): (...tables: NotifyingTable[]) => Notifications {
  const subscribers = new Map<() => void, string[]>();
  let session = new AbortController();
  let listening: pg.PoolClient | null = null;

  /** Wakes every loop: to find what was announced while nobody listened, or to begin polling. */
  function setListening(client: pg.PoolClient | null): void {
    listening = client;
    for (const wake of subscribers.keys()) wake();
  }

  async function listenUntilBroken(signal: AbortSignal): Promise<void> {
    const client = await pool.connect();
    // A pooler in transaction mode accepts LISTEN and delivers nothing, so a notification is tried first.
    const trial = `${CHANNEL}_${randomBytes(8).toString("hex")}`;
    client.on("error", () => {});
    client.on("notification", ({ channel, payload = "" }) => {
      if (channel === trial) void client.query(`LISTEN ${CHANNEL}`, (error) => error || setListening(client));
      for (const [wake, tables] of subscribers) if (tables.includes(payload)) wake();
    });
    async function keepAlive(): Promise<void> {
      await client.query(`LISTEN ${trial}`);
      await pool.query(`NOTIFY ${trial}`);
      while (await sleep(PING_MS, true, { signal })) await client.query("SELECT 1");
    }
    await Promise.race([keepAlive(), once(client, "error", { signal })]).catch(() => {});
    if (listening === client) setListening(null);
    client.release(true);
  }

  async function listen(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // The loops poll meanwhile, and log it if Postgres is away.
      await listenUntilBroken(signal).catch(() => {});
      await sleep(RECONNECT_MS, null, { signal }).catch(() => {});
    }
  }

  return (...tables) => ({
    arriving: () => listening !== null,
    subscribe(wake) {
      if (subscribers.size === 0) {
        session = new AbortController();
        void listen(session.signal);
      }
      subscribers.set(wake, tables);
      return () => {
        if (subscribers.delete(wake) && subscribers.size === 0) session.abort();
      };
    },
  });
}

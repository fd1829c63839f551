/** The figures of the whole service, for the metrics, the console and the health checks, which alone judge them. */

import { actionNames } from "../actions/registry.ts";
import { within } from "../common/deadline.ts";
import { MINUTE } from "../common/duration.ts";
import { overdueSchedules } from "../routing/schedules/alerts.ts";
import type { Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import { type FailingSource, failingSources } from "../store/source-readers.ts";
import { pausedTrackers } from "../trackers/ledger/outages.ts";
import { type LongHeld, longHeld } from "./held-events.ts";
import { type MissedPeriod, missedPeriods } from "./missed-periods.ts";
import { type HeldWaits, heldWaits, MAX_WAITS_COUNTED } from "./waits.ts";

/** The first few of some kind of trouble, and how many there are. */
export interface Sample<Item> {
  count: number;
  items: Item[];
}

export interface Named {
  id: string;
}

export interface BrokenDefinition extends Named {
  problem: string;
}

export interface OverdueSchedule extends Named {
  due_at: string;
}

/** Counts stop at 100,000, and those of waits at 10,000. */
export interface Overview {
  backlog: {
    /** Events in NATS that no router has finished with. Null when NATS does not answer. */
    bus: number | null;
    /** Events that wait for a router in Postgres. */
    outbox: number;
    /** Changes that wait in the outboxes of table sources, as last seen by their readers. */
    sources: number;
    /** Runs that wait for a worker. */
    due_runs: number;
    oldest_due_seconds: number;
  };
  /** Since a worker last reached Temporal. Null when none ever has. */
  worker_seen_seconds: number | null;
  /** `waiting` are those that wait for a tracker, a retry or their turn. */
  tasks: { held: number; waiting: number; waiting_for_approval: number; failed: number };
  pending_approvals: number;
  failed_runs: number;
  parked: number;
  open_waits: number;
  /** Open waits that are more than a minute past their time, by what they are held for. */
  held_waits: HeldWaits[];
  /** Events that have waited for over a minute for their forge to say what has changed. */
  held_events: LongHeld | null;
  paused_trackers: { tracker: string; since: string | null; reason: string | null }[];
  /** Their file was refused at the last sync, so an older version is in force. */
  broken_definitions: Sample<BrokenDefinition>;
  /** Repositories of definitions that cannot be fetched, or that have a file with an error. */
  broken_repositories: Sample<Named>;
  /** Their last three runs failed. */
  failing_definitions: Sample<Named>;
  overdue_schedules: Sample<OverdueSchedule>;
  /** Table sources and polls that cannot be read, or that nothing reads. */
  failing_sources: Sample<FailingSource>;
  /** When events from Gitea or Forgejo may have been missed, and were not caught up. */
  missed_periods: Sample<MissedPeriod>;
}

const MAX_COUNT = 100_000;
const SAMPLE = 20;
const BUS_MS = 1500;

/** Where `glance` stops counting what can pile up over the years, which is all but the backlog. */
export const GLANCE_COUNT = 200;

type Backlogged = { backlog(): Promise<number> };

/** For a page, whose time must not grow with the history. */
export function glance(store: { db: Queries }, bus?: Backlogged): Promise<Overview> {
  return overview(store, bus, GLANCE_COUNT);
}

export async function overview({ db }: { db: Queries }, bus?: Backlogged, mostPiledUp = MAX_COUNT): Promise<Overview> {
  const [inBus, counts, troubles] = await Promise.all([
    bus ? within(BUS_MS, bus.backlog()).catch(() => null) : null,
    readCounts(db, mostPiledUp),
    readTroubles(db),
  ]);
  return { ...counts, backlog: { bus: inBus, ...counts.backlog }, ...troubles };
}

type Troubles = Pick<
  Overview,
  | "held_waits"
  | "held_events"
  | "paused_trackers"
  | "broken_definitions"
  | "broken_repositories"
  | "failing_definitions"
  | "overdue_schedules"
  | "failing_sources"
  | "missed_periods"
>;
type Counts = Omit<Overview, keyof Troubles | "backlog"> & { backlog: Omit<Overview["backlog"], "bus"> };

function countOf(rows: Prisma.Sql, most = MAX_COUNT): Prisma.Sql {
  return Prisma.sql`(SELECT count(*) FROM (SELECT FROM ${rows} LIMIT ${most}) AS counted)`;
}

/** `ANY` and the order keep Postgres on the index of status and `seq`, even for a status that is common. */
function having(status: string, more = Prisma.empty): Prisma.Sql {
  return Prisma.sql`WHERE status = ANY(${[status]}::text[]) ${more} ORDER BY status, seq`;
}

function countTasks(status: string, most?: number, more = Prisma.empty): Prisma.Sql {
  const opening = actionNames((action) => action.opensIssue);
  return countOf(Prisma.sql`task_spawn_log ${having(status, Prisma.sql`AND action = ANY(${opening}) ${more}`)}`, most);
}

async function readCounts(db: Queries, mostPiledUp: number): Promise<Counts> {
  const now = new Date();
  const secondsSince = (time: Prisma.Sql): Prisma.Sql =>
    Prisma.sql`round(extract(epoch FROM ${now}::timestamptz - ${time}))`;
  const [{ counts }] = await db.$queryRaw<[{ counts: Counts }]>`
    SELECT json_build_object(
      'backlog', json_build_object(
        'outbox', ${countOf(Prisma.sql`event_outbox ORDER BY seq`)},
        'sources', (SELECT coalesce(sum(backlog), 0) FROM source_readers),
        'due_runs', count(*),
        'oldest_due_seconds', coalesce(${secondsSince(Prisma.sql`min(dispatch_at)`)}, 0)),
      'worker_seen_seconds', (SELECT greatest(${secondsSince(Prisma.sql`seen_at`)}, 0) FROM schedule_uptime),
      'tasks', json_build_object(
        'held', ${countOf(Prisma.sql`task_spawn_log ${having("held")}`, mostPiledUp)},
        'waiting', ${countTasks("pending", mostPiledUp, Prisma.sql`AND wait_kind IS NOT NULL`)},
        'waiting_for_approval', ${countTasks("waiting_for_approval", mostPiledUp)},
        'failed', ${countTasks("failed", mostPiledUp)}),
      'pending_approvals', ${countOf(Prisma.sql`approvals ${having("pending")}`, mostPiledUp)},
      'failed_runs', ${countOf(Prisma.sql`activity_runs ${having("failed")}`, mostPiledUp)},
      'open_waits', (SELECT count(*) FROM (
        SELECT FROM rule_waits WHERE status = 'waiting' ORDER BY until LIMIT ${Math.min(MAX_WAITS_COUNTED, mostPiledUp)}) AS counted),
      'parked', ${countOf(Prisma.sql`parked_messages ORDER BY seq`, mostPiledUp)}) AS counts
    FROM (SELECT dispatch_at FROM activity_runs WHERE dispatch_at <= ${now} LIMIT ${MAX_COUNT}) AS due`;
  return counts;
}

/** Held waits and events aside, there are no more of these than definitions. */
async function readTroubles(db: Queries): Promise<Troubles> {
  const broken = await db.$queryRaw<BrokenDefinition[]>`
    SELECT id, problem FROM activity_definitions WHERE problem IS NOT NULL AND status <> 'inactive' ORDER BY id`;
  const repositories = await db.$queryRaw<Named[]>`
    SELECT name AS id FROM definition_repos WHERE error IS NOT NULL OR problems->0->>'severity' = 'error' ORDER BY name`;
  const failing = await db.$queryRaw<Named[]>`
    SELECT id FROM activity_definitions
    WHERE status = 'active' AND lineage IN (SELECT lineage FROM alerts WHERE kind = 'failing') ORDER BY id`;
  const overdue = await overdueSchedules(db, Date.now());
  return {
    held_waits: await heldWaits(db, MINUTE),
    held_events: await longHeld(db),
    paused_trackers: (await pausedTrackers(db)).map(({ tracker, paused_since, reason }) => ({
      tracker,
      since: paused_since?.toISOString() ?? null,
      reason,
    })),
    broken_definitions: sampleOf(broken),
    broken_repositories: sampleOf(repositories),
    failing_definitions: sampleOf(failing),
    overdue_schedules: sampleOf(overdue.map(({ id, due_at }) => ({ id, due_at: due_at.toISOString() }))),
    failing_sources: sampleOf(await failingSources(db)),
    missed_periods: sampleOf(await missedPeriods(db)),
  };
}

function sampleOf<Item>(all: Item[]): Sample<Item> {
  return { count: all.length, items: all.slice(0, SAMPLE) };
}

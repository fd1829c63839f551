/** Whose missed events are caught up, and what could not be. */

import { inMs } from "../common/backoff.ts";
import { DAY, MINUTE } from "../common/duration.ts";
import { digest } from "../common/json.ts";
import { cleanText } from "../language/events/values.ts";
import type { Logger } from "../telemetry/log.ts";
import type { Queries } from "./database.ts";
import type { CatchUpGap } from "./generated/client.ts";

export function ownerOf(name: string): string {
  return name.toLowerCase().split("/")[0] ?? "";
}

interface Contact {
  tracker: string;
  name: string;
  at: Date;
}

/** The first call for a name is its first contact. A repository that its owner's watch covers needs none of its own. */
export async function addWatches(queries: Queries, contacts: Contact[]): Promise<void> {
  await queries.$executeRaw`
    INSERT INTO watches (tracker, name, since, contacted_at)
    SELECT tracker, lower(name), min(at), max(at)
    FROM json_to_recordset(${JSON.stringify(contacts)}::json) AS contact(tracker text, name text, at timestamptz)
    WHERE NOT EXISTS (
      SELECT FROM watches
      WHERE watches.tracker = contact.tracker AND watches.name = lower(split_part(contact.name, '/', 1))
        AND contact.name LIKE '%/%')
    GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (tracker, name) DO UPDATE SET contacted_at = excluded.contacted_at`;
}

/** For an owner, also those of its repositories. Gives how many there were. */
export async function removeWatches(queries: Queries, tracker: string, given: string): Promise<number> {
  const name = given.toLowerCase();
  await queries.watchedRepository.deleteMany({ where: { tracker, owner: name } });
  return queries.$executeRaw`
    DELETE FROM watches WHERE tracker = ${tracker} AND ${name} IN (name, split_part(name, '/', 1))`;
}

/** Stores each name at most once a minute, and keeps what Postgres did not take for the next flush. */
export function createContactLog(queries: Queries) {
  const pending = new Map<string, Contact>();
  let stored = new Set<string>();
  let forgetAt = 0;
  return {
    /** Notes that a signed webhook has come for this owner or repository. */
    add(tracker: string, name: string): void {
      const key = `${tracker}:${name}`;
      if (!stored.has(key) && !pending.has(key)) pending.set(key, { tracker, name, at: new Date() });
    },
    async flush(): Promise<void> {
      if (performance.now() > forgetAt) [stored, forgetAt] = [new Set(), performance.now() + MINUTE];
      const contacts = new Map(pending);
      if (contacts.size > 0) await addWatches(queries, [...contacts.values()]);
      for (const key of contacts.keys()) {
        pending.delete(key);
        stored.add(key);
      }
    },
  };
}

export type Gap = Omit<CatchUpGap, "id" | "tracker" | "found_at">;

/** A gap that is found twice is stored once. */
export async function addGaps(queries: Queries, tracker: string, gaps: Gap[], log: Logger): Promise<void> {
  const data = gaps.map((gap) => ({
    ...gap,
    tracker,
    what: cleanText(gap.what),
    id: digest([tracker, gap.name, gap.from_at, gap.what]),
  }));
  if (data.length === 0) return;
  const added = await queries.catchUpGap.createManyAndReturn({ data, skipDuplicates: true });
  for (const { name, from_at, until_at, what } of added)
    log.warn({ tracker, from_at, until_at }, `Not caught up in ${name}. ${what}`);
}

const SHOWN_MS = 7 * DAY;

/** Newest first. */
export function recentGaps(queries: Queries): Promise<CatchUpGap[]> {
  return queries.catchUpGap.findMany({ where: { found_at: { gt: inMs(-SHOWN_MS) } }, orderBy: { until_at: "desc" } });
}

/** Drops old gaps and receivers, and the watches of what cannot be read and has not been heard from for a month. */
export async function pruneWatches(queries: Queries): Promise<void> {
  const old = { lt: inMs(-30 * DAY) };
  await queries.watch.deleteMany({ where: { reachable: false, contacted_at: old } });
  await queries.$executeRaw`
    DELETE FROM watches WHERE contacted_at < ${old.lt} AND tracker IN (SELECT name FROM named_trackers WHERE NOT received)`;
  await queries.catchUpGap.deleteMany({ where: { found_at: old } });
  await queries.receiver.deleteMany({ where: { seen_at: old } });
}

/** Whose missed events are caught up, and what could not be. */
import { DAY, MINUTE } from "../language/duration.ts";
import { cleanText } from "../language/events/values.ts";
import { digest } from "../language/json.ts";
import type { Logger } from "../log.ts";
import { inMs } from "../waits.ts";
import type { Queries } from "./database.ts";
import type { CatchUpGap } from "./generated/client.ts";

export function ownerOf(name: string): string {
  return name.toLowerCase().split("/")[0] ?? "";
}

/** The first call for a name is its first contact. A repository that its owner's watch covers needs none of its own. */
export async function addWatches(queries: Queries, contacts: { name: string; at: Date }[]): Promise<void> {
  await queries.$executeRaw`
    INSERT INTO watches (name, since, contacted_at)
    SELECT lower(name), min(at), max(at)
    FROM json_to_recordset(${JSON.stringify(contacts)}::json) AS contact(name text, at timestamptz)
    WHERE NOT EXISTS (
      SELECT FROM watches WHERE watches.name = lower(split_part(contact.name, '/', 1)) AND contact.name LIKE '%/%')
    GROUP BY 1 ORDER BY 1
    ON CONFLICT (name) DO UPDATE SET contacted_at = excluded.contacted_at`;
}

/** For an owner, also those of its repositories. Gives how many there were. */
export async function removeWatches(queries: Queries, given: string): Promise<number> {
  const name = given.toLowerCase();
  await queries.watchedRepository.deleteMany({ where: { owner: name } });
  return queries.$executeRaw`DELETE FROM watches WHERE ${name} IN (name, split_part(name, '/', 1))`;
}

export interface ContactLog {
  /** Notes that a signed webhook has come for this owner or repository. */
  add(name: string): void;
  flush(): Promise<void>;
}

/** Stores each name at most once a minute, and keeps what Postgres did not take for the next flush. */
export function createContactLog(queries: Queries): ContactLog {
  const pending = new Map<string, Date>();
  let stored = new Set<string>();
  let forgetAt = 0;
  return {
    add(name) {
      if (!stored.has(name) && !pending.has(name)) pending.set(name, new Date());
    },
    async flush() {
      if (performance.now() > forgetAt) [stored, forgetAt] = [new Set(), performance.now() + MINUTE];
      const contacts = [...pending].map(([name, at]) => ({ name, at }));
      if (contacts.length > 0) await addWatches(queries, contacts);
      for (const { name } of contacts) {
        pending.delete(name);
        stored.add(name);
      }
    },
  };
}

export type Gap = Omit<CatchUpGap, "id" | "found_at">;

/** A gap that is found twice is stored once. */
export async function addGaps(queries: Queries, gaps: Gap[], log: Logger): Promise<void> {
  const data = gaps.map((gap) => ({
    ...gap,
    what: cleanText(gap.what),
    id: digest([gap.name, gap.from_at, gap.what]),
  }));
  if (data.length === 0) return;
  const added = await queries.catchUpGap.createManyAndReturn({ data, skipDuplicates: true });
  for (const { name, from_at, until_at, what } of added)
    log.warn({ from_at, until_at }, `Not caught up in ${name}. ${what}`);
}

const SHOWN_MS = 7 * DAY;

/** Newest first. */
export function recentGaps(queries: Queries): Promise<CatchUpGap[]> {
  return queries.catchUpGap.findMany({ where: { found_at: { gt: inMs(-SHOWN_MS) } }, orderBy: { until_at: "desc" } });
}

/** Drops old gaps and receivers, and the watches of what has been neither found nor heard from for a month. */
export async function pruneWatches(queries: Queries): Promise<void> {
  const old = { lt: inMs(-30 * DAY) };
  await queries.watch.deleteMany({ where: { reachable: false, contacted_at: old } });
  await queries.catchUpGap.deleteMany({ where: { found_at: old } });
  await queries.receiver.deleteMany({ where: { seen_at: old } });
}

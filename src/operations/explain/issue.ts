/** What is stored about one issue or pull request: its events, the runs that wrote to it, and refused deliveries. */

import { forgeOf } from "../../language/events/forge.ts";
import { forgeRoutes, sourceOfRoute } from "../../language/events/sources.ts";
import type { Queries } from "../../store/database.ts";
import { findEvents } from "../../store/event-search.ts";
import { envelopeOf } from "../../store/events.ts";
import type { Event, RefusedDelivery } from "../../store/generated/client.ts";
import type { KnownTrackers } from "../../trackers/kind.ts";
import type { IssueAddress } from "./address.ts";

/** Some of them may be of another tracker, or of a pull request with the issue's number. */
const EVENTS_SEARCHED = 200;

export interface IssueRecords {
  /** Newest first. */
  events: Event[];
  /** True when older ones were not looked at. */
  hasMore: boolean;
  /** One for each way in which steps name it. */
  written: { tracker: string; repo: string; page: string | null }[];
  /** Oldest first. */
  refused: RefusedDelivery[];
}

export async function recordsOfIssue(db: Queries, { repos, number, matches }: IssueAddress): Promise<IssueRecords> {
  const events: Event[] = [];
  let hasMore = false;
  for (const repo of repos) {
    const rows = await findEvents(db, { repo, number }, EVENTS_SEARCHED);
    hasMore ||= rows.length === EVENTS_SEARCHED;
    for (const row of rows) {
      const event = envelopeOf(row);
      const isPull = row.type.includes(".pull_request.");
      if (matches({ tracker: forgeOf(event), repo, page: event.attributes.html_url, isPull })) events.push(row);
    }
  }
  const written = await db.$queryRaw<IssueRecords["written"]>`
    SELECT DISTINCT tracker, lower(repo) AS repo, issue_url AS page FROM task_spawn_log
    WHERE lower(repo) = ANY(${repos}::text[]) AND issue_number = ${number}::bigint`;
  const refused = await db.$queryRaw<(RefusedDelivery & { repo: string })[]>`
    SELECT * FROM refused_deliveries WHERE lower(repo) = ANY(${repos}::text[]) AND number = ${number}::bigint ORDER BY seq`;
  return {
    events: events.sort((a, b) => Number(b.seq - a.seq)),
    hasMore,
    written: written.filter(matches),
    refused: refused.filter((row) => matches({ ...row, tracker: sourceOfRoute(row.source) })),
  };
}

/** A delivery without a signature is refused before its body is read, so it may have been about any issue. */
export async function noteOnUnread(db: Queries, trackers: KnownTrackers): Promise<string[]> {
  const where = { source: { in: forgeRoutes(trackers) }, status: { in: [401, 413] }, repo: null };
  const { _count: count, _max } = await db.refusedDelivery.aggregate({
    where,
    _count: true,
    _max: { received_at: true },
  });
  if (count === 0) return [];
  const latest = `${_max.received_at?.toISOString().slice(0, 19)}Z`;
  return [
    `Refused deliveries that may have been about it, since they could not be read: ${count}, the latest at ${latest}. ` +
      "`activity-core deliveries` lists them.",
  ];
}

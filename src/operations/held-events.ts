/** The events that wait until their forge has said what a delivery stands for, as people are shown them. */
import { inMs } from "../common/backoff.ts";
import { MINUTE } from "../common/duration.ts";
import type { Queries } from "../store/database.ts";
import type { HeldEvent } from "../store/generated/client.ts";
import { placeName } from "../trackers/registry.ts";
import type { IssueAddress } from "./explain/address.ts";

export interface HeldItem {
  type: string;
  /** Its repository and issue. */
  place: string;
  held_at: string;
  reason: string;
}

export interface LongHeld {
  count: number;
  oldest: HeldItem;
}

const MAX_SHOWN = 20;

type Row = Pick<HeldEvent, "tracker" | "repo" | "number" | "held_at" | "due_at" | "error"> & { type: string };

function itemOf({ type, tracker, repo, number, held_at, due_at, error }: Row): HeldItem {
  const unanswered = error
    ? `The forge could not be asked what has changed, and is asked again: ${error}`
    : "A receiver has still to ask the forge what has changed.";
  const reason = due_at ? unanswered : "It waits for a router, or behind an earlier event about the same issue.";
  return { type, place: `${placeName(tracker, repo)}#${number}`, held_at: held_at.toISOString(), reason };
}

/** Those with this id or from the delivery of this id, or about this issue. */
export async function heldNamed(db: Queries, id: string, issue: IssueAddress | null): Promise<HeldItem[]> {
  const rows = await db.$queryRaw<(Row & { page: string | null })[]>`
    SELECT tracker, repo, number, held_at, due_at, error, envelope->>'type' AS type,
           envelope->'attributes'->>'html_url' AS page
    FROM held_events
    WHERE ${id} IN (envelope->>'id', envelope->>'delivery_id')
       OR repo = ANY(${issue?.repos ?? []}::text[]) AND number = ${issue?.number ?? null}::bigint
    ORDER BY seq LIMIT ${MAX_SHOWN}`;
  return rows.filter((row) => issue?.matches(row) ?? true).map(itemOf);
}

/** Those that have waited for over a minute, or null. */
export async function longHeld(db: Queries): Promise<LongHeld | null> {
  const [row] = await db.$queryRaw<(Row & { count: number })[]>`
    SELECT tracker, repo, number, held_at, due_at, error, envelope->>'type' AS type,
      (SELECT count(*)::integer FROM held_events WHERE held_at < ${inMs(-MINUTE)}) AS count
    FROM held_events WHERE held_at < ${inMs(-MINUTE)} ORDER BY seq LIMIT 1`;
  return row ? { count: row.count, oldest: itemOf(row) } : null;
}

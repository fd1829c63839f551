/**
 * A provisional event waits in `held_events` until a receiver has asked the forge what it stands for. Later events
 * about the same issue wait behind it, so that a rule sees them in their order. All other events pass.
 */
import { inMs } from "../common/backoff.ts";
import { MINUTE } from "../common/duration.ts";
import type { EventEnvelope } from "../language/event.ts";
import { forgeEvent } from "../language/events/forge.ts";
import { asJson, type Queries } from "../store/database.ts";
import type { ArrivingEvent } from "../store/events.ts";
import { type HeldEvent, Prisma } from "../store/generated/client.ts";

/** After this, or once the forge has failed to answer, the events behind a provisional one go ahead of it. */
const LONGEST_WAIT_MS = MINUTE;
const BATCH = 250;

interface Issue {
  tracker: string;
  repo: string;
  number: number;
}

/** Only on a forge that has provisional events. */
function issueOf(envelope: EventEnvelope): Issue | undefined {
  const { repo_full_name: repo, issue_number, pull_number } = envelope.attributes;
  const number = issue_number ?? pull_number;
  if (typeof repo !== "string" || typeof number !== "number" || !Number.isSafeInteger(number)) return undefined;
  const from = forgeEvent(envelope);
  return from?.forge.answersProvisional ? { tracker: from.tracker, repo: repo.toLowerCase(), number } : undefined;
}

/** Holds the events that have to wait, and gives the others. */
export async function holdEvents(tx: Queries, events: ArrivingEvent[]): Promise<ArrivingEvent[]> {
  const issues = events.map(({ envelope }) => issueOf(envelope));
  const named = issues.filter((issue) => issue !== undefined);
  if (named.length === 0) return events;
  const keyOf = ({ tracker, repo, number }: Issue): string => `${tracker} ${repo} ${number}`;
  const found = await tx.$queryRaw<Issue[]>`
    SELECT * FROM json_to_recordset(${JSON.stringify(named)}::json) AS issue(tracker text, repo text, number bigint)
    WHERE EXISTS (SELECT FROM held_events WHERE (tracker, repo, number) = (issue.tracker, issue.repo, issue.number))`;
  const waiting = new Set(found.map(keyOf));

  const passing: ArrivingEvent[] = [];
  const data: Prisma.HeldEventCreateManyInput[] = [];
  const held_at = new Date();
  for (const [index, event] of events.entries()) {
    const { envelope, received_at = held_at } = event;
    const issue = issues[index];
    if (issue && envelope.provisional) waiting.add(keyOf(issue));
    if (!issue || !waiting.has(keyOf(issue))) passing.push(event);
    else {
      const state = envelope.provisional ? { due_at: held_at } : { answer: asJson([envelope]) };
      data.push({ ...issue, ...state, envelope: asJson(envelope), received_at, held_at });
    }
  }
  if (data.length > 0) await tx.heldEvent.createMany({ data });
  return passing;
}

/** The rows that have their answer, and no provisional event to wait for. */
function released(): Prisma.Sql {
  return Prisma.sql`
    SELECT seq FROM held_events held
    WHERE answer IS NOT NULL AND NOT EXISTS (
      SELECT FROM held_events
      WHERE (tracker, repo, number) = (held.tracker, held.repo, held.number) AND seq < held.seq
        AND answer IS NULL AND error IS NULL AND held_at > ${inMs(-LONGEST_WAIT_MS)})
    ORDER BY seq LIMIT ${BATCH}`;
}

export async function hasReleased(db: Queries): Promise<boolean> {
  return (await db.$queryRaw<unknown[]>(released())).length > 0;
}

export async function takeReleased(tx: Queries): Promise<ArrivingEvent[]> {
  const rows = await tx.$queryRaw<(Pick<HeldEvent, "received_at"> & { answer: EventEnvelope[] })[]>`
    WITH taken AS (DELETE FROM held_events WHERE seq = ANY(ARRAY(${released()})) RETURNING *)
    SELECT answer, received_at FROM taken ORDER BY seq`;
  return rows.flatMap(({ answer, received_at }) => answer.map((envelope) => ({ envelope, received_at, chain: [] })));
}

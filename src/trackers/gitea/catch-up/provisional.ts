/**
 * Gitea's webhook for labels, assignees, a milestone or reviewers does not say what has changed, and its lists can be
 * wrong: after a PUT it has no labels at all. So its event is provisional, and the timeline gives the ones to route.
 * They have the ids that a round of catch-up gives them too.
 */
import { backoffMs, inMs } from "../../../common/backoff.ts";
import { HOUR, MINUTE, SECOND } from "../../../common/duration.ts";
import { messageOf } from "../../../common/errors.ts";
import { type Loop, startLoop } from "../../../common/loop.ts";
import { pick } from "../../../common/pick.ts";
import type { EventEnvelope } from "../../../language/event.ts";
import { asJson } from "../../../store/database.ts";
import { createRefusalLog } from "../../../store/deliveries.ts";
import type { HeldEvent } from "../../../store/generated/client.ts";
import type { CatchUpParts } from "../../client.ts";
import { repoPath } from "../../http/url.ts";
import type { Tracker } from "../../kind.ts";
import { TrackerError } from "../../sink.ts";
import { subscriptionsOf } from "../subscriptions.ts";
import { skewOf } from "./coverage.ts";
import { envelopesOf } from "./envelopes.ts";
import { fromTimeline } from "./history.ts";
import { createReader, type Reader, type Rebuilt, repository } from "./reader.ts";
import { changedIssue } from "./timeline.ts";

const POLL_MS = 250;
const ISSUES_AT_ONCE = 8;
/** For so long no other receiver asks about the same events. */
const LEASE_MS = 30 * SECOND;
const LONGEST_PAUSE_MS = MINUTE;
/** A slow server writes an entry up to this long before the time that its webhook has. */
const SPREAD_MS = 10 * SECOND;
/** A request that changes nothing has the time of the change before it. What is older than this is left to catch-up. */
const OLDEST_MS = HOUR;

type Parts = Pick<CatchUpParts, "db" | "catalogues" | "log">;
type Held = Pick<HeldEvent, "seq" | "repo" | "number" | "received_at" | "held_at" | "error"> & {
  envelope: EventEnvelope;
};

/** An issue that is slow to read takes one place, and holds up no other. */
export function startAnswering(tracker: Tracker, parts: CatchUpParts): Pick<Loop, "stop"> {
  const { db, log } = parts;
  const working = new Set<Promise<void>>();

  async function turn(): Promise<Date | true | null> {
    if (working.size >= ISSUES_AT_ONCE) return null;
    const where = { tracker: tracker.name };
    const { due_at } = (await db.heldEvent.aggregate({ where, _min: { due_at: true } }))._min;
    if (!due_at || (due_at > new Date() && due_at < wrongClockFrom())) return due_at;
    const rows = await takeDue(parts, tracker.name);
    if (rows.length === 0) return due_at;
    const reader = tracker.values.url && tracker.values.token ? createReader(tracker, parts.deadline) : null;
    const work = answer(parts, reader, tracker.name, rows)
      .catch((error: unknown) => log.error({ err: error }, "An answer from Gitea could not be stored"))
      .finally(() => {
        working.delete(work);
        loop.nudge();
      });
    working.add(work);
    return true;
  }

  const loop = startLoop("Asking Gitea what has changed", POLL_MS, log, turn, db.changesTo("held_events"));
  return { stop: () => loop.stop().then(async () => void (await Promise.all(working))) };
}

/** A later time was set by a clock that was ahead. */
function wrongClockFrom(): Date {
  return inMs(2 * LONGEST_PAUSE_MS);
}

/** The provisional events of the issue that is due first, oldest first. */
export function takeDue({ db }: Pick<Parts, "db">, tracker: string): Promise<Held[]> {
  const [now, wrong] = [new Date(), wrongClockFrom()];
  return db.$queryRaw`
    WITH taken AS (
      UPDATE held_events SET due_at = ${inMs(LEASE_MS)}
      WHERE (due_at <= ${now} OR due_at >= ${wrong}) AND (tracker, repo, number) = (
        SELECT tracker, repo, number FROM held_events WHERE tracker = ${tracker} AND (due_at <= ${now} OR due_at >= ${wrong})
        ORDER BY due_at LIMIT 1)
      RETURNING *)
    SELECT * FROM taken ORDER BY seq`;
}

/** `rows` are about one issue. When the forge is away, they are asked about again later. */
export async function answer(parts: Parts, reader: Reader | null, tracker: string, rows: Held[]): Promise<void> {
  const { db, log } = parts;
  const [first] = rows;
  if (!first) return;
  let history: Rebuilt[] | null = null;
  let refused: string | null = null;
  try {
    if (reader) history = await readHistory(reader, first, rows);
  } catch (cause) {
    const error = messageOf(cause);
    if (first.error === null) log.warn({ repo: first.repo }, `Cannot read what changed in #${first.number}: ${error}`);
    if (!(cause instanceof TrackerError && cause.kind === "permanent")) {
      const due_at = inMs(backoffMs(first.held_at, LONGEST_PAUSE_MS));
      const where = { seq: { in: rows.map(({ seq }) => seq) }, due_at: { not: null } };
      return void (await db.heldEvent.updateMany({ where, data: { error, due_at } }));
    }
    refused = `The timeline of ${first.repo}#${first.number} cannot be read, so it is not known what has changed: ${error}`;
  }

  const skew = reader ? skewOf(reader.clock()) : 0;
  const { eventTypes } = await parts.catalogues.latest();
  const refusals = createRefusalLog(db);
  for (const row of rows) {
    const { provisional, ...given } = row.envelope;
    const rebuilt = history && changesBehind(row, history, skew);
    const found = rebuilt && (await envelopesOf({ rebuilt, unrebuilt: [] }, { tracker, eventTypes, skew }));
    // A delivery without labels may be for a PUT that has added some.
    const isGuess = given.type.endsWith(".unlabeled") && !given.attributes.label;
    const envelopes = found?.map((one) => asDelivered(one, given)) ?? (isGuess ? [] : [given]);
    const where = { seq: row.seq, due_at: { not: null } };
    await db.heldEvent.updateMany({ where, data: { answer: asJson(envelopes), due_at: null } });
    if (envelopes.length > 0 && !refused) continue;
    const reason = found
      ? `The timeline of ${row.repo}#${row.number} shows no change at the time of this delivery.`
      : `The delivery does not say how the labels of ${row.repo}#${row.number} changed, and no token can read its timeline.`;
    const about = { repo: row.repo, number: Number(row.number), page: given.attributes.html_url?.toString() };
    refusals.add({ source: tracker, status: 200, reason: refused ?? reason, delivery_id: given.delivery_id, ...about });
  }
  await refusals.flush();
}

/** Null when the token does not find the issue that the events are about. */
async function readHistory(reader: Reader, first: Held, rows: Held[]): Promise<Rebuilt[] | null> {
  const { repo, number } = first;
  const [issue, found] = await Promise.all([
    reader.find(changedIssue, `${repoPath(repo)}/issues/${number}`),
    reader.find(repository, repoPath(repo)),
  ]);
  const skew = skewOf(reader.clock());
  // The name may belong to a newer repository by now.
  if (!issue || !found || Date.parse(issue.created_at) > latestOf(first, skew) + SPREAD_MS) return null;
  const from = rows.reduce((least, row) => Math.min(least, earliestOf(row, skew)), Infinity);
  return fromTimeline(reader, issue, { repository: found, feed: [], from });
}

function earliestOf({ envelope, received_at }: Held, skew: number): number {
  return Math.max(Date.parse(envelope.timestamp) - SPREAD_MS, received_at.getTime() + skew - OLDEST_MS);
}

function latestOf({ envelope, received_at }: Held, skew: number): number {
  return Math.max(Date.parse(envelope.timestamp), received_at.getTime() + skew);
}

/** The changes that a delivery reports. Taking one of its neighbours' too does no harm, since each is routed once. */
function changesBehind(row: Held, history: Rebuilt[], skew: number): Rebuilt[] {
  const [from, until] = [earliestOf(row, skew), latestOf(row, skew)];
  const [wanted] = subscriptionsOf(row.envelope.type) ?? [];
  const changes = history.filter(({ payload, subscription }) => payload.change && (!wanted || subscription === wanted));
  const near = changes.filter(({ at }) => at >= from && at <= until);
  const time = Math.min(Date.parse(row.envelope.timestamp), near.at(-1)?.at ?? Infinity);
  return near.filter(({ at }) => at >= time - SECOND);
}

/** The webhook has these attributes as they were then, and the API as they are now. */
const AS_THEN = ["issue_body", "pull_body", "head_sha", "base_branch", "on_default_branch"];

function asDelivered({ caught_up, attributes, ...envelope }: EventEnvelope, given: EventEnvelope): EventEnvelope {
  const then = pick(given.attributes, ...AS_THEN.filter((name) => name in given.attributes));
  return { ...envelope, delivery_id: given.delivery_id, attributes: { ...attributes, ...then } };
}

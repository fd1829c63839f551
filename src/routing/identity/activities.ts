/**
 * A webhook and catch-up can both report one activity, in either order. The same activity can also be done again, such
 * as deleting a branch of one name. So each report is paired with at most one from the other side, and what has no
 * partner is a new event. A webhook that takes the wrong partner loses nothing: catch-up then finds no partner for it.
 */
import { MINUTE, SECOND } from "../../common/duration.ts";
import { groupBy } from "../../common/group-by.ts";
import type { EventEnvelope } from "../../language/event.ts";
import type { Queries } from "../../store/database.ts";
import type { EventActivity } from "../../store/generated/client.ts";

/** A webhook can seem to arrive this long before its activity, when the forge's clock or its queue is off. */
const EARLY_WEBHOOK_MS = 10 * MINUTE;
/** The forge's times for one activity differ by up to this. */
const SPREAD_MS = 10 * SECOND;

export async function readActivities(tx: Queries, envelopes: EventEnvelope[]) {
  const rows = groupBy(await relevantRows(tx, envelopes), (row) => row.activity);
  const changed = new Set<EventActivity>();

  function append(activity: string, row: Pick<EventActivity, "event_id" | "indirect" | "at">): number {
    const earlier = rows.get(activity) ?? [];
    const added = { ...row, activity, ordinal: (earlier.at(-1)?.ordinal ?? 0) + 1, paired: false };
    rows.set(activity, [...earlier, added]);
    changed.add(added);
    return added.ordinal;
  }

  return {
    /** The id of the stored event that the other side has reported, if there is one. */
    pair(envelope: EventEnvelope): string | undefined {
      const { activity } = envelope;
      const indirect = isIndirect(envelope);
      const from = earliestPartner(envelope);
      const partner =
        activity && rows.get(activity.key)?.find((row) => !row.paired && row.indirect !== indirect && row.at >= from);
      if (!partner) return undefined;
      partner.paired = true;
      changed.add(partner);
      return partner.event_id;
    },

    /** For a new event. Its cause is the same whichever side reports it, so that a restored database finds its issues. */
    add(envelope: EventEnvelope, receivedAt: Date): Pick<EventEnvelope, "cause"> {
      const { id: event_id, activity, timestamp } = envelope;
      const indirect = isIndirect(envelope);
      if (!activity) return {};
      // Some webhooks carry the time of the previous change.
      const at = new Date(Math.max(Date.parse(timestamp), indirect ? 0 : receivedAt.getTime()));
      return { cause: `${activity.key}-${append(activity.key, { event_id, indirect, at })}` };
    },

    async save() {
      if (changed.size === 0) return;
      await tx.$executeRaw`
        INSERT INTO event_activities
        SELECT * FROM json_populate_recordset(NULL::event_activities, ${JSON.stringify([...changed])}::json)
        ON CONFLICT (activity, ordinal) DO UPDATE SET paired = excluded.paired`;
    },
  };
}

/** The two sides are the webhook that announces an activity, and whatever else shows that it was done. */
function isIndirect({ id, activity, caught_up }: EventEnvelope): boolean {
  return caught_up === true || id === activity?.key;
}

function earliestPartner({ activity, timestamp, caught_up }: EventEnvelope): Date {
  if (!activity?.at) return new Date(0);
  const at = Date.parse(activity.at);
  // A caught-up push is timed by our clock as it is now, which may have jumped since its webhook came.
  return new Date(caught_up ? Math.min(at, Date.parse(timestamp)) - EARLY_WEBHOOK_MS : at - SPREAD_MS);
}

/** Of each activity, the latest time that it was done and those that could be partners, oldest first. */
async function relevantRows(tx: Queries, envelopes: EventEnvelope[]): Promise<EventActivity[]> {
  const wanted = envelopes.flatMap((envelope) => {
    const { activity } = envelope;
    const indirect = isIndirect(envelope);
    return activity ? { key: activity.key, indirect, earliest: earliestPartner(envelope) } : [];
  });
  if (wanted.length === 0) return [];
  return tx.$queryRaw<EventActivity[]>`
    SELECT DISTINCT found.*
    FROM json_to_recordset(${JSON.stringify(wanted)}::json) AS wanted(key text, indirect boolean, earliest timestamptz),
    LATERAL (
      (SELECT * FROM event_activities WHERE activity = key ORDER BY ordinal DESC LIMIT 1)
      UNION ALL
      SELECT * FROM event_activities
      WHERE activity = key AND NOT paired AND indirect = (NOT wanted.indirect) AND at >= earliest) found
    ORDER BY ordinal`;
}

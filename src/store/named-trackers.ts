/** The trackers that the operator has named, for processes that lack their settings and against a change of kind. */
import type { Queries } from "./database.ts";

type Named = { name: string; kind: string };

/** The kind that the name has had, if that was another and an event or an issue is stored under it. */
export async function otherKindInUse(db: Queries, name: string, kind: string): Promise<string | undefined> {
  const [row] = await db.$queryRaw<Named[]>`
    SELECT kind FROM named_trackers
    WHERE name = ${name} AND kind <> ${kind}
      AND (EXISTS (SELECT FROM task_spawn_log WHERE tracker = ${name} AND issue_url IS NOT NULL)
        OR EXISTS (SELECT FROM events WHERE forge = ${name}))`;
  return row?.kind;
}

/** A receiver also says whose webhooks it takes, so that nothing waits for the catch-up of a name that is gone. */
export async function recordNamedTrackers(db: Queries, trackers: Named[], isReceiver: boolean): Promise<void> {
  for (const { name, kind } of trackers) {
    await db.$executeRaw`
      INSERT INTO named_trackers (name, kind) VALUES (${name}, ${kind})
      ON CONFLICT (name) DO UPDATE SET kind = excluded.kind`;
  }
  const names = trackers.map(({ name }) => name);
  if (isReceiver) await db.$executeRaw`UPDATE named_trackers SET received = name = ANY(${names}::text[])`;
}

export function receivedTrackers(db: Queries): Promise<Named[]> {
  return db.namedTracker.findMany({ where: { received: true } });
}

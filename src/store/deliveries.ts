/** Deliveries that gave no event. Anyone can send these, so they are counted in memory and stored within a bound. */
import type { ClaimedSubject } from "../language/event.ts";
import type { Database, Queries } from "./database.ts";
import type { Prisma, RefusedDelivery } from "./generated/client.ts";

type Refusal = Pick<RefusedDelivery, "source" | "status" | "reason"> & ClaimedSubject & { delivery_id?: string | null };
/** The refusals of one source and status that are not stored yet. `count` includes those past KEPT. */
type Group = Pick<Refusal, "source" | "status"> & { count: number; recent: Prisma.RefusedDeliveryCreateManyInput[] };

/** Kept for each status, so that a flood of bad signatures does not push out the signed deliveries. */
const KEPT = 200;

export function createRefusalLog(db: Database) {
  const groups = new Map<string, Group>();

  return {
    add({ source, status, reason, delivery_id = null, repo, number, page }: Refusal): void {
      const group = groups.get(`${status} ${source}`) ?? { source, status, count: 0, recent: [] };
      groups.set(`${status} ${source}`, group);
      group.count += 1;
      if (group.recent.length >= KEPT) return;
      group.recent.push({ source, status, reason, delivery_id, repo, number, page, received_at: new Date() });
    },

    async flush(): Promise<void> {
      for (const [key, group] of [...groups]) {
        const { source, status, count } = group;
        const recent = [...group.recent];
        // A 503 comes just when Postgres cannot write, so it is forgotten only once it is stored.
        await db.refusedDelivery.createMany({ data: recent });
        group.recent.splice(0, recent.length);
        group.count -= count;
        if (group.count === 0) groups.delete(key);
        await db.refusalCount.upsert({
          where: { source_status: { source, status } },
          create: { source, status, count },
          update: { count: { increment: count } },
        });
        await db.$executeRaw`
          DELETE FROM refused_deliveries WHERE seq IN
            (SELECT seq FROM refused_deliveries WHERE status = ${status} ORDER BY seq DESC OFFSET ${KEPT})`;
      }
    },
  };
}

/** Newest first. A delivery shows here within about a second. */
export function recentDeliveries(queries: Queries, source: string, since: Date): Promise<RefusedDelivery[]> {
  return queries.refusedDelivery.findMany({ where: { source, received_at: { gte: since } }, orderBy: { seq: "desc" } });
}

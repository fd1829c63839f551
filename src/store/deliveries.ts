/** Deliveries that gave no event. Anyone can send these, so they are counted in memory and stored within a bound. */
import type { Database, Queries } from "./database.ts";
import type { RefusedDelivery } from "./generated/client.ts";

export interface Refusal {
  source: string;
  status: number;
  reason: string;
  delivery_id?: string | null;
}

export interface RefusalLog {
  add(refusal: Refusal): void;
  flush(): Promise<void>;
}

/** Kept for each status, so that a flood of bad signatures does not push out the signed deliveries. */
const KEPT = 200;

export function createRefusalLog(db: Database): RefusalLog {
  const groups = new Map<
    string,
    { source: string; status: number; count: number; recent: Omit<RefusedDelivery, "seq">[] }
  >();

  return {
    add({ source, status, reason, delivery_id = null }) {
      const group = groups.get(`${status} ${source}`) ?? { source, status, count: 0, recent: [] };
      groups.set(`${status} ${source}`, group);
      group.count += 1;
      if (group.recent.length >= KEPT) return;
      group.recent.push({ source, status, reason, delivery_id, received_at: new Date() });
    },

    async flush() {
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

/** When no receiver was running, and what may have been missed then that catch-up does not rebuild. */
import { randomUUID } from "node:crypto";
import { SECOND } from "../../language/duration.ts";
import { groupBy } from "../../language/group-by.ts";
import { causesOf } from "../../language/planning/scope-types.ts";
import type { Logger } from "../../log.ts";
import { startLoop } from "../../loop.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import type { Database } from "../../store/database.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import { addGaps, type Gap, ownerOf } from "../../store/watches.ts";

export interface Period {
  from_at: Date;
  until_at: Date;
}

interface Uptime {
  /** Before this process. It includes the time of processes that ended before they could report theirs. */
  downtime(): Promise<Period | null>;
  reported(): Promise<void>;
  stop(): Promise<void>;
}

/** Shorter than the wait for the first round, by which any other receiver that runs has shown itself. */
const HEARTBEAT_MS = 4 * SECOND;

export function trackUptime(db: Database, log: Logger): Uptime {
  const [id, started_at] = [randomUUID(), new Date()];
  async function beat(): Promise<void> {
    const seen_at = new Date();
    await db.receiver.upsert({ where: { id }, create: { id, started_at, seen_at }, update: { seen_at } });
  }
  const loop = startLoop("Recording that webhooks are taken", HEARTBEAT_MS, log, beat);
  return {
    async downtime() {
      const where = { reported: true, started_at: { lt: started_at } };
      const from_at = (await db.receiver.aggregate({ where, _max: { seen_at: true } }))._max.seen_at;
      const first = await db.receiver.findFirst({ orderBy: { started_at: "asc" } });
      const from = from_at ?? first?.seen_at;
      return from && from < started_at ? { from_at: from, until_at: started_at } : null;
    },
    reported: async () => void (await db.receiver.updateMany({ where: { id }, data: { reported: true } })),
    stop: () => loop.stop().then(beat),
  };
}

/** The built-in types that are rebuilt in full. A type of the user's own is rebuilt only where it maps the same deliveries. */
const REBUILT = new Set(
  [
    "repo.created repo.deleted push branch.created branch.deleted tag.created release.published",
    "issue.opened issue.closed issue.reopened issue.labeled issue.commented",
    "pull_request.opened pull_request.closed pull_request.merged",
  ].flatMap((line) => line.split(" ").map((name) => `gitea.${name}`)),
);

/** The types from Gitea that an active definition runs on. */
function awaitedTypes({ definitions, eventTypes }: StoredCatalogue): string[] {
  const active = [...definitions.values()].filter(({ status }) => status === "active");
  const isGiteas = (type: string): boolean =>
    eventTypes.get(type)?.mappings.some(({ source }) => source === "gitea") ?? false;
  return [...new Set(active.flatMap((definition) => causesOf(definition)))].filter(isGiteas).sort();
}

export async function reportDowntime(
  { db, catalogues, log }: CatalogueStore & { log: Logger },
  period: Period,
): Promise<void> {
  const awaited = awaitedTypes(await catalogues.latest());
  if (awaited.length === 0) return;
  const others = awaited.filter((type) => !REBUILT.has(type)).join(", ");
  const watches = await db.watch.findMany({ where: { since: { lt: period.until_at } } });
  const gaps: Gap[] = [];
  for (const [name, ofOwner] of groupBy(watches, (watch) => ownerOf(watch.name))) {
    const hidden = ofOwner.filter(({ reachable }) => !reachable).map((watch) => watch.name);
    const causes = [
      hidden.length > 0 &&
        `Any event of ${hidden.slice(0, 3).join(", ")}${hidden.length > 3 ? " and others" : ""} may be missing, since GITEA_URL and GITEA_TOKEN are not set or do not find it.`,
      others && hidden.length < ofOwner.length && `Events of ${others} may be missing, since they cannot be rebuilt.`,
    ];
    for (const cause of causes) if (cause) gaps.push({ name, ...period, what: `No receiver was running. ${cause}` });
  }
  await addGaps(db, gaps, log);
}

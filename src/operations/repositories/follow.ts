/** For a router: syncs each repository when its time has come, and at once after a push to its branch. */

import { inMs } from "../../common/backoff.ts";
import { startLoop } from "../../common/loop.ts";
import type { Settings } from "../../config/settings.ts";
import { repositoryKey } from "../../language/repositories.ts";
import type { Queries } from "../../store/database.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import type { Logger } from "../../telemetry/log.ts";
import { FORGE_NAMES } from "../../trackers/registry.ts";
import type { Location } from "./fetch.ts";
import { FETCHES_AT_ONCE, syncRepository } from "./sync.ts";

const POLL_MS = 500;

type Push = { seq: bigint; repo: string | null; branch: string | null; on_default_branch: boolean | null };

export function followRepositories(store: CatalogueStore, settings: Settings, log: Logger): { stop(): Promise<void> } {
  const { db } = store;
  const underWay = new Map<string, Promise<void>>();
  const lastLogged = new Map<string, string>();
  let seen: bigint | null = null;

  async function sync(name: string, signal: AbortSignal): Promise<void> {
    const { changes, problems } = await syncRepository(store, settings, name, { signal });
    for (const { change, name: definition } of changes) log.info({ source: name, definition }, `Definition ${change}`);
    const [first] = problems.filter(({ severity }) => severity === "error");
    const text = first ? `${first.file}:${first.line}: ${first.message}` : "";
    if (text && text !== lastLogged.get(name))
      log.warn({ source: name }, `${text}. See \`activity-core repositories\`.`);
    lastLogged.set(name, text);
  }

  /** Gives the time at which the next repository is due. */
  async function syncDue(stopping: AbortSignal): Promise<Date | undefined> {
    const locations = await db.definitionRepo.findMany({ select: { name: true, url: true, branch: true } });
    if (locations.length === 0) {
      seen = null;
      return;
    }
    // Whatever was pushed while no router ran is unknown, so at the start every repository is due.
    const pushes = seen === null ? null : await pushesAfter(db, seen);
    const newest = pushes ? pushes[0] : await db.event.findFirst({ orderBy: { seq: "desc" }, select: { seq: true } });
    const due = locations.filter((one) => !pushes || pushes.some((push) => isTo(one, push))).map(({ name }) => name);
    if (due.length > 0)
      await db.$executeRaw`UPDATE definition_repos SET due_at = now() WHERE name = ANY(${due}::text[])`;
    seen = newest?.seq ?? seen ?? 0n;

    const taken = await db.$queryRaw<{ name: string }[]>`
      UPDATE definition_repos SET due_at = now() + make_interval(secs => ${settings.ACTIVITY_DEFINITION_POLL_SECONDS})
      WHERE name = ANY(ARRAY(
        SELECT name FROM definition_repos WHERE due_at <= now() AND name <> ALL(${[...underWay.keys()]}::text[])
        ORDER BY error IS NOT NULL, due_at LIMIT ${FETCHES_AT_ONCE - underWay.size} FOR UPDATE SKIP LOCKED))
      RETURNING name`;
    for (const { name } of taken) {
      const work = sync(name, stopping)
        .catch((err: unknown) => {
          if (!stopping.aborted)
            log.error({ err, source: name }, "Syncing a repository failed, and will be tried again");
        })
        .finally(() => underWay.delete(name));
      underWay.set(name, work);
    }
    // These times are by Postgres's clock.
    const [{ ms }] = await db.$queryRaw<[{ ms: number | null }]>`
      SELECT extract(epoch FROM min(due_at) - now())::float8 * 1000 AS ms FROM definition_repos`;
    return ms === null ? undefined : inMs(Math.floor(ms));
  }
  const loop = startLoop("Following repositories", POLL_MS, log, syncDue, db.changesTo("definition_repos", "events"));

  return {
    async stop() {
      await loop.stop();
      await Promise.all(underWay.values());
    },
  };
}

/** Newest first. Reading them back costs the routing of events nothing. */
function pushesAfter(queries: Queries, seq: bigint): Promise<Push[]> {
  return queries.$queryRaw<Push[]>`
    SELECT max(seq) AS seq, lower(attributes->>'repo_full_name') AS repo, attributes->>'branch' AS branch,
           bool_or(attributes->>'on_default_branch' = 'true') AS on_default_branch
    FROM events WHERE type = ANY(${FORGE_NAMES.map((name) => `${name}.push`)}::text[]) AND seq > ${seq}
    GROUP BY 2, 3 ORDER BY 1 DESC`;
}

/** A push says only when to fetch. What is synced is always what the repository itself gives. */
function isTo({ url, branch }: Pick<Location, "url" | "branch">, push: Push): boolean {
  return repositoryKey(url).endsWith(`/${push.repo}`) && (branch ? push.branch === branch : !!push.on_default_branch);
}

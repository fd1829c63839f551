/** For a router: syncs each repository when its time has come, and at once after a push to its branch. */
import { repositoryKey } from "../../language/repositories.ts";
import type { Logger } from "../../log.ts";
import { startLoop } from "../../loop.ts";
import type { Settings } from "../../settings.ts";
import type { Queries } from "../../store/database.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import type { Location } from "./fetch.ts";
import { FETCHES_AT_ONCE, syncRepository } from "./sync.ts";

const TURN_MS = 500;

interface Push {
  seq: bigint;
  repo: string | null;
  branch: string | null;
  on_default_branch: boolean | null;
}

export function followRepositories(store: CatalogueStore, settings: Settings, log: Logger): { stop(): Promise<void> } {
  const { db } = store;
  const stopping = new AbortController();
  const underWay = new Map<string, Promise<void>>();
  const lastLogged = new Map<string, string>();
  let seen: bigint | null = null;

  async function sync(name: string): Promise<void> {
    const { changes, problems } = await syncRepository(store, settings, name, { signal: stopping.signal });
    for (const { change, name: definition } of changes) log.info({ source: name, definition }, `Definition ${change}`);
    const [first] = problems.filter(({ severity }) => severity === "error");
    const text = first ? `${first.file}:${first.line}: ${first.message}` : "";
    if (text && text !== lastLogged.get(name))
      log.warn({ source: name }, `${text}. See \`activity-core repositories\`.`);
    lastLogged.set(name, text);
  }

  const loop = startLoop("Following repositories", TURN_MS, log, async () => {
    const locations = await db.definitionRepo.findMany({ select: { name: true, url: true, branch: true } });
    // Whatever was pushed while nobody was looking, everything is due when the looking begins.
    const pushes = seen === null || locations.length === 0 ? null : await pushesAfter(db, seen);
    const newest = pushes ? (pushes[0]?.seq ?? seen) : locations.length > 0 ? await newestEvent(db) : null;
    const due = locations.filter((location) => !pushes || pushes.some((push) => isTo(location, push)));
    if (due.length > 0) {
      await db.$executeRaw`UPDATE definition_repos SET due_at = now() WHERE name = ANY(${due.map(({ name }) => name)}::text[])`;
    }
    seen = newest;
    if (locations.length === 0) return;

    const taken = await db.$queryRaw<{ name: string }[]>`
      UPDATE definition_repos SET due_at = now() + make_interval(secs => ${settings.ACTIVITY_DEFINITION_POLL_SECONDS})
      WHERE name = ANY(ARRAY(
        SELECT name FROM definition_repos WHERE due_at <= now() AND name <> ALL(${[...underWay.keys()]}::text[])
        ORDER BY error IS NOT NULL, due_at LIMIT ${FETCHES_AT_ONCE - underWay.size} FOR UPDATE SKIP LOCKED))
      RETURNING name`;
    for (const { name } of taken) {
      const work = sync(name).catch((err: unknown) => {
        if (!stopping.signal.aborted)
          log.error({ err, source: name }, "Syncing a repository failed, and will be tried again");
      });
      underWay.set(
        name,
        work.finally(() => underWay.delete(name)),
      );
    }
  });

  return {
    async stop() {
      await loop.stop();
      stopping.abort();
      await Promise.all(underWay.values());
    },
  };
}

async function newestEvent(queries: Queries): Promise<bigint> {
  return (await queries.event.findFirst({ orderBy: { seq: "desc" }, select: { seq: true } }))?.seq ?? 0n;
}

/** Newest first. Reading them back costs the routing of events nothing. */
function pushesAfter(queries: Queries, seq: bigint): Promise<Push[]> {
  return queries.$queryRaw<Push[]>`
    SELECT max(seq) AS seq, lower(attributes->>'repo_full_name') AS repo, attributes->>'branch' AS branch,
           bool_or(attributes->>'on_default_branch' = 'true') AS on_default_branch
    FROM events WHERE type IN ('gitea.push', 'github.push') AND seq > ${seq}
    GROUP BY 2, 3 ORDER BY 1 DESC`;
}

/** A push says only when to look. What is synced is always what the repository itself gives. */
function isTo({ url, branch }: Pick<Location, "url" | "branch">, push: Push): boolean {
  return repositoryKey(url).endsWith(`/${push.repo}`) && (branch ? push.branch === branch : !!push.on_default_branch);
}

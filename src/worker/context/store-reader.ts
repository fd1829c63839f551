/** Reads what the planner asks for, also from the ledger. A live run and a dry run share it. */
import pLimit from "p-limit";
import { refuse, UserError } from "../../common/errors.ts";
import { groupBy } from "../../common/group-by.ts";
import type { Settings } from "../../config/settings.ts";
import type { LedgerTask } from "../../context/descriptor.ts";
import type { KeyInputs, PlanInputs } from "../../language/plan.ts";
import { type Catalogues, definitionNamed } from "../../store/catalogue.ts";
import type { Database } from "../../store/database.ts";
import { configureForges } from "../../trackers/configure.ts";
import type { Repository } from "../../trackers/forge.ts";
import { onRefusal } from "../../trackers/refusals.ts";
import { openKeysOf, tasksOfLineage } from "./ledger.ts";
import { type AroundRead, contextReader, type Forges, LIST_TIMEOUTS } from "./reader.ts";

/** For more repositories of one owner, reading its list takes fewer requests than asking for each. */
const ASKED_ONE_BY_ONE = 20;
const MAX_REPOSITORIES = 100_000;

/** Make one for each plan. */
export function storeReader(
  { db, catalogues }: { db: Database; catalogues: Catalogues },
  settings: Settings,
  forges: Forges = configureForges(settings),
  around: AroundRead = (_forge, _place, read) => read(),
): PlanInputs & { keys: KeyInputs } {
  const limit = pLimit(4);
  const signal = (timeouts: number): AbortSignal =>
    AbortSignal.timeout(Math.ceil(settings.TRACKER_TIMEOUT_SECONDS * 1000 * timeouts));

  /** A definition that has been renamed since the run began is still found. */
  async function lineageOf(id: string): Promise<string> {
    const catalogue = await catalogues.latest();
    const renamed = [...catalogue.definitions.values()].find(({ renamed_from }) => renamed_from.includes(id));
    return (renamed ?? definitionNamed(catalogue, id)).lineage;
  }

  /** Null where there is no forge, or it will not say. */
  async function repository(tracker: string | null, repo: string): Promise<Repository | null> {
    const forge = forges.get(tracker ?? "");
    if (!forge) return null;
    const read = (): Promise<Repository> => forge.getRepository(repo, { signal: signal(1) });
    return limit(() => around(forge, repo, read)).catch(onRefusal(() => null));
  }

  /** For tasks of one tracker and owner: whether each repository is private, by its name in lower case. */
  async function privacyOf(tasks: Pick<LedgerTask, "tracker" | "repo">[]): Promise<Map<string, boolean>> {
    const { tracker = "", repo = "" } = tasks[0] ?? {};
    const forge = forges.get(tracker);
    const names = [...new Set(tasks.map((task) => task.repo.toLowerCase()))];
    const listed =
      forge && names.length > ASKED_ONE_BY_ONE
        ? await around(forge, ownerOf(repo), () =>
            forge.listRepositories(ownerOf(repo), { max: MAX_REPOSITORIES, signal: signal(LIST_TIMEOUTS) }),
          ).catch(onRefusal(() => []))
        : [];
    const known = new Map(listed.map((one) => [one.full_name.toLowerCase(), one.private]));
    const ask = async (name: string): Promise<unknown> =>
      known.set(name, (await repository(tracker, name))?.private ?? true);
    await Promise.all(names.filter((name) => !known.has(name)).map(ask));
    return known;
  }

  async function readTasks(definition: string, states: string[], max: number): Promise<LedgerTask[]> {
    const rows = await tasksOfLineage(db, await lineageOf(definition), states, max + 1);
    if (rows.length > max) refuse(`${definition} has more than ${max} such tasks; ask for those with "state: open"`);
    const tasks = rows.map((row) => ({ ...row, private: true }));
    for (const some of groupBy(tasks, ({ tracker, repo }) => `${tracker} ${ownerOf(repo)}`).values()) {
      const privacy = await privacyOf(some);
      for (const task of some) task.private = privacy.get(task.repo.toLowerCase()) ?? true;
    }
    return tasks;
  }

  async function writesOf(definition: string, ids: string[]): Promise<string[]> {
    const select = { id: true, step: { select: { lineage: true } } };
    const writes = await db.trackerWrite.findMany({ where: { id: { in: ids } }, select });
    // A draft that has never been synced has written nothing.
    const own = await lineageOf(definition).catch((error: unknown) => {
      if (!(error instanceof UserError)) throw error;
    });
    return writes.flatMap(({ id, step }) => (step.lineage === own ? id : []));
  }

  return {
    ...contextReader(settings, forges, around, { readTasks, writesOf }),
    keys: {
      open: async (definition) => openKeysOf(db, await lineageOf(definition)),
      currentName: ({ tracker, repo }) =>
        repository(tracker, repo).then(
          (found) => found?.full_name ?? repo,
          () => null,
        ),
    },
  };
}

function ownerOf(repo: string): string {
  return repo.toLowerCase().split("/")[0] ?? "";
}

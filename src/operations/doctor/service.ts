/** `doctor`'s checks as a running service makes them, for the Overview and the API. */
import { within } from "../../common/deadline.ts";
import { SECOND } from "../../common/duration.ts";
import { type Check, failed, ok, unknown } from "../../common/finding.ts";
import type { Settings } from "../../config/settings.ts";
import { reasonOf } from "../../store/database.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import type { Overview } from "../overview.ts";
import { attempt } from "./attempt.ts";
import { recordedSourceTrouble } from "./event-sources.ts";
import { createFilesCheck, FILES_MS, lastSyncAt } from "./files.ts";
import { checksOf, type Health, healthOf } from "./health.ts";
import { keptByWorker, keptHere } from "./kept.ts";
import { checkLastSync } from "./last-sync.ts";
import { CURES, checkDisk, checkNats, checkPostgres } from "./servers.ts";
import { checkWork } from "./work.ts";

/** `state` is the figures that the caller reads anyway. */
export type ReadHealth = (state: Promise<Overview>) => Promise<Health>;

const POSTGRES_MS = 5 * SECOND;

export function createHealth(
  store: CatalogueStore,
  settings: Settings & { NATS_URL: string },
  whyNotReady: () => Promise<string[]>,
): ReadHealth {
  const checkFiles = createFilesCheck(store, settings);
  const files = keptHere("files", settings, () => attempt("They cannot be read.", checkFiles, FILES_MS));
  const servers = [
    keptHere("disk", settings, async () => checkDisk(settings)),
    keptHere("postgres", settings, () => attempt(CURES.postgres, () => checkPostgres(store.db))),
    keptHere("nats", settings, () => attempt(CURES.nats, () => checkNats(settings, settings.NATS_URL))),
    keptHere("service", settings, async () => {
      const problems = (await whyNotReady()).join(", and ");
      return [problems ? failed(`This process is not ready: ${problems}. See its log.`) : ok("This process is ready.")];
    }),
  ];

  async function recorded(reading: Promise<Overview>): Promise<Check[]> {
    const state = await reading;
    const [sync, work] = await Promise.all([checkLastSync(store, state), checkWork(store, state)]);
    return checksOf({ ...recordedSourceTrouble(state), sync, work }, settings.variables);
  }

  /** Without Postgres, it says which check is missing. */
  function through(check: string, reading: Promise<Check[]>): Promise<Check[]> {
    return within(POSTGRES_MS, reading).catch((error: unknown) => {
      const finding = unknown(`This could not be checked without Postgres (${reasonOf(error)}). Look again later.`);
      return checksOf({ [check]: [finding] }, settings.variables);
    });
  }

  return async (state) => {
    const lists = await Promise.all([
      through("files", lastSyncAt(store).then(files)),
      ...servers.map((read) => read()),
      through("trackers", keptByWorker(store.db)),
      through("work", recorded(state)),
    ]);
    return healthOf(lists.flat());
  };
}

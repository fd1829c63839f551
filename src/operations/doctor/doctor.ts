/** `doctor`: makes every check at once, from outside the service. It starts, installs and changes nothing. */

import { UserError } from "../../common/errors.ts";
import { type Finding, failed, ok, skipped } from "../../common/finding.ts";
import { lazily } from "../../common/memoize.ts";
import { loadSettings, type Settings } from "../../config/settings.ts";
import { readWorkspace } from "../../language/workspace.ts";
import { runningServers } from "../../local-servers/index.ts";
import { refuseShortToken } from "../../local-servers/secrets.ts";
import { createCatalogues } from "../../store/catalogue.ts";
import { createDatabase } from "../../store/database.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { configureSinks } from "../../trackers/configure.ts";
import { temporalOptions } from "../../worker/temporal.ts";
import { glance, type Overview } from "../overview.ts";
import { attempt } from "./attempt.ts";
import { checkEventSources } from "./event-sources.ts";
import { checkFiles, FILES_MS } from "./files.ts";
import { checksOf, type Findings, type Health, healthOf } from "./health.ts";
import { checkLastSync } from "./last-sync.ts";
import { checkOutside } from "./outside.ts";
import { CURES, checkDisk, checkNats, checkPostgres, checkService, checkTemporal } from "./servers.ts";
import { checkWork } from "./work.ts";

export async function diagnose(): Promise<Health> {
  let settings: Settings;
  try {
    settings = loadSettings();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const finding = failed(`${error.message}\nCorrect them in the environment or in .env.`);
    return healthOf(checksOf({ settings: [finding] }, {}));
  }
  const servers = runningServers(settings);
  const addresses = { DATABASE_URL: servers.postgres ?? "", NATS_URL: servers.nats ?? "" };
  return healthOf(checksOf(await examine(settings, servers), { ...settings.variables, ...addresses }));
}

async function examine(settings: Settings, servers: ReturnType<typeof runningServers>): Promise<Findings> {
  const configured = await attempt("Check the trackers' settings.", async () => {
    configureSinks(settings);
    refuseShortToken(settings);
    temporalOptions(settings, "");
    return [ok("They are valid.")];
  });

  const service = checkService(settings);
  const nats = checkServer(servers.nats, CURES.nats, (url) => checkNats(settings, url));
  const temporal = checkServer(servers.temporal, CURES.temporal, (address) => checkTemporal(settings, address));
  let store: CatalogueStore | null = null;
  const postgres = await checkServer(servers.postgres, CURES.postgres, async (url) => {
    const db = createDatabase(url);
    const findings = await checkPostgres(db);
    if (findings.every(({ status }) => status !== "failed"))
      store = { db, catalogues: createCatalogues(db, settings.knownTrackers) };
    return findings;
  });
  // Reading the files blocks the process, which would use up the time of checks that are still under way.
  const others = {
    disk: checkDisk(settings),
    postgres,
    nats: await nats,
    temporal: await temporal,
    service: await service,
  };
  const { files, ...rest } = await examineWith(settings, store);
  return { settings: configured, files, ...others, ...rest };
}

async function checkServer(
  address: string | null,
  cure: string,
  check: (address: string) => Promise<Finding[]>,
): Promise<Finding[]> {
  if (!address) return [skipped("It is not running. `activity-core start` runs one of its own.")];
  return attempt(cure, () => check(address));
}

/** The checks that say more when Postgres can be read. */
async function examineWith(settings: Settings, store: CatalogueStore | null): Promise<Findings & { files: Finding[] }> {
  const workspace = lazily(() => readWorkspace(settings));
  const files = await attempt(
    "They cannot be compared with Postgres.",
    async () => checkFiles(settings, workspace(), store),
    FILES_MS,
  );
  const state = lazily(async () => store && glance(store));
  const recorded = (check: (store: CatalogueStore, state: Overview) => Promise<Finding[]>): Promise<Finding[]> =>
    attempt("Postgres cannot be read.", async () => {
      const figures = await state();
      return store && figures ? check(store, figures) : [skipped("This needs Postgres.")];
    });
  const [outside, ofSources, sync, work] = await Promise.all([
    checkOutside(settings, store, () => workspace().catalogue),
    checkEventSources(settings, store),
    recorded(checkLastSync),
    recorded(checkWork),
  ]);
  return { files, ...outside, ...Object.fromEntries(ofSources), sync, work };
}

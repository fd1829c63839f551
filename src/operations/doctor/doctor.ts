/** `doctor`: checks everything that the service depends on. It starts, installs and changes nothing. */

import { UserError } from "../../common/errors.ts";
import { lazily } from "../../common/memoize.ts";
import { loadSettings, type Settings } from "../../config/settings.ts";
import { readWorkspace } from "../../language/workspace.ts";
import { runningServers } from "../../local-servers/index.ts";
import { refuseShortToken } from "../../local-servers/secrets.ts";
import { createCatalogues } from "../../store/catalogue.ts";
import { createDatabase } from "../../store/database.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { createRedactor } from "../../telemetry/redact.ts";
import { configureSinks, selectedTrackers } from "../../trackers/configure.ts";
import type { Tracker } from "../../trackers/kind.ts";
import { temporalOptions } from "../../worker/temporal.ts";
import { refuseChangedKinds, refuseTakenRoutes } from "../named-trackers.ts";
import { checkEventSources } from "./event-sources.ts";
import { attempt, type Finding, failed, ok, skipped } from "./finding.ts";
import { checkHttpSources } from "./http-sources.ts";
import { checkModel, diagnoseTracker, trackerTimeoutMs } from "./outside.ts";
import { checkDisk, checkNats, checkPostgres, checkService, checkTemporal } from "./servers.ts";
import { checkSubscriptions } from "./subscriptions.ts";
import { checkFiles, checkWork } from "./work.ts";

export interface Diagnosis {
  /** False when a check has failed. */
  ok: boolean;
  checks: ({ check: string } & Finding)[];
}

type Findings = Record<string, Finding[]>;

/** Thousands of definitions take a while to read. */
const FILES_MS = 120_000;

export async function diagnose(): Promise<Diagnosis> {
  let settings: Settings;
  try {
    settings = loadSettings();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return diagnosisOf({ settings: [failed(`${error.message}\nCorrect them in the environment or in .env.`)] }, {});
  }
  const servers = runningServers(settings);
  const addresses = { DATABASE_URL: servers.postgres ?? "", NATS_URL: servers.nats ?? "" };
  return diagnosisOf(await examine(settings, servers), { ...settings.variables, ...addresses });
}

function diagnosisOf(findings: Findings, variables: Settings["variables"]): Diagnosis {
  const redact = createRedactor(variables);
  const checks = Object.entries(findings).flatMap(([check, found]) =>
    found.map(({ status, message }) => ({ check, status, message: redact(message) })),
  );
  return { ok: checks.every(({ status }) => status !== "failed"), checks };
}

async function examine(settings: Settings, servers: ReturnType<typeof runningServers>): Promise<Findings> {
  let trackers: Tracker[] = [];
  const configured = await attempt("Check the trackers' settings.", async () => {
    configureSinks(settings);
    trackers = selectedTrackers(settings);
    refuseShortToken(settings);
    temporalOptions(settings, "");
    return [ok("They are valid.")];
  });

  const service = checkService(settings);
  const nats = checkServer(servers.nats, "NATS_URL, and that JetStream is on", (url) => checkNats(settings, url));
  const temporal = checkServer(servers.temporal, "TEMPORAL_ADDRESS", (address) => checkTemporal(settings, address));
  let store: CatalogueStore | null = null;
  const postgres = await checkServer(servers.postgres, "DATABASE_URL", async (url) => {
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
  const { files, ...rest } = await examineWith(settings, trackers, store);
  return { settings: configured, files, ...others, ...rest };
}

async function checkServer(
  address: string | null,
  suspects: string,
  check: (address: string) => Promise<Finding[]>,
): Promise<Finding[]> {
  if (!address) return [skipped("It is not running. `activity-core start` runs one of its own.")];
  return attempt(`It cannot be used. Check ${suspects}.`, () => check(address));
}

/** The checks that say more when Postgres can be read. */
async function examineWith(
  settings: Settings,
  trackers: Tracker[],
  store: CatalogueStore | null,
): Promise<Findings & { files: Finding[] }> {
  const workspace = lazily(() => readWorkspace(settings));
  const files = await attempt(
    "They cannot be compared with Postgres.",
    async () => checkFiles(settings, workspace(), store),
    FILES_MS,
  );
  const context = await attempt("The definitions cannot be read.", async () => {
    const synced = (await store?.catalogues.latest())?.definitions ?? [];
    return checkHttpSources(settings, new Map([...synced, ...workspace().catalogue.definitions]).values());
  });
  const tracker = async (one: Tracker): Promise<[string, Finding[]]> => {
    async function check(): Promise<Finding[]> {
      const alone = { ...settings, trackers: [one] };
      if (one.name !== one.kind.name) refuseTakenRoutes(alone, workspace().catalogue.eventTypes);
      if (store) await refuseChangedKinds(store.db, alone);
      const findings = await diagnoseTracker(settings, one, store && (await lastRepository(store, one.name)));
      const isUsable = findings.every(({ status }) => status !== "failed");
      return store && isUsable ? [...findings, ...(await checkSubscriptions(settings, one, store))] : findings;
    }
    const cure = "It cannot be reached. Check its address in the settings.";
    return [`tracker ${one.name}`, await attempt(cure, check, trackerTimeoutMs(settings))];
  };
  const [ofSources, ofTrackers, model, work] = await Promise.all([
    checkEventSources(settings, store),
    Promise.all(trackers.map(tracker)),
    attempt("It cannot be reached. Check LLM_BASE_URL.", async () =>
      checkModel(settings, store ? await withInstructions(store) : []),
    ),
    store ? attempt("Postgres cannot be read.", () => checkWork(store)) : [skipped("This needs Postgres.")],
  ]);
  return { files, context, ...Object.fromEntries([...ofTrackers, ...ofSources]), model, work };
}

/** Only among the latest writes, so that a tracker that was never used costs no long search. */
async function lastRepository({ db }: CatalogueStore, tracker: string): Promise<string | null> {
  const [row] = await db.$queryRaw<{ repo: string }[]>`
    SELECT repo FROM (SELECT * FROM task_spawn_log ORDER BY seq DESC LIMIT 1000) AS latest
    WHERE tracker = ${tracker} AND repo IS NOT NULL ORDER BY seq DESC LIMIT 1`;
  return row?.repo ?? null;
}

async function withInstructions({ catalogues }: CatalogueStore): Promise<string[]> {
  const definitions = [...(await catalogues.latest()).definitions.values()];
  return definitions.filter((each) => each.status === "active" && each.instructions.length > 0).map(({ id }) => id);
}

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { startApp } from "../../app.ts";
import { UserError } from "../../language/errors.ts";
import { createLogger } from "../../log.ts";
import { syncFiles } from "../../operations/sync.ts";
import { ROLES, type Role } from "../../roles.ts";
import { acquireServers, type ServerName } from "../../services/index.ts";
import { FATAL_SIGNALS } from "../../services/lifecycle/exit.ts";
import { ensureSecrets } from "../../services/secrets.ts";
import { loadSettings, type Settings } from "../../settings.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import { configureSinks } from "../../trackers/configure.ts";
import { say } from "../output.ts";
import { describeSync } from "./sync.ts";
import { watchFiles } from "./watch.ts";
import { welcome } from "./welcome.ts";

/** Past every drain. A server that has gone silent could hold a stop up for ever, and an abrupt end loses nothing. */
const STOP_MS = 50_000;

interface StartOptions {
  roles?: Role[];
  capabilities?: string[];
  sync?: boolean;
  watch?: boolean;
}

export async function start(options: StartOptions): Promise<void> {
  const roles = options.roles ?? [...ROLES];
  const { capabilities } = options;
  if (capabilities && !roles.includes("worker")) {
    throw new UserError("--capabilities is for a worker. Add worker to --roles.", "invalid");
  }
  const given = loadSettings();
  // A mistake in the trackers' settings shows before any server is started.
  const sinks = roles.includes("worker") ? configureSinks(given).map((sink) => sink.name) : [];
  const secrets = roles.includes("ingest") || roles.includes("api") ? ensureSecrets(given) : undefined;
  const wanted: ServerName[] = [
    "postgres",
    ...(roles.some((role) => role !== "worker") ? (["nats"] as const) : []),
    ...(roles.includes("worker") ? (["temporal"] as const) : []),
  ];
  const servers = await acquireServers(given, wanted, console.log);
  const stopping = stopSignal();
  const stopAsked = once(stopping, "abort");
  try {
    const settings = {
      ...given,
      variables: secrets?.variables ?? given.variables,
      DATABASE_URL: servers.databaseUrl,
      NATS_URL: servers.natsUrl,
      TEMPORAL_ADDRESS: servers.temporalAddress,
      TEMPORAL_UI_URL: servers.temporalUiUrl,
    };
    const log = createLogger(settings);
    const syncs = !options.roles || options.sync || options.watch;
    const app = await startApp({
      settings,
      roles,
      capabilities,
      log,
      stopping,
      prepare: syncs ? (store) => syncAndTell(store, settings) : undefined,
    });
    const watcher = options.watch ? await watchFiles(settings, log, () => syncAndTell(app.store, settings)) : undefined;
    try {
      console.log(welcome({ settings, given, roles, capabilities, sinks, secretsFile: secrets?.file }));
      await Promise.race([stopAsked, app.broken]);
      console.log("Stopping…");
    } finally {
      await watcher?.stop();
      const givingUp = sleep(STOP_MS).then(() => log.warn("Stopping took too long. Open work goes on after a start"));
      await Promise.race([app.stop(), givingUp]);
    }
  } catch (error) {
    // It was stopped while it waited for a server.
    if (error !== stopping.reason) throw error;
  } finally {
    await servers.release();
  }
  // A step that outlived the drain would otherwise keep the process alive.
  process.exit();
}

async function syncAndTell(store: CatalogueStore, settings: Settings): Promise<void> {
  say(describeSync(await syncFiles(store, settings, { what: "everything" })));
}

/** Later signals change nothing: make and npm pass on the one that the terminal has already sent. */
function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of FATAL_SIGNALS) process.on(signal, () => controller.abort());
  return controller.signal;
}

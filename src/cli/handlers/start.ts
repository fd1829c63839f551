import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { startApp } from "../../app/app.ts";
import { requireFreePort } from "../../app/serve.ts";
import { refuse } from "../../common/errors.ts";
import { ROLES, type Role } from "../../config/roles.ts";
import { loadSettings, type Settings } from "../../config/settings.ts";
import { acquireServers, type Servers, serversFor } from "../../local-servers/index.ts";
import { FATAL_SIGNALS } from "../../local-servers/lifecycle/exit.ts";
import { ensureSecrets, refuseShortToken } from "../../local-servers/secrets.ts";
import { syncFiles } from "../../operations/sync.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { createLogger } from "../../telemetry/log.ts";
import { configureSinks } from "../../trackers/configure.ts";
import { say } from "../output.ts";
import { reachTemporal } from "./reach-temporal.ts";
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
  // On a large machine V8 lets garbage grow to three times the live heap, so memory would rise all through a long backlog.
  // Without this, the peak with ten times the backlog was measured at 1.3 to 1.6 times as high.
  setFlagsFromString("--heap-growing-percent=50");
  const roles = options.roles ?? [...ROLES];
  const { capabilities } = options;
  if (capabilities && !roles.includes("worker")) refuse("--capabilities is for a worker. Add worker to --roles.");
  const given = loadSettings();
  // What can be found wrong without a server shows before anything is started or written.
  const sinks = roles.includes("worker") ? configureSinks(given).map((sink) => sink.name) : [];
  refuseShortToken(given);
  await requireFreePort(given, roles);

  const secrets = roles.includes("ingest") || roles.includes("api") ? ensureSecrets(given) : undefined;
  const variables = secrets?.variables ?? given.variables;
  const log = createLogger({ ...given, variables });
  // Unlike a command, the service goes on when its output cannot be written, as on a full disk.
  process.stdout.removeAllListeners("error").on("error", () => {});
  const stopping = new AbortController();
  const stopAsked = once(stopping.signal, "abort");
  // Temporal is by far the slowest to start, and no delivery needs it.
  const temporal = roles.includes("worker") ? reachTemporal(given, log, stopping.signal) : undefined;
  let servers: Servers<"postgres" | "nats"> | undefined;
  let failure: { error: unknown } | undefined;
  try {
    const wanted = serversFor(roles).filter((name) => name !== "temporal");
    servers = await acquireServers(given, wanted, console.log);
    // Later signals change nothing: make and npm pass on the one that the terminal has already sent.
    for (const signal of FATAL_SIGNALS) process.on(signal, () => stopping.abort());
    const settings = { ...given, variables, DATABASE_URL: servers.databaseUrl, NATS_URL: servers.natsUrl };
    const syncs = !options.roles || options.sync || options.watch;
    const app = await startApp({
      settings,
      roles,
      capabilities,
      log,
      stopping: stopping.signal,
      temporal: temporal?.look,
      unsyncedFolder: servers.unsyncedFolder,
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
    // Unless it was stopped while it waited for a server.
    if (error !== stopping.signal.reason) failure = { error };
  }
  await Promise.all([servers?.release(), temporal?.release()]);
  // A step that outlived the drain, or a server that is still awaited, would keep the process alive.
  if (!failure) return process.exit();
  // The error is shown before then.
  setImmediate(() => process.exit());
  throw failure.error;
}

async function syncAndTell(store: CatalogueStore, settings: Settings): Promise<void> {
  say(describeSync(await syncFiles(store, settings, { what: "everything" }), { isBrief: true }));
}

import { once } from "node:events";
import type { AppOptions } from "../../app/app.ts";
import { retryInBackground } from "../../common/retry.ts";
import type { Settings } from "../../config/settings.ts";
import { acquireServers, type Servers } from "../../local-servers/index.ts";
import type { Logger } from "../../telemetry/log.ts";

/** A try at the managed server may install it, which is nothing to repeat every two seconds. */
const MANAGED_PAUSE_MS = 30_000;

interface Reaching {
  look: NonNullable<AppOptions["temporal"]>;
  /** A managed server that is still starting is stopped when the process exits. */
  release(): Promise<void>;
}

/** Starts the managed Temporal or looks for the user's, in the background. */
export function reachTemporal(settings: Settings, log: Logger, signal: AbortSignal): Reaching {
  let server: Servers<"temporal"> | undefined;
  const client = import("../../worker/temporal.ts");
  async function attempt(): Promise<Servers<"temporal">> {
    server ??= await acquireServers(settings, ["temporal"], console.log);
    const { requireNamespace } = await client;
    await requireNamespace(settings, server.temporalAddress);
    return server;
  }
  // A try can take minutes, and a stop does not wait for it.
  const stopped = once(signal, "abort").then(() => Promise.reject(signal.reason));
  const longestPauseMs = settings.TEMPORAL_ADDRESS ? undefined : MANAGED_PAUSE_MS;
  // The time that loading takes on a busy machine is not held against Temporal.
  const look = client.then(() =>
    retryInBackground(() => Promise.race([attempt(), stopped]), { log, signal, longestPauseMs }),
  );
  // Whoever needs Temporal gets the error later.
  for (const promise of [look, stopped]) promise.catch(() => {});
  return { look, release: async () => server?.release() };
}

/** `connect`: a forge's webhook, set up from the event types and the secret that the service uses. */
import { expiring } from "../common/deadline.ts";
import { DAY } from "../common/duration.ts";
import { UserError } from "../common/errors.ts";
import type { Settings } from "../config/settings.ts";
import { signDelivery } from "../ingest/signatures.ts";
import { eventTypeFolders, readEventTypes } from "../language/events/registry.ts";
import { FORGES, secretVariable } from "../language/events/sources.ts";
import { ensureSecrets } from "../local-servers/secrets.ts";
import type { Queries } from "../store/database.ts";
import { recentDeliveries } from "../store/deliveries.ts";
import { clientOf } from "../trackers/configure.ts";
import { connect, disconnect, type Receiver } from "../trackers/connect/connect.ts";
import type { StepFinding } from "../trackers/connect/connector.ts";
import { hookEvents } from "../trackers/connect/hook-events.ts";

export interface ConnectRequest {
  forge: string;
  /** `owner` or `owner/name`. */
  name: string;
  waitMs: number;
  /** Undoes it. */
  remove?: boolean;
  /** Ends the wait early. The temporary webhook is still removed. */
  signal?: AbortSignal;
}

export interface ConnectReport {
  ok: boolean;
  url: string;
  findings: StepFinding[];
}

/** Tells our own delivery from the forge's, which alone is proof. */
const PROBE_ID = "activity-core-connect";
const PROBE_TIMEOUT_MS = 5000;
/** For all the requests to the forge, on top of the wait. */
const SETUP_MS = 120_000;
/** Longer than the service's clock may differ from ours. New deliveries are told by their order, not their time. */
const LOOK_BACK_MS = DAY;

export async function connectForge(settings: Settings, db: Queries, request: ConnectRequest): Promise<ConnectReport> {
  const { forge, name, waitMs } = request;
  const forges = settings.trackers.filter(({ kind }) => kind.forge);
  const tracker = forges.find((one) => one.name === forge);
  const route = tracker && FORGES.get(tracker.kind.name);
  if (!tracker || !route) {
    throw new UserError(
      `There is no forge "${forge}". Choose from ${forges.map((one) => one.name).join(", ")}.`,
      "invalid",
    );
  }
  if (!tracker.kind.isRepository(name.includes("/") ? name : `${name}/any`)) {
    throw new UserError(`"${name}" is no organisation or repository. Give a name such as acme or acme/app.`, "invalid");
  }
  const { connector } = clientOf(tracker);
  if (!connector) throw new UserError(`${forge} has no webhooks to set up.`, "invalid");
  const signal = expiring(waitMs + SETUP_MS, new UserError("The forge took too long."), request.signal);
  const { variables } = ensureSecrets(settings);
  const url = `${settings.PUBLIC_URL}/webhooks/${forge}`;
  const events = hookEvents(tracker, readEventTypes(eventTypeFolders(settings)).eventTypes);
  const hook = { url, secret: variables[secretVariable(forge)] ?? "", events };
  const probeHeaders = { [route.headers.event[0]]: "connect", [route.headers.delivery[0]]: PROBE_ID };
  const probe = signDelivery({ source: route.source, forge, headers: probeHeaders, body: "{}" }, variables);
  const receiver = serviceAt(url, forge, probe, db);
  const connection = { db, name, waitMs, signal, title: route.title, connector, hook, receiver };
  const findings = await (request.remove ? disconnect(connection) : connect(connection));
  return { ok: findings.every(({ status }) => status !== "failed"), url, findings };
}

function serviceAt(url: string, forge: string, { headers, body }: RequestInit, db: Queries): Receiver {
  const since = new Date(Date.now() - LOOK_BACK_MS);
  return {
    async probe() {
      const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
      const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal }).catch(
        () => null,
      );
      await response?.body?.cancel();
      return response?.status ?? null;
    },

    async watch() {
      const [newest] = await recentDeliveries(db, forge, since);
      return async () =>
        (await recentDeliveries(db, forge, since))
          .filter(({ seq, delivery_id }) => seq > (newest?.seq ?? 0) && delivery_id !== PROBE_ID)
          .map(({ status }) => status);
    },
  };
}

/** `connect`: a forge's webhook, set up from the event types and the secret that the service uses. */
import { expiring } from "../deadline.ts";
import { secretVariable, signDelivery, type Variables } from "../ingest/signatures.ts";
import { DAY } from "../language/duration.ts";
import { UserError } from "../language/errors.ts";
import { eventTypeFolders, readEventTypes } from "../language/events/registry.ts";
import { isRepository } from "../language/planning/setting.ts";
import { ensureSecrets } from "../services/secrets.ts";
import type { Settings } from "../settings.ts";
import type { Queries } from "../store/database.ts";
import { recentDeliveries } from "../store/deliveries.ts";
import { addWatches, removeWatches } from "../store/watches.ts";
import { configureConnector } from "../trackers/configure.ts";
import { connect, type Receiver } from "../trackers/connect/connect.ts";
import type { Connector, Finding } from "../trackers/connect/connector.ts";
import { disconnect } from "../trackers/connect/disconnect.ts";

export interface ConnectRequest {
  forge: "gitea" | "github";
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
  findings: Finding[];
}

/** Tells our own delivery from the forge's, which alone is proof. */
const KNOCK_ID = "activity-core-connect";
const KNOCK_TIMEOUT_MS = 5000;
/** For all the requests to the forge, on top of the wait. */
const SETUP_MS = 120_000;
/** Longer than the service's clock may differ from ours. New deliveries are told by their order, not their time. */
const LOOK_BACK_MS = DAY;

export async function connectForge(settings: Settings, db: Queries, request: ConnectRequest): Promise<ConnectReport> {
  const { forge, name, waitMs } = request;
  if (!isRepository(name.includes("/") ? name : `${name}/any`)) {
    throw new UserError(`"${name}" is no organisation or repository. Give a name such as acme or acme/app.`, "invalid");
  }
  const signal = expiring(waitMs + SETUP_MS, new UserError("The forge took too long."), request.signal);
  const connector = configureConnector(settings, forge);
  const { variables } = ensureSecrets(settings);
  const url = `${settings.PUBLIC_URL}/webhooks/${forge}`;
  if (request.remove) return reportOf(url, await removeHook(db, request, connector, url, signal));
  const mappings = readEventTypes(eventTypeFolders(settings)).eventTypes.flatMap((type) => type.mappings);
  const events = new Set(mappings.flatMap((mapping) => (mapping.source === forge ? mapping.events : [])));
  const hook = { url, secret: variables[secretVariable(forge)] ?? "", events: [...events].sort() };
  // GitHub is asked for the deliveries that failed, and Gitea for what has happened.
  async function onHook(path: string): Promise<void> {
    if (forge === "gitea") return addWatches(db, [{ name, at: new Date() }]);
    const data = { path: path.toLowerCase(), api_url: connector.api.server.url };
    await db.githubHook.createMany({ data, skipDuplicates: true });
  }
  const receiver = serviceAt(url, forge, variables, db);
  const findings = await connect({ ...request, signal, connector, hook, receiver, onHook });
  return reportOf(url, findings);
}

function reportOf(url: string, findings: Finding[]): ConnectReport {
  return { ok: findings.every(({ status }) => status !== "failed"), url, findings };
}

async function removeHook(
  db: Queries,
  { forge, name }: ConnectRequest,
  connector: Connector,
  url: string,
  signal: AbortSignal,
): Promise<Finding[]> {
  const removal = await disconnect(connector, name, url, { signal });
  const path = { startsWith: `/${name.includes("/") ? "repos" : "orgs"}/${name.toLowerCase()}/hooks/` };
  const stopped =
    forge === "gitea" ? await removeWatches(db, name) : (await db.githubHook.deleteMany({ where: { path } })).count;
  const message = `What is missed in ${name} is no longer caught up, until it sends a webhook or is connected again.`;
  return stopped > 0 ? [removal, { step: "webhook", status: "ok", message }] : [removal];
}

function serviceAt(url: string, forge: string, variables: Variables, db: Queries): Receiver {
  const since = new Date(Date.now() - LOOK_BACK_MS);
  return {
    async knock() {
      const own = { [`x-${forge}-event`]: "connect", [`x-${forge}-delivery`]: KNOCK_ID };
      const { headers, body } = signDelivery({ source: forge, headers: own, body: "{}" }, variables);
      const signal = AbortSignal.timeout(KNOCK_TIMEOUT_MS);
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
          .filter(({ seq, delivery_id }) => seq > (newest?.seq ?? 0) && delivery_id !== KNOCK_ID)
          .map(({ status }) => status);
    },
  };
}

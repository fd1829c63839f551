import { resolve } from "node:path";
import { JetStreamApiError } from "@nats-io/jetstream";
import {
  AuthorizationError,
  connect,
  credsAuthenticator,
  type NatsConnection,
  type NodeConnectionOptions,
} from "@nats-io/transport-node";
import { within } from "../../common/deadline.ts";
import { messageOf, NotReady, ServerUnavailable, UserError } from "../../common/errors.ts";
import { readAtMost } from "../../common/read-file.ts";
import type { Settings } from "../../config/settings.ts";

export type BusSettings = { NATS_URL: string } & Partial<
  Pick<Settings, "NATS_CREDS_FILE" | "NATS_CA_FILE" | "NATS_REPLICAS" | "root">
>;

/** Fails when no server answers now. Once it is up, it reconnects for ever. */
export async function connectNats(settings: BusSettings): Promise<NatsConnection> {
  const urls = readUrls(settings.NATS_URL);
  const servers = urls.map((url) => url.host);
  const read = (file: string): Buffer => readAtMost(resolve(settings.root ?? "", file));
  try {
    const ca = settings.NATS_CA_FILE && read(settings.NATS_CA_FILE).toString();
    return await connect({
      name: "activity-core",
      servers,
      ...credentialsIn(urls),
      ...(settings.NATS_CREDS_FILE && { authenticator: credsAuthenticator(read(settings.NATS_CREDS_FILE)) }),
      ...((ca || urls.some((url) => url.protocol === "tls:")) && { tls: { ca } }),
      maxReconnectAttempts: -1,
      reconnectTimeWait: 500,
      ignoreAuthErrorAbort: true,
      // The default of two minutes would hide a dead connection for longer than any sender waits.
      pingInterval: 5000,
    });
  } catch (cause) {
    const message = `Cannot connect to NATS at ${servers.join(", ")}: ${messageOf(cause)}. Check NATS_URL and its credentials.`;
    const ourFault = cause instanceof AuthorizationError || Object(cause).syscall === "open";
    throw ourFault ? new UserError(message, "failed", { cause }) : new ServerUnavailable(message, cause);
  }
}

/** When its disk is full, NATS turns JetStream off or, in 2.9, lets it hang, and still answers everything else. */
export async function requireJetStream<Result>(
  connection: NatsConnection,
  request: () => Promise<Result>,
  ms: number,
): Promise<Result> {
  await connection.flush();
  return within(ms, request()).catch((cause: unknown) => {
    if (cause instanceof JetStreamApiError && cause.status === 404) throw cause;
    const message = "NATS answers, but its JetStream does not: it is off, or it met a full disk and needs a restart";
    throw new NotReady(message, { cause });
  });
}

function readUrls(list: string): URL[] {
  return list.split(",").map((part) => {
    const address = part.includes("://") ? part.trim() : `nats://${part.trim()}`;
    if (URL.canParse(address)) return new URL(address);
    // The value is not repeated: it may hold a password.
    throw new UserError(
      "NATS_URL must be addresses like nats://user:password@host:4222, with commas between them. " +
        "Percent-encode a comma, slash or # in a password.",
      "invalid",
    );
  });
}

/** The client ignores credentials in an address. A user without a password is a token. */
function credentialsIn(urls: URL[]): NodeConnectionOptions {
  const url = urls.find(({ username }) => username);
  if (!url) return {};
  const user = decodeURIComponent(url.username);
  return url.password ? { user, pass: decodeURIComponent(url.password) } : { token: user };
}

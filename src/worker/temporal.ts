import { resolve } from "node:path";
import { Client, Connection, type ConnectionOptions } from "@temporalio/client";
import { messageOf, ServerUnavailable, UserError } from "../common/errors.ts";
import { readAtMost } from "../common/read-file.ts";
import type { Settings } from "../config/settings.ts";

/** What a client's and a worker's connection share. */
type TemporalOptions = Pick<ConnectionOptions, "address" | "tls"> & { apiKey?: string };

export function temporalOptions(settings: Settings, address: string): TemporalOptions {
  const [ca, crt, key] = (["TEMPORAL_TLS_CA_FILE", "TEMPORAL_TLS_CERT_FILE", "TEMPORAL_TLS_KEY_FILE"] as const).map(
    (name) => readSetting(settings, name),
  );
  if (!crt !== !key) {
    throw new UserError("Set both TEMPORAL_TLS_CERT_FILE and TEMPORAL_TLS_KEY_FILE, or neither.", "invalid");
  }
  const serverNameOverride = settings.TEMPORAL_TLS_SERVER_NAME;
  const tls = { serverRootCACertificate: ca, clientCertPair: crt && key && { crt, key }, serverNameOverride };
  const apiKey = settings.TEMPORAL_API_KEY;
  return { address, apiKey, tls: ca || crt || serverNameOverride ? tls : settings.TEMPORAL_TLS };
}

function readSetting({ root, variables }: Settings, name: string): Buffer | undefined {
  const file = variables[name];
  try {
    return file ? readAtMost(resolve(root, file)) : undefined;
  } catch (error) {
    throw new UserError(`Cannot read ${name}: ${messageOf(error)}`, "invalid");
  }
}

const GRPC = { notFound: 5, permissionDenied: 7, unauthenticated: 16 };

export function unreachable(address: string, cause: unknown): never {
  if ([GRPC.permissionDenied, GRPC.unauthenticated].includes(Object(cause).code)) {
    const cure = "Check TEMPORAL_NAMESPACE, and TEMPORAL_API_KEY or the certificate.";
    throw new UserError(`Temporal at ${address} refuses us: ${messageOf(cause)}. ${cure}`, "failed", { cause });
  }
  throw new ServerUnavailable(`Temporal cannot be reached at ${address}: ${messageOf(cause)}`, cause);
}

/** Resolves if a worker could start there. */
export function requireNamespace(settings: Settings, address: string): Promise<void> {
  const namespace = settings.TEMPORAL_NAMESPACE;
  return withTemporal(settings, address, async ({ connection, workflowService }) => {
    const describe = (): Promise<unknown> => workflowService.describeNamespace({ namespace });
    await connection.withDeadline(Date.now() + 10_000, describe).catch((cause: unknown) => {
      if (Object(cause).code !== GRPC.notFound) unreachable(address, cause);
      throw new UserError(`Temporal has no namespace ${namespace}. Create it, or correct TEMPORAL_NAMESPACE.`);
    });
  });
}

/** For commands, which have no worker whose connection they could use. */
export async function withTemporal<Result>(
  settings: Settings,
  address: string,
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const connection = await Connection.connect(temporalOptions(settings, address)).catch((cause: unknown) =>
    unreachable(address, cause),
  );
  try {
    return await use(new Client({ connection, namespace: settings.TEMPORAL_NAMESPACE }));
  } finally {
    await connection.close();
  }
}

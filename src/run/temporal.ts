import { resolve } from "node:path";
import { Client, Connection, type TLSConfig } from "@temporalio/client";
import { messageOf, ServerAway } from "../language/errors.ts";
import { readAtMost } from "../read-file.ts";
import type { Settings } from "../settings.ts";

/** The options that a client's and a worker's connection share. */
export function temporalOptions(
  settings: Settings,
  address: string,
): { address: string; apiKey?: string; tls?: TLSConfig | boolean } {
  const read = (file?: string): Buffer | undefined => (file ? readAtMost(resolve(settings.root, file)) : undefined);
  const [ca, crt, key] = [
    settings.TEMPORAL_TLS_CA_FILE,
    settings.TEMPORAL_TLS_CERT_FILE,
    settings.TEMPORAL_TLS_KEY_FILE,
  ].map(read);
  const files =
    ca || crt ? { serverRootCACertificate: ca, clientCertPair: crt && key ? { crt, key } : undefined } : undefined;
  return { address, apiKey: settings.TEMPORAL_API_KEY, tls: files ?? settings.TEMPORAL_TLS };
}

export function unreachable(address: string, cause: unknown): never {
  throw new ServerAway(`Temporal cannot be reached at ${address}: ${messageOf(cause)}`, cause);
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

/** Fresh databases, namespaces and NATS servers for integration tests, on the servers of `global-setup.ts`. */
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pRetry from "p-retry";
import pg from "pg";
import { inject } from "vitest";
import { acquireServers } from "../../src/local-servers/index.ts";
import { managedSettings } from "./managed-settings.ts";

export function uniqueName(prefix: string) {
  return `${prefix}_${randomBytes(6).toString("hex")}`;
}

/** Runs one statement on a connection of its own, and returns the rows. */
export async function query(databaseUrl: string, sql: string) {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of a new, empty database. */
export async function freshDatabase() {
  const url = new URL(inject("servers").databaseUrl);
  const name = uniqueName("test");
  await query(url.href, `CREATE DATABASE ${name}`);
  url.pathname = name;
  return url.href;
}

export function temporalAddress() {
  return inject("servers").temporalAddress;
}

async function withTemporal(use) {
  const { Connection } = await import("@temporalio/client");
  const connection = await Connection.connect({ address: temporalAddress(), connectTimeout: "60s" });
  await use(connection.workflowService).finally(() => connection.close());
}

/** The name of a new Temporal namespace that is ready for use. */
export async function freshNamespace() {
  const namespace = uniqueName("test");
  await withTemporal(async (service) => {
    await service.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
    await pRetry(() => service.countWorkflowExecutions({ namespace }), { retries: 300, minTimeout: 100, factor: 1 });
  });
  return namespace;
}

const NAMESPACE_STATE_DELETED = 3;

/** Temporal runs workers of its own for each namespace until it is deleted, and the later tests would pay for them. */
export function retireNamespace(namespace: string) {
  const updateInfo = { state: NAMESPACE_STATE_DELETED };
  return withTemporal((service) => service.updateNamespace({ namespace, updateInfo }));
}

/**
 * A NATS server of the caller's own, with the password in `url`. After `stop`, `start` brings it back with the same
 * address and data. `remove` stops it and deletes the data.
 */
export async function startNats() {
  const folder = mkdtempSync(join(tmpdir(), "activity-nats-"));
  const acquire = () => acquireServers(managedSettings(folder), ["nats"], console.error);
  let server = await acquire();
  return {
    url: server.natsUrl,
    folder,
    stop: () => server.release(),
    async start() {
      await server.release();
      server = await acquire();
    },
    async remove() {
      await server.release();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

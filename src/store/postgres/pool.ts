/** The connections to Postgres. They ask for nothing at the login that a pooler such as PgBouncer would refuse. */
import { randomBytes } from "node:crypto";
import pg from "pg";
import { messageOf } from "../../language/errors.ts";
import { closeWhenSilent, type Patience } from "./silence.ts";
import { nodePostgresConfig, readDatabaseUrl } from "./url.ts";

/** What the code counts on, whatever the server's defaults or the URL's `options` say. */
const SESSION_SETTINGS = [
  // The adapter sends times without an offset.
  "TimeZone = UTC",
  // A commit has to be on disk before we acknowledge an event or send a write.
  "synchronous_commit = on",
  // A read that follows a lock has to see what the lock's last holder wrote.
  "default_transaction_isolation = 'read committed'",
  // A frozen process must not keep the locks that the others need.
  "idle_in_transaction_session_timeout = '120s'",
  // Compiling takes longer than our queries do.
  "jit = off",
];

export const NO_TLS = "The server does not support SSL connections";

/** `label` goes into each connection's `application_name`, which `pg_stat_activity` shows. */
export function createPool(url: string, label: string, patience: Patience = {}): pg.Pool {
  let address = readDatabaseUrl(url);
  let withoutTls = false;

  function newConfig(): pg.ClientConfig {
    try {
      // Certificates are renewed while the service runs.
      address = readDatabaseUrl(url);
    } catch {
      // One that is being replaced just now still has its earlier content.
    }
    const config = nodePostgresConfig(address);
    return {
      ...config,
      ...(withoutTls && { ssl: false }),
      application_name:
        `${config.application_name?.replace(/[^ -~]/g, "?").slice(0, 24) ?? ""} ${label} ${randomBytes(6).toString("hex")}`.trim(),
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
    };
  }

  class Client extends pg.Client {
    readonly applicationName: string;

    constructor() {
      const config = newConfig();
      super(config);
      this.applicationName = String(config.application_name);
    }
  }

  const pool = new pg.Pool({
    Client,
    max: 12,
    connectionTimeoutMillis: 15_000,
    onConnect(connected) {
      const client = connected as Client;
      closeWhenSilent(client, client.applicationName, newConfig, patience);
      return client.query(SESSION_SETTINGS.map((setting) => `SET ${setting}`).join("; "));
    },
  });
  if (address.mode === "prefer") {
    connectAgainIf(pool, (error) => {
      withoutTls ||= messageOf(error) === NO_TLS;
      return messageOf(error) === NO_TLS;
    });
  }
  return pool;
}

type Connected = (error: Error | undefined, client?: pg.PoolClient) => void;

/** node-postgres has no `sslmode=prefer`. Its pool calls `connect` with a callback, and others await it. */
function connectAgainIf(pool: pg.Pool, isWorthAnotherTry: (error: unknown) => boolean): void {
  const connect: () => Promise<pg.PoolClient> = pool.connect.bind(pool);
  pool.connect = ((callback?: Connected) => {
    const connecting = connect().catch((error) => (isWorthAnotherTry(error) ? connect() : Promise.reject(error)));
    return callback ? connecting.then((client) => callback(undefined, client), callback) : connecting;
  }) as pg.Pool["connect"];
}

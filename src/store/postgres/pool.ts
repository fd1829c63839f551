/** The connections to Postgres. They ask for nothing at the login that a pooler such as PgBouncer would refuse. */
import { randomBytes } from "node:crypto";
import pg from "pg";
import { messageOf } from "../../common/errors.ts";
import { closeWhenSilent, type SilenceLimits } from "./silence.ts";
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
  "idle_in_transaction_session_timeout = '10s'",
  // Compiling takes longer than our queries do.
  "jit = off",
];

export const NO_TLS = "The server does not support SSL connections";

interface PoolOptions extends Pick<pg.PoolConfig, "min" | "max"> {
  /** The setting that has the URL. */
  variable: string;
  /** It goes into each connection's `application_name`, which `pg_stat_activity` shows. */
  label: string;
  sessionSettings: string[];
  limits?: SilenceLimits;
}

export function createPool(url: string, label: string, limits?: SilenceLimits): pg.Pool {
  // An idle service makes few queries, and the first event after a quiet spell should not wait for logins.
  return poolOf(url, { variable: "DATABASE_URL", label, sessionSettings: SESSION_SETTINGS, limits, min: 4, max: 12 });
}

/** One connection to somebody else's database. It sets nothing, since a pooler would pass that on to their application. */
export function createGuestPool(url: string, variable: string, label: string): pg.Pool {
  return poolOf(url, { variable, label, sessionSettings: [], min: 1, max: 1 });
}

function poolOf(url: string, { variable, label, sessionSettings, limits = {}, min, max }: PoolOptions): pg.Pool {
  let address = readDatabaseUrl(url, variable);
  let withoutTls = false;

  function newConfig(): pg.ClientConfig {
    try {
      // Certificates are renewed while the service runs.
      address = readDatabaseUrl(url, variable);
    } catch {
      // One that is being replaced just now still has its earlier content.
    }
    const config = nodePostgresConfig(address);
    const usersName = config.application_name?.replace(/[^ -~]/g, "?").slice(0, 24) ?? "";
    return {
      ...config,
      ...(withoutTls && { ssl: false }),
      application_name: `${usersName} ${label} ${randomBytes(6).toString("hex")}`.trim(),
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
    min,
    max,
    allowExitOnIdle: true,
    connectionTimeoutMillis: 15_000,
    onConnect(connected) {
      const client = connected as Client;
      closeWhenSilent(client, client.applicationName, newConfig, limits);
      return client.query(sessionSettings.map((setting) => `SET ${setting}`).join("; "));
    },
  });
  // An idle connection that breaks is dropped by the pool, and is nobody's failure.
  pool.on("error", () => {});
  if (address.mode !== "prefer") return pool;

  // node-postgres has no `sslmode=prefer`. Its pool calls `connect` with a callback, and others await it.
  const connect: () => Promise<pg.PoolClient> = pool.connect.bind(pool);
  pool.connect = ((callback?: (error: Error | undefined, client?: pg.PoolClient) => void) => {
    const connecting = connect().catch((error: unknown) => {
      if (messageOf(error) !== NO_TLS) throw error;
      withoutTls = true;
      return connect();
    });
    return callback ? connecting.then((client) => callback(undefined, client), callback) : connecting;
  }) as pg.Pool["connect"];
  return pool;
}

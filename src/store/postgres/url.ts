/**
 * Reads DATABASE_URL for both kinds of client: node-postgres, and Postgres's own programs. Left to themselves they
 * disagree about TLS, and each refuses words that the other needs. `sslmode` means here what Postgres's manual says.
 */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import pg from "pg";
import { parse, toClientConfig } from "pg-connection-string";
import { messageOf, UserError } from "../../common/errors.ts";

type SslMode = "disable" | "prefer" | "require" | "verify-ca" | "verify-full";

export interface DatabaseAddress {
  /** All but TLS, in node-postgres's words. */
  client: pg.ClientConfig;
  /** Undefined when nothing asks for TLS. */
  mode: SslMode | undefined;
  /** The content of the files that the URL names. */
  pem: { ca?: string; cert?: string; key?: string };
  parameters: URLSearchParams;
}

const MODES = new Map<string, SslMode>([
  ["disable", "disable"],
  ["allow", "prefer"],
  ["prefer", "prefer"],
  ["require", "require"],
  ["verify-ca", "verify-ca"],
  ["verify-full", "verify-full"],
  // node-postgres's own words, for `sslmode` and for `ssl`.
  ["no-verify", "require"],
  ["true", "verify-full"],
  ["1", "verify-full"],
  ["false", "disable"],
  ["0", "disable"],
]);

const TLS_PARAMETER = /^(ssl|sslmode|sslrootcert|sslcert|sslkey|uselibpqcompat)(=|$)/;

/** `variable` is the setting that has the URL, for messages. */
export function readDatabaseUrl(url: string, variable = "DATABASE_URL"): DatabaseAddress {
  // A URL for a Unix socket may have no host, and `new URL` refuses that.
  const [, base = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  const parameters = new URLSearchParams(query);
  const rootIsSystem = parameters.get("sslrootcert") === "system";
  const pem = {
    ca: rootIsSystem ? undefined : fileOf(parameters, "sslrootcert", variable),
    cert: fileOf(parameters, "sslcert", variable),
    key: fileOf(parameters, "sslkey", variable),
  };
  const impliesTls = rootIsSystem || pem.ca || pem.cert || parameters.get("sslnegotiation") === "direct";
  const word =
    parameters.get("sslmode") || (impliesTls ? "verify-full" : parameters.get("ssl") || process.env.PGSSLMODE);
  let mode = word ? MODES.get(word.toLowerCase()) : undefined;
  if (word && !mode) {
    throw new UserError(`${variable} has sslmode=${word}. Use disable, prefer, require, verify-ca or verify-full.`);
  }
  if (word === "no-verify") pem.ca = undefined;
  else if ((mode === "require" || mode === "prefer") && (pem.ca || rootIsSystem)) mode = "verify-ca";
  // Anybody can get a certificate from a public authority, so only the name in it proves something.
  if (mode === "verify-ca" && !pem.ca) mode = "verify-full";

  const others = query.split("&").filter((pair) => !TLS_PARAMETER.test(pair));
  return { client: clientOf(`${base}?${others.join("&")}`, variable), mode, pem, parameters };
}

function fileOf(parameters: URLSearchParams, name: string, variable: string): string | undefined {
  const file = parameters.get(name);
  try {
    return file ? readFileSync(file, "utf8") : undefined;
  } catch (cause) {
    throw new UserError(`The ${name} in ${variable} cannot be read: ${messageOf(cause)}`, "failed", { cause });
  }
}

function clientOf(url: string, variable: string): pg.ClientConfig {
  try {
    return toClientConfig(parse(url.replace(/\?$/, "")));
  } catch {
    throw new UserError(
      `${variable} is not a URL such as postgresql://user:password@host:5432/database. ` +
        "In a password, write # as %23, / as %2F, ? as %3F and % as %25.",
    );
  }
}

export function nodePostgresConfig({ client, mode, pem, parameters }: DatabaseAddress): pg.ClientConfig {
  const ssl = {
    ...pem,
    rejectUnauthorized: mode === "verify-ca" || mode === "verify-full",
    ...(mode === "verify-ca" && { checkServerIdentity: () => undefined }),
  };
  return {
    ...client,
    ssl: mode !== undefined && mode !== "disable" && ssl,
    enableChannelBinding: parameters.get("channel_binding") === "require",
  };
}

/**
 * The environment that points `pg_dump` or `psql` at the database, which keeps the password out of the list of
 * processes. Certificates are written to `folder`, which must be private.
 */
export function libpqEnvironment(address: DatabaseAddress, folder: string): NodeJS.ProcessEnv {
  const { mode, pem, parameters } = address;
  // With the defaults that the service gets, which are not libpq's.
  const { host, port, user, database, password } = new pg.Client(nodePostgresConfig(address));
  const saved = (name: string, text: string | undefined): string | undefined => {
    if (text) writeFileSync(join(folder, name), text, { mode: 0o600 });
    return text && join(folder, name);
  };
  const root = mode?.startsWith("verify") ? saved("root.crt", pem.ca ?? trustedByNode()) : undefined;
  const variables = {
    PGHOST: host,
    PGPORT: String(port),
    PGUSER: user,
    PGDATABASE: database,
    PGPASSWORD: password,
    PGOPTIONS: address.client.options,
    PGCONNECT_TIMEOUT: "15",
    PGSSLMODE: mode,
    // If libpq found a file of its own, it would check the certificate in any mode.
    PGSSLROOTCERT: root ?? join(folder, "none"),
    PGSSLCERT: saved("client.crt", pem.cert),
    PGSSLKEY: saved("client.key", pem.key),
    PGSSLNEGOTIATION: parameters.get("sslnegotiation"),
    PGCHANNELBINDING: parameters.get("channel_binding"),
  };
  return Object.fromEntries(Object.entries(variables).flatMap(([name, value]) => (value ? [[name, value]] : [])));
}

function trustedByNode(): string {
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return [...rootCertificates, extra ? readFileSync(extra, "utf8") : ""].join("\n");
}

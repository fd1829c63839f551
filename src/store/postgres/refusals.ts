/** Tells a Postgres that is away, and worth waiting for, from one that will refuse us until a setting is changed. */
import { NO_TLS } from "./pool.ts";

/** Postgres's codes for a login that it refuses, and for a database that it does not have. */
const REFUSED_LOGIN = /^(28...|3D000)$/;

/** By their text, since TLS has no SQLSTATE and PgBouncer has one for everything. */
const CURES: [RegExp, string][] = [
  [new RegExp(NO_TLS), "Turn TLS on at the server, or use sslmode=disable."],
  [/no encryption|SSL off|SSL required/, "The server may want TLS: add sslmode=verify-full, or sslmode=require."],
  [/does not match certificate/, "Use the host name that is in the server's certificate, or sslmode=verify-ca."],
  [/certificate has expired|certificate is not yet valid/, "Renew the server's certificate, or correct the clock."],
  [
    /self.signed certificate|unable to (get|verify) .*certificate|certificate signature/,
    "Give the certificate of the server's authority with sslrootcert=FILE. " +
      "Without that parameter, sslmode=require encrypts but does not check who answers.",
  ],
  [
    /client certificate|alert .*(certificate|unknown ca)|PEM routines|DECODER routines|key values mismatch/,
    "Check the files in sslcert and sslkey.",
  ],
  [/client password must be/, "The server wants a password."],
  [/authentication failed|no such (database|user)|unsupported startup parameter/, ""],
];

/** What to do about a refusal, which is empty when its reason says it all. Null when waiting may help. */
export function cureOfRefusal(reason: string, sqlState: string | undefined): string | null {
  return CURES.find(([pattern]) => pattern.test(reason))?.[1] ?? (REFUSED_LOGIN.test(sqlState ?? "") ? "" : null);
}

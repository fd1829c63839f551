/** Who is asking: the admin, or the holder of a named token. Of a named token only the hash is stored. */
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { UserError } from "../language/errors.ts";
import type { Queries } from "./database.ts";
import type { ApiToken } from "./generated/client.ts";

export const SCOPES = ["read", "publish", "run", "approve", "admin"] as const;
export type Scope = (typeof SCOPES)[number];

export interface Caller {
  name: string;
  /** An admin has all of them. */
  scopes: readonly Scope[];
  /** Null for ACTIVITY_API_TOKEN, and for a user at the command line. */
  tokenId: string | null;
}

export const ADMIN: Caller = { name: "admin", scopes: SCOPES, tokenId: null };

export function newTokenSecret(): string {
  return `acn_${randomBytes(32).toString("hex")}`;
}

/** Named tokens are told by their form, so that the admin's token works while Postgres is away. */
export function isNamedToken(secret: string): boolean {
  return /^acn_[0-9a-f]{64}$/.test(secret);
}

export function hashOf(secret: string): string {
  return createHash("sha256").update(secret).digest("hex");
}

/** Null for a token that is unknown or revoked. */
export async function authenticate(
  { db }: { db: Queries },
  variables: Readonly<Record<string, string>>,
  bearer: string,
): Promise<Caller | null> {
  const hash = hashOf(bearer);
  if (isNamedToken(bearer)) return callerOf(await db.apiToken.findUnique({ where: { hash } }));
  const admin = variables.ACTIVITY_API_TOKEN;
  return admin && timingSafeEqual(Buffer.from(hash), Buffer.from(hashOf(admin))) ? ADMIN : null;
}

/** For a session or a run that outlives its request. Null once the token is revoked. */
export async function recheckToken({ db }: { db: Queries }, tokenId: string): Promise<Caller | null> {
  return callerOf(await db.apiToken.findUnique({ where: { id: tokenId } }));
}

function callerOf(token: ApiToken | null): Caller | null {
  if (!token || token.revoked_at) return null;
  const scopes = SCOPES.filter((scope) => token.scopes.includes(scope) || token.scopes.includes("admin"));
  return { name: token.name, scopes, tokenId: token.id };
}

export function requireScope(caller: Caller, scope: Scope): void {
  if (caller.scopes.includes(scope)) return;
  throw new UserError(`The token ${caller.name} does not have the scope ${scope}.`, "forbidden");
}

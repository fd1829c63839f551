/** Who is asking: the admin, or the holder of a named token. Of a named token only the hash is stored. */
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { UserError } from "../common/errors.ts";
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

/** Null for a token that is unknown, revoked or suspended. */
export async function authenticate(
  { db }: { db: Queries },
  variables: Readonly<Record<string, string>>,
  bearer: string,
): Promise<Caller | null> {
  const hash = hashOf(bearer);
  if (isNamedToken(bearer)) return callerOf(await db.apiToken.findUnique({ where: { hash } }));
  // A token from a file of secrets often ends in a line break.
  const admin = variables.ACTIVITY_API_TOKEN?.trim();
  return admin && timingSafeEqual(Buffer.from(hash), Buffer.from(hashOf(admin))) ? ADMIN : null;
}

/** For a session or a run that outlives its request. Null while the token is revoked or suspended. */
export async function recheckToken({ db }: { db: Queries }, tokenId: string): Promise<Caller | null> {
  return callerOf(await db.apiToken.findUnique({ where: { id: tokenId } }));
}

export type TokenStatus = "active" | "suspended" | "revoked";

export function statusOf({ revoked_at, suspended_at }: ApiToken): TokenStatus {
  if (revoked_at) return "revoked";
  return suspended_at ? "suspended" : "active";
}

/**
 * A restored database does not know who was revoked, or signed out, after the backup. So its tokens wait until an
 * operator confirms them, and its console sessions end. Gives the tokens' names.
 */
export async function suspendAccess(db: Queries): Promise<string[]> {
  await db.consoleSession.deleteMany();
  const tokens = await db.apiToken.updateManyAndReturn({
    where: { revoked_at: null },
    data: { suspended_at: new Date() },
  });
  return tokens.map(({ name }) => name).sort();
}

export async function isSuspended({ db }: { db: Queries }, id: string): Promise<boolean> {
  const token = await db.apiToken.findUnique({ where: { id } });
  return token !== null && statusOf(token) === "suspended";
}

function callerOf(token: ApiToken | null): Caller | null {
  if (!token || statusOf(token) !== "active") return null;
  const scopes = SCOPES.filter((scope) => token.scopes.includes(scope) || token.scopes.includes("admin"));
  return { name: token.name, scopes, tokenId: token.id };
}

export function requireScope(caller: Caller, scope: Scope): void {
  if (caller.scopes.includes(scope)) return;
  throw new UserError(`The token ${caller.name} does not have the scope ${scope}.`, "forbidden");
}

/** Who is signed in to the console. A session is worth what its token is worth now, and never holds the token. */
import { randomBytes } from "node:crypto";
import { inMs } from "../common/backoff.ts";
import { WEEK } from "../common/duration.ts";
import type { Queries } from "./database.ts";
import { ADMIN, type Caller, hashOf, recheckToken } from "./tokens.ts";

export const SESSION_LIFETIME = WEEK;

type Variables = Readonly<Record<string, string>>;

function adminProof(secret: string, variables: Variables): string {
  return hashOf(`${secret} ${variables.ACTIVITY_API_TOKEN}`);
}

/** Gives the session's secret. */
export async function openSession(db: Queries, variables: Variables, { tokenId }: Caller): Promise<string> {
  const secret = randomBytes(32).toString("base64url");
  await db.consoleSession.deleteMany({ where: { expires_at: { lt: new Date() } } });
  await db.consoleSession.create({
    data: {
      hash: hashOf(secret),
      token_id: tokenId,
      admin_proof: tokenId ? null : adminProof(secret, variables),
      expires_at: inMs(SESSION_LIFETIME),
    },
  });
  return secret;
}

/** The first of these secrets that belongs to a live session. */
export async function findSession(
  db: Queries,
  variables: Variables,
  secrets: string[],
): Promise<{ secret: string; caller: Caller } | null> {
  if (secrets.length === 0) return null;
  const byHash = new Map(secrets.map((secret) => [hashOf(secret), secret]));
  const sessions = await db.consoleSession.findMany({
    where: { hash: { in: [...byHash.keys()] }, expires_at: { gt: new Date() } },
    orderBy: { expires_at: "desc" },
  });
  for (const { hash, token_id, admin_proof } of sessions) {
    const secret = byHash.get(hash) as string;
    const admin = admin_proof === adminProof(secret, variables) ? ADMIN : null;
    const caller = token_id ? await recheckToken({ db }, token_id) : admin;
    if (caller) return { secret, caller };
  }
  return null;
}

export async function closeSessions(db: Queries, secrets: string[]): Promise<void> {
  await db.consoleSession.deleteMany({ where: { hash: { in: secrets.map(hashOf) } } });
}

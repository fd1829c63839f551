import { randomUUID } from "node:crypto";
import { refuse, UserError } from "../common/errors.ts";
import { pick } from "../common/pick.ts";
import type { Queries } from "../store/database.ts";
import type { ApiToken } from "../store/generated/client.ts";
import {
  ADMIN,
  type Caller,
  hashOf,
  newTokenSecret,
  requireScope,
  SCOPES,
  statusOf,
  type TokenStatus,
} from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { mapPage, newestFirst, oneOf, type Page, type PageQuery, pageOf } from "./paging.ts";

export interface TokenItem {
  id: string;
  name: string;
  /** `suspended`: it came from a backup, and does not work until it is confirmed. */
  status: TokenStatus;
  scopes: string[];
  created_by: string;
  created_at: string;
  revoked_by: string | null;
  revoked_at: string | null;
}

/** `token` is the secret. It cannot be shown again. */
export type NewToken = TokenItem & { token: string };

export async function createToken(
  { db }: CatalogueStore,
  caller: Caller,
  { name, scopes: asked = ["read"] }: { name: string; scopes?: string[] },
): Promise<NewToken> {
  requireScope(caller, "admin");
  if (!/^[a-z0-9][\w.@-]{0,63}$/i.test(name)) {
    refuse("A token's name is up to 64 letters, digits and . _ @ -, such as ana or ci-bot.");
  }
  if (name.toLowerCase() === ADMIN.name) refuse("The name admin stands for ACTIVITY_API_TOKEN. Choose another.");
  const scopes = [...new Set(asked.flatMap((scope) => oneOf("scope", scope, SCOPES) ?? []))];
  if (scopes.length === 0) refuse(`Give at least one scope of ${SCOPES.join(", ")}.`);

  const token = newTokenSecret();
  const [row] = await db.apiToken.createManyAndReturn({
    data: [{ id: randomUUID(), name, scopes, hash: hashOf(token), created_by: caller.name }],
    skipDuplicates: true,
  });
  if (!row) throw new UserError(`There is a token named ${name} already. Revoke it first.`, "conflict");
  return { ...tokenItemOf(row), token };
}

export async function listTokens({ db }: CatalogueStore, query: PageQuery = {}): Promise<Page<TokenItem>> {
  return mapPage(pageOf(await db.apiToken.findMany(newestFirst(query, {})), query, "seq"), tokenItemOf);
}

/** Revoking a token again changes nothing. */
export async function revokeToken({ db }: CatalogueStore, caller: Caller, nameOrId: string): Promise<TokenItem> {
  requireScope(caller, "admin");
  const { id } = await tokenNamed(db, nameOrId);
  await db.apiToken.updateMany({
    where: { id, revoked_at: null },
    data: { revoked_at: new Date(), revoked_by: caller.name },
  });
  return tokenItemOf(await tokenNamed(db, id));
}

/** Lets tokens work again that a restore has suspended: all of these, or none. */
export async function confirmTokens({ db }: CatalogueStore, caller: Caller, names: string[]): Promise<TokenItem[]> {
  requireScope(caller, "admin");
  const tokens = await Promise.all(names.map((name) => tokenNamed(db, name)));
  const revoked = tokens.find(({ revoked_at }) => revoked_at);
  if (revoked)
    throw new UserError(`The token ${revoked.name} is revoked, and that is final. Create a new one.`, "conflict");
  const where = { id: { in: tokens.map(({ id }) => id) } };
  return (await db.apiToken.updateManyAndReturn({ where, data: { suspended_at: null } })).map(tokenItemOf);
}

/** Of the tokens that have had a name, the latest. */
async function tokenNamed(db: Queries, nameOrId: string): Promise<ApiToken> {
  const [found] = await db.$queryRaw<ApiToken[]>`
    SELECT * FROM api_tokens WHERE id = ${nameOrId} OR lower(name) = lower(${nameOrId}) ORDER BY seq DESC LIMIT 1`;
  if (found) return found;
  throw new UserError(`There is no token ${nameOrId}. \`activity-core tokens\` lists them.`, "not_found");
}

function tokenItemOf(token: ApiToken): TokenItem {
  return {
    ...pick(token, "id", "name", "scopes", "created_by", "revoked_by"),
    status: statusOf(token),
    created_at: token.created_at.toISOString(),
    revoked_at: token.revoked_at?.toISOString() ?? null,
  };
}

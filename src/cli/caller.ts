import { userInfo } from "node:os";
import { UserError } from "../common/errors.ts";
import type { Settings } from "../config/settings.ts";
import { ensureSecrets } from "../local-servers/secrets.ts";
import { authenticate, type Caller, isNamedToken, SCOPES } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";

/** Who is at the command line: `--token`, else a named token in ACTIVITY_API_TOKEN, else the local user. */
export async function commandCaller(store: CatalogueStore, settings: Settings, given?: string): Promise<Caller> {
  const variable = settings.ACTIVITY_API_TOKEN;
  const secret = given ?? (variable && isNamedToken(variable) ? variable : undefined);
  if (secret === undefined) return localCaller();
  const caller = await authenticate(store, isNamedToken(secret) ? {} : ensureSecrets(settings).variables, secret);
  if (caller) return caller;
  const where = given === undefined ? "in ACTIVITY_API_TOKEN" : "given with --token";
  throw new UserError(
    `The token ${where} is unknown or revoked, or was suspended by a restore. \`activity-core tokens\` lists them.`,
    "forbidden",
  );
}

/** Whoever can run commands holds the database's credentials, so no scope could keep them out. */
export function localCaller(): Caller {
  return { name: localUser(), scopes: SCOPES, tokenId: null };
}

/** Who is at the command line, for the record. In a container the user id may have no name. */
export function localUser(): string {
  try {
    return userInfo().username;
  } catch {
    return `user ${process.getuid?.()}`;
  }
}

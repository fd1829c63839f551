import { confirmTokens, createToken, revokeToken } from "../../operations/tokens.ts";
import type { Caller } from "../../store/tokens.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { commandCaller } from "../caller.ts";
import { type JsonOption, print } from "../output.ts";
import { withStore } from "../store.ts";

/** Runs an operation in the name of whoever is at the command line. */
function asCaller<Result>(operation: (store: CatalogueStore, caller: Caller) => Promise<Result>): Promise<Result> {
  return withStore(async (store, settings) => operation(store, await commandCaller(store, settings)));
}

export async function create(name: string, options: JsonOption & { scopes?: string[] }): Promise<void> {
  const made = await asCaller((store, caller) => createToken(store, caller, { name, scopes: options.scopes }));
  print(options, made, ({ token }) => token);
  console.error(`This token is ${name}'s, with ${made.scopes.join(", ")}. Keep it now: it cannot be shown again.`);
}

export async function revoke(name: string, options: JsonOption): Promise<void> {
  const token = await asCaller((store, caller) => revokeToken(store, caller, name));
  print(options, token, () => `The token ${token.name} is revoked.`);
}

export async function confirm(names: string[], options: JsonOption): Promise<void> {
  const items = await asCaller((store, caller) => confirmTokens(store, caller, names));
  print(options, { items }, () => items.map(({ name, status }) => `The token ${name} is ${status}.`).join("\n"));
}

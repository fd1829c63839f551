import type { PageQuery } from "../../operations/paging.ts";
import { confirmTokens, createToken, listTokens, revokeToken } from "../../operations/tokens.ts";
import { commandCaller } from "../caller.ts";
import { type JsonOption, print, printPage, when } from "../output.ts";
import { readStore, withStore } from "../store.ts";

export function list(options: JsonOption & PageQuery): Promise<void> {
  return readStore(async (store) => {
    printPage(options, await listTokens(store, options), "No named tokens. `activity-core tokens create` makes one.", {
      name: (token) => token.name,
      status: (token) => token.status,
      scopes: (token) => token.scopes.join(","),
      created: (token) => when(token.created_at),
      by: (token) => token.created_by,
    });
  });
}

export function create(name: string, options: JsonOption & { scopes?: string[] }): Promise<void> {
  return withStore(async (store, settings) => {
    const { scopes = ["read"] } = options;
    const made = await createToken(store, await commandCaller(store, settings), { name, scopes });
    print(options, made, ({ token }) => token);
    console.error(`This token is ${name}'s, with ${made.scopes.join(", ")}. Keep it now: it cannot be shown again.`);
  });
}

export function revoke(name: string, options: JsonOption): Promise<void> {
  return withStore(async (store, settings) => {
    const token = await revokeToken(store, await commandCaller(store, settings), name);
    print(options, token, () => `The token ${token.name} is revoked.`);
  });
}

export function confirm(names: string[], options: JsonOption): Promise<void> {
  return withStore(async (store, settings) => {
    const items = await confirmTokens(store, await commandCaller(store, settings), names);
    print(options, { items }, () => items.map(({ name, status }) => `The token ${name} is ${status}.`).join("\n"));
  });
}

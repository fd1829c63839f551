import * as z from "zod";
import { createToken, listTokens, revokeToken } from "../../operations/tokens.ts";
import { SCOPES } from "../../store/tokens.ts";
import { paging, text } from "../fields.ts";
import { route } from "../route.ts";

export const tokenRoutes = [
  route("listTokens", {
    at: "GET /api/tokens",
    scope: "admin",
    command: "tokens list",
    summary: "List the named tokens",
    input: paging,
    answer: ({ store, input }) => listTokens(store, input),
  }),
  route("createToken", {
    at: "POST /api/tokens",
    scope: "admin",
    command: "tokens create",
    summary: "Make a named token. Its secret is shown only here",
    status: 201,
    input: { name: text, scopes: z.array(z.enum(SCOPES)).default(["read"]) },
    answer: ({ store, caller, input }) => createToken(store, caller, input),
  }),
  route("revokeToken", {
    at: "POST /api/tokens/:id/revoke",
    scope: "admin",
    command: "tokens revoke",
    summary: "End a named token at once, by its name or id",
    answer: ({ store, caller, id }) => revokeToken(store, caller, id),
  }),
];

import { fastify } from "fastify";
import { expect, test } from "vitest";
import { requireToken } from "../../../src/api/access.ts";
import { createDatabase } from "../../../src/store/database.ts";

const TOKEN = "l".repeat(16);
/** The admin's token is checked without Postgres, so this never connects. */
const store = { db: createDatabase("") };

test.each([TOKEN, `${TOKEN}\n`])("the admin's token %j is taken, and no other", async (token) => {
  const server = fastify().get("/", { onRequest: requireToken(store, { ACTIVITY_API_TOKEN: token }) }, () => "ok");
  const send = async (bearer: string) =>
    (await server.inject({ url: "/", headers: { authorization: `Bearer ${bearer}` } })).statusCode;
  expect([await send(TOKEN.slice(1)), await send(TOKEN)]).toEqual([401, 200]);
});

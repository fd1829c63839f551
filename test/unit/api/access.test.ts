import { fastify } from "fastify";
import { expect, test } from "vitest";
import { requireToken } from "../../../src/api/access.ts";
import { consoleRoutes } from "../../../src/console/plugin.ts";
import { loadSettings } from "../../../src/settings.ts";
import { createDatabase } from "../../../src/store/database.ts";
import { folderWith } from "../../support/definitions.ts";

const SHORT = "s".repeat(15);
const LONG = "l".repeat(16);
const ELSEWHERE = "192.0.2.1";
/** The admin's token is checked without Postgres, so this never connects. */
const store = { db: createDatabase("") };

test.each([
  [SHORT, "127.0.0.1", {}, 200],
  [SHORT, "::1", {}, 200],
  [SHORT, "::ffff:127.0.0.1", {}, 200],
  [SHORT, ELSEWHERE, {}, 401],
  [SHORT, ELSEWHERE, { "x-forwarded-for": "127.0.0.1" }, 401],
  [SHORT, "127.0.0.1", { "x-forwarded-for": ELSEWHERE }, 401],
  [SHORT, "127.0.0.1", { forwarded: `for=${ELSEWHERE}` }, 401],
  [`${SHORT}\n`, ELSEWHERE, {}, 401],
  [`${LONG}\n`, ELSEWHERE, {}, 200],
  [LONG, "127.0.0.1", { "x-forwarded-for": ELSEWHERE }, 200],
])("the admin's token %j from %s with %j gets %i", async (token, remoteAddress, headers, status) => {
  const server = fastify().get("/", { onRequest: requireToken(store, { ACTIVITY_API_TOKEN: token }) }, () => "ok");
  const send = (bearer: string) =>
    server.inject({ url: "/", remoteAddress, headers: { ...headers, authorization: `Bearer ${bearer}` } });
  const [wrong, right] = [await send("wrong"), await send(token.trim())];
  expect([wrong.statusCode, right.statusCode]).toEqual([401, status]);
  // A guess must not be told that it was right.
  if (status === 401) expect(right.body).toBe(wrong.body);
});

test("a short token does not sign in to the console from another machine", async () => {
  const settings = loadSettings({ ACTIVITY_API_TOKEN: SHORT }, folderWith({}));
  const server = fastify().register(consoleRoutes({ store, settings } as any));
  const reply = await server.inject({
    method: "POST",
    url: "/sign-in",
    remoteAddress: ELSEWHERE,
    headers: { "content-type": "application/x-www-form-urlencoded" },
    body: `token=${SHORT}`,
  });
  expect(reply).toMatchObject({ statusCode: 401, body: expect.stringContaining("at least 16 characters") });
});

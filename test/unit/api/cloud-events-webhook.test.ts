/** By CloudEvents' specification for webhooks. */
import Fastify from "fastify";
import { afterAll, expect, test } from "vitest";
import { apiRoutes } from "../../../src/api/plugin.ts";
import { loadSettings } from "../../../src/config/settings.ts";
import { typesWith } from "../../support/deliveries.ts";

const TOKEN = "example-token-of-the-admin";
const types = typesWith("---\ntype: blob.made\npublisher: store\nattributes: { size: int }\n---");
const published = [];
const app = Fastify().register(
  apiRoutes(
    { store: {}, settings: loadSettings({ ACTIVITY_API_TOKEN: TOKEN }, "/nowhere") },
    { eventTypes: () => types, publish: async (envelope) => published.push(envelope) },
  ),
);
afterAll(() => app.close());

test("a sender that asks first is allowed to deliver", async () => {
  const headers = { "WebHook-Request-Origin": "emitter.example.com", "WebHook-Request-Rate": "120" };
  expect(await app.inject({ method: "OPTIONS", url: "/api/events", headers })).toMatchObject({
    statusCode: 200,
    headers: { "webhook-allowed-origin": "emitter.example.com", "webhook-allowed-rate": "*" },
  });
});

test("a delivery needs its token, which may be in the query there and nowhere else", async () => {
  const payload = { specversion: "1.0", id: "1", source: "store", type: "blob.made", data: { size: 3 } };
  const status = async (method, url) => (await app.inject({ method, url, payload })).statusCode;
  expect([
    await status("POST", "/api/events"),
    await status("POST", "/api/events?access_token=wrong"),
    await status("POST", `/api/events?p=q&access_token=${TOKEN}`),
    await status("GET", `/api/events?access_token=${TOKEN}`),
    await status("POST", `/api/runs/retry?access_token=${TOKEN}`),
  ]).toEqual([401, 401, 202, 401, 401]);
  expect(published).toMatchObject([{ id: "1" }]);
});

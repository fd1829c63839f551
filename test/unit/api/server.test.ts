import { once } from "node:events";
import { connect } from "node:net";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { createReadiness } from "../../../src/api/readiness.ts";
import { createServer } from "../../../src/api/server.ts";
import { UserError } from "../../../src/common/errors.ts";
import { createBodyBudget } from "../../../src/ingest/body-budget.ts";
import { signDelivery } from "../../../src/ingest/signatures.ts";
import { webhookRoutes } from "../../../src/ingest/webhooks.ts";
import { createLogger } from "../../../src/telemetry/log.ts";
import { createRedactor } from "../../../src/telemetry/redact.ts";
import { builtInTypes, recorded } from "../../support/deliveries.ts";

const DATABASE_URL = "postgresql://activity:pass-of-the-database@db.example/activity";
const variables = { WEBHOOK_SECRET_GITEA: "a-secret-of-hooks", DATABASE_URL };
const MIB = 1024 * 1024;

async function serve({ publish = async () => {}, limits = {}, problems = [] as string[], thrown = new Error() } = {}) {
  const lines: string[] = [];
  const log = createLogger({ LOG_LEVEL: "info", variables }, { write: (line) => void lines.push(line) });
  const server = createServer(
    { log, redact: createRedactor(variables), whyNotReady: async () => problems },
    [
      webhookRoutes({ eventTypes: () => builtInTypes, variables, publish }),
      async (app) => void app.get("/fails", () => Promise.reject(thrown)),
    ],
    { headersMs: 60_000, requestMs: 60_000, drainMs: 60_000, ...limits },
  );
  const url = await server.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => server.close());

  async function deliver() {
    const { path, headers, body } = signDelivery(recorded("repo-created"), variables);
    return (await fetch(url + path, { method: "POST", headers, body })).status;
  }

  /** Sends `text` and stalls. `reply` has what came back once the server has closed the connection. */
  async function stall(...text: (string | Buffer)[]) {
    const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
    await once(socket, "connect");
    for (const part of text) socket.write(part);
    let received = "";
    socket.on("data", (chunk) => (received += chunk));
    return { socket, reply: new Promise<string>((resolve) => socket.on("close", () => resolve(received))) };
  }
  return { server, url, lines, deliver, stall };
}

function wronglySigned(length: number) {
  const headers = [
    `Content-Length: ${length}`,
    "Content-Type: application/json",
    `X-Gitea-Signature: ${"0".repeat(64)}`,
  ];
  return `POST /webhooks/gitea HTTP/1.1\r\nHost: test\r\n${headers.join("\r\n")}\r\n\r\n`;
}

test("slow senders time out, and others are served meanwhile", async () => {
  const { deliver, stall, lines } = await serve({ limits: { headersMs: 1000, requestMs: 2000 } });
  const slow = await Promise.all([
    stall(),
    stall("POST /webhooks/gitea HTTP/1.1\r\nHo"),
    stall(wronglySigned(100), "{"),
  ]);
  expect(await deliver()).toBe(202);
  for (const { reply } of slow) expect(await reply).toMatch(/^HTTP\/1.1 408/);
  expect(lines).toEqual([]);
});

test("an unknown address is refused without waiting for its body", async () => {
  const { socket } = await (await serve()).stall(wronglySigned(1000).replace("/webhooks/gitea", "/nothing"));
  expect(String(await once(socket, "data"))).toMatch(/^HTTP\/1.1 404/);
  socket.destroy();
});

test("large bodies beyond the budget are refused with 503, and a small delivery still gets in", async () => {
  const { deliver, stall } = await serve();
  const most = Buffer.alloc(24 * MIB);
  const large = await Promise.all(Array.from({ length: 6 }, () => stall(wronglySigned(25 * MIB), most)));
  expect(await Promise.race(large.map(({ reply }) => reply))).toMatch(/^HTTP\/1.1 503.*send it again|^$/s);
  expect(await deliver()).toBe(202);
  for (const { socket } of large) socket.destroy();
});

test("the budget drops the body that holds the most for the longest, and forgets those that ended", () => {
  const count = createBodyBudget(1000);
  const dropped: string[] = [];
  const body = (name: string, bytes: number) => {
    const stream = new PassThrough().on("error", () => dropped.push(name));
    count(stream);
    stream.emit("data", Buffer.alloc(bytes));
    return stream;
  };
  body("ended", 900).emit("end");
  body("hung up", 900).emit("close");
  const large = body("large", 990);
  body("small", 20);
  large.emit("data", Buffer.alloc(5000));
  body("later", 980);
  expect(dropped).toEqual(["large"]);
});

test("a closing server finishes the delivery that is under way, and does not wait for its idle connection", async () => {
  let store: (() => void) | undefined;
  const { server, deliver } = await serve({ publish: () => new Promise((resolve) => (store = resolve)) });
  const status = deliver();
  await expect.poll(() => store, { timeout: 30_000 }).toBeDefined();
  const closed = server.close();
  await expect.poll(() => server.server.listening, { timeout: 30_000 }).toBe(false);
  store?.();
  expect(await status).toBe(202);
  await closed;
});

test("a stalled sender does not keep a closing server open", async () => {
  const { server, stall } = await serve({ limits: { drainMs: 100 } });
  const arrived = once(server.server, "request");
  const { reply } = await stall(wronglySigned(100));
  await arrived;
  await server.close();
  expect(await reply).toBe("");
});

test.each([
  ["invalid", 400],
  ["forbidden", 403],
  ["not_found", 404],
  ["conflict", 409],
  ["failed", 422],
] as const)("a UserError of the kind %s is answered with %i", async (kind, status) => {
  const { url } = await serve({ thrown: new UserError(`No luck at ${DATABASE_URL}`, kind) });
  const response = await fetch(`${url}/fails`);
  expect(response.status).toBe(status);
  expect(await response.json()).toEqual({ error: "No luck at postgresql://[hidden]@db.example/activity" });
});

test("any other error is logged, and the caller gets only a reference", async () => {
  const thrown = new Error(`cannot connect to ${DATABASE_URL}`);
  const { url, lines } = await serve({ thrown });
  const response = await fetch(`${url}/fails`);
  const { reference, err } = JSON.parse(lines[0]);
  expect(response.status).toBe(500);
  expect(await response.json()).toEqual({
    error: `The request failed. The service's log has the cause under ${reference}.`,
  });
  expect(err.message).toContain("cannot connect");

  const unready = await serve({ thrown, problems: ["Postgres cannot be reached"] });
  expect((await fetch(`${unready.url}/fails`)).status).toBe(503);
});

const up = async () => {};
const down = () => Promise.reject(new Error("refused"));
const hanging = () => new Promise(() => {});

test.concurrent.each([
  [["ingest"], { Postgres: hanging, NATS: up }, []],
  [["ingest"], { Postgres: up, NATS: down }, []],
  [["ingest"], { Postgres: down, NATS: hanging }, ["Postgres", "NATS"]],
  [["api"], { Postgres: up, NATS: down }, []],
  [["ingest", "api"], { Postgres: hanging, NATS: up }, ["Postgres"]],
  [["router"], { Postgres: up, NATS: hanging }, ["NATS"]],
  [["worker"], { Postgres: up, Temporal: hanging }, ["Temporal"]],
])("the readiness of %j, case %#", async (roles: any, probes, missing) => {
  expect(await createReadiness(roles, probes)()).toEqual(missing.map((server) => `${server} cannot be reached`));
});

test("many readiness checks at once ask a server once", async () => {
  let asked = 0;
  const whyNotReady = createReadiness(["api"], { Postgres: async () => asked++ });
  await Promise.all(Array.from({ length: 50 }, whyNotReady));
  expect(asked).toBe(1);
});

// Probot at its fastest: its middleware on a bare server, which has no request log, and with a token, which spares it
// a new API client for each event. With NATS_URL it stores the envelope that we would, before it answers.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { SECRET, WEBHOOK_PATH } from "../../lib/workload.js";
import { pushAttributes } from "../push.js";

const { PORT, INSTALLED_IN, NATS_URL } = process.env;
const { Probot } = await import(pathToFileURL(createRequire(`${INSTALLED_IN}/`).resolve("probot")));

// It never calls GitHub's API, and could reach only itself.
const baseUrl = `http://127.0.0.1:${PORT}`;
const probot = new Probot({ githubToken: "unused", baseUrl, secret: SECRET, logLevel: "warn" });
let handled = 0;

if (NATS_URL) {
  const { host, username, password } = new URL(NATS_URL);
  const stream = jetstream(await connect({ servers: host, user: username, pass: password, noAsyncTraces: true }));
  probot.on("push", ({ id, payload }) => {
    const attributes = pushAttributes(payload);
    const envelope = { id, type: "github.push", version: 1, publisher: "github/webhook", delivery_id: id, attributes };
    return stream.publish("activity.events", JSON.stringify({ ...envelope, timestamp: attributes.pushed_at }));
  });
} else {
  probot.on("push", () => {
    handled += 1;
  });
}

const middleware = await probot.getNodeMiddleware({ path: WEBHOOK_PATH });
createServer((request, response) =>
  request.url === "/handled" ? response.end(String(handled)) : middleware(request, response),
).listen(Number(PORT), "127.0.0.1", () => console.log("Listening"));

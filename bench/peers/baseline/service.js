// The plain way to build this product: a receiver that starts a workflow for every event, and a worker beside it.
// Its activities do as little as the job allows, so what is measured is the design.
import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { Client } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import pg from "pg";
import { conditions, SECRET } from "../../lib/workload.js";
import { pushAttributes } from "../push.js";

const { PORT, DEFINITIONS, DATABASE_URL, TRACKER_URL, TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, BUNDLE } = process.env;
const taskQueue = "baseline";
const catalogue = conditions(Number(DEFINITIONS));
const database = new pg.Pool({ connectionString: DATABASE_URL });

const activities = {
  // A reference to the definitions, so that they stay out of the workflow's history.
  load: async () => catalogue.length,
  resolveContext: async () => {},
  evaluateRules: async (definitions, event) =>
    catalogue
      .slice(0, definitions)
      .filter(({ repo, branch }) => event.repo_full_name === repo && event.branch === branch)
      .map(({ repo }) => ({ repo, title: `Review ${event.after}`, body: `See ${event.compare_url}` })),
  executeInstructions: async () => {},
  async emitTasks(id, tasks) {
    for (const [index, task] of tasks.entries()) {
      const headers = { "content-type": "application/json", "idempotency-key": `${id}-${index}` };
      const response = await fetch(`${TRACKER_URL}/issues`, { method: "POST", headers, body: JSON.stringify(task) });
      const reply = await response.text();
      if (!response.ok) throw new Error(reply);
    }
  },
  async logRun(id, tasks) {
    await database.query("INSERT INTO runs VALUES ($1, $2) ON CONFLICT DO NOTHING", [id, tasks]);
  },
};

Runtime.install({ logger: new DefaultLogger("WARN") });
const temporal = {
  connection: await NativeConnection.connect({ address: TEMPORAL_ADDRESS }),
  namespace: TEMPORAL_NAMESPACE,
};
const client = new Client(temporal);
const worker = await Worker.create({ ...temporal, taskQueue, activities, workflowBundle: { codePath: BUNDLE } });

async function receive(request) {
  const body = await buffer(request);
  const expected = Buffer.from(`sha256=${createHmac("sha256", SECRET).update(body).digest("hex")}`);
  const given = Buffer.from(request.headers["x-hub-signature-256"] ?? "");
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) return 401;
  const workflowId = request.headers["x-github-delivery"];
  const args = [workflowId, pushAttributes(JSON.parse(body))];
  await client.workflow.start("handleEvent", { workflowId, taskQueue, args });
  return 202;
}

createServer(async (request, response) => {
  response.statusCode = await receive(request);
  response.end();
}).listen(Number(PORT), "127.0.0.1", () => console.log("Listening"));
await worker.run();
process.exit();

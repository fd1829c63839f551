import { join } from "node:path";
import getPort from "get-port";
import { inProject } from "../lib/product.js";
import { startTracker } from "../lib/tracker.js";

export async function startBaseline(lab, { definitions }) {
  // Bundled here, as ours is at build time, so that the bundler is no part of its memory.
  const { bundleWorkflowCode, DefaultLogger } = await import("@temporalio/worker");
  const workflowsPath = inProject("bench/peers/baseline/workflow.js");
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("WARN") });
  const [temporal, database, tracker] = [await lab.temporal(), await lab.database(), await startTracker(lab)];
  await database.query("CREATE TABLE runs (id text PRIMARY KEY, tasks integer NOT NULL)");
  const port = await getPort({ host: "127.0.0.1" });
  const process = await lab.launch([inProject("bench/peers/baseline/service.js")], {
    env: {
      PORT: String(port),
      DEFINITIONS: String(definitions),
      DATABASE_URL: database.url,
      TRACKER_URL: tracker.url,
      TEMPORAL_ADDRESS: temporal.address,
      TEMPORAL_NAMESPACE: temporal.namespace,
      BUNDLE: join(lab.folder({ "bundle.js": code }), "bundle.js"),
    },
    ready: (output) => output.includes("Listening"),
  });
  return { name: "baseline", port, process, tracker, handled: () => database.count("SELECT count(*) FROM runs") };
}

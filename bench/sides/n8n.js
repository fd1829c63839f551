import { join } from "node:path";
import getPort from "get-port";
import { startTracker } from "../lib/tracker.js";
import { ENDPOINT, workflow } from "../peers/n8n/workflow.js";
import { installPeer } from "./install.js";
import { runNode } from "./ours.js";

/** Everything in n8n that would call its makers, or any other host. */
const OFFLINE = {
  N8N_DIAGNOSTICS_ENABLED: "false",
  N8N_VERSION_NOTIFICATIONS_ENABLED: "false",
  N8N_VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED: "false",
  N8N_TEMPLATES_ENABLED: "false",
  N8N_DYNAMIC_BANNERS_ENABLED: "false",
  N8N_PERSONALIZATION_ENABLED: "false",
  N8N_LICENSE_AUTO_RENEW_ENABLED: "false",
  N8N_LICENSE_DETACH_FLOATING_ON_SHUTDOWN: "false",
  N8N_COMMUNITY_PACKAGES_ENABLED: "false",
  N8N_VERIFIED_PACKAGES_ENABLED: "false",
  N8N_DISABLE_UI: "true",
  N8N_PUBLIC_API_DISABLED: "true",
};

const FAST = {
  // From its pages on scaling.
  EXECUTIONS_DATA_SAVE_ON_SUCCESS: "none",
  EXECUTIONS_DATA_SAVE_ON_PROGRESS: "false",
  N8N_CONCURRENCY_PRODUCTION_LIMIT: "20",
  // As many as ours.
  DB_POSTGRESDB_POOL_SIZE: "12",
  // Code and expressions run in its own process, without a hop to a runner or an isolate.
  N8N_RUNNERS_ENABLED: "false",
  N8N_EXPRESSION_ENGINE: "legacy",
  N8N_DISABLED_MODULES: "insights,external-secrets,community-packages,mcp",
};

export async function startN8n(lab, report, { definitions }) {
  const { folder, version } = await installPeer("n8n");
  report.fact(`n8n ${version}`);
  const [database, tracker] = [await lab.database(), await startTracker(lab)];
  const port = await getPort({ host: "127.0.0.1" });
  const cwd = lab.folder({ "workflow.json": JSON.stringify(workflow(definitions, tracker.url)) });
  const postgres = new URL(database.url);
  const env = {
    ...OFFLINE,
    ...FAST,
    // Without a licence it has nothing to ask that server, and this way it could reach only itself.
    N8N_LICENSE_SERVER_URL: `http://127.0.0.1:${port}`,
    N8N_LISTEN_ADDRESS: "127.0.0.1",
    N8N_PORT: String(port),
    N8N_LOG_LEVEL: "warn",
    N8N_ENDPOINT_WEBHOOK: ENDPOINT,
    NODE_FUNCTION_ALLOW_BUILTIN: "crypto",
    DB_TYPE: "postgresdb",
    DB_POSTGRESDB_HOST: postgres.hostname,
    DB_POSTGRESDB_PORT: postgres.port,
    DB_POSTGRESDB_USER: postgres.username,
    DB_POSTGRESDB_PASSWORD: postgres.password,
    DB_POSTGRESDB_DATABASE: postgres.pathname.slice(1),
  };
  const bin = join(folder, "node_modules/n8n/bin/n8n");
  await runNode([bin, "import:workflow", "--input=workflow.json"], cwd, env);
  await runNode([bin, "update:workflow", "--all", "--active=true"], cwd, env);
  // It registers the webhook last, once it listens.
  const ready = () => database.count("SELECT count(*) FROM webhook_entity");
  const process = await lab.launch([bin, "start"], { cwd, env, ready });
  const handled = () => database.count("SELECT sum(count) FROM workflow_statistics WHERE name = 'production_success'");
  return { name: "n8n", port, process, tracker, handled };
}

import assert from "node:assert/strict";
import { jetstreamManager } from "@nats-io/jetstream";
import { execa } from "execa";
import getPort from "get-port";
import { environment } from "../lib/lab.js";
import { PATIENCE_MS } from "../lib/measure.js";
import { BIN, importSource } from "../lib/product.js";
import { startTracker } from "../lib/tracker.js";
import { definitionFiles, SECRET } from "../lib/workload.js";

const { STREAM } = await importSource("ingest/bus/stream");

/** Runs Node to its end. It throws on any exit status but 0, so a time is always that of the whole job. */
export function runNode(args, cwd, variables) {
  const options = { cwd, env: environment(cwd, variables), extendEnv: false, stdin: "ignore", timeout: PATIENCE_MS };
  return execa(process.execPath, args, { ...options, maxBuffer: 2 ** 28 });
}

/** A project folder for the built product, with a database of its own and whichever of the rest it is given. */
export async function createProject(lab, files, { nats, temporal, tracker } = {}) {
  const folder = lab.folder(files);
  const database = await lab.database();
  const port = await getPort({ host: "127.0.0.1" });
  const env = {
    PORT: String(port),
    LOG_LEVEL: "warn",
    DATABASE_URL: database.url,
    NATS_URL: nats?.url,
    TEMPORAL_ADDRESS: temporal?.address,
    TEMPORAL_NAMESPACE: temporal?.namespace,
    ISSUE_CORE_URL: tracker?.url,
    WEBHOOK_SECRET_GITHUB: SECRET,
    ACTIVITY_API_TOKEN: "token-of-the-benchmark",
  };
  const ready = (output) => output.includes("activity-core is ready");
  return {
    ...{ folder, database, port, env },
    cli: (args, more) => runNode([BIN, ...args], folder, { ...env, ...more }),
    start: (args, more) => lab.launch([BIN, "start", ...args], { cwd: folder, env: { ...env, ...more }, ready }),
    /** Each match must have one run, and there must be no other. */
    async verify({ events, tasks }) {
      const stored = await database.count("SELECT count(*) FROM events WHERE type = 'github.push'");
      const runs = await database.count("SELECT count(*) FROM activity_runs WHERE status IN ('pending', 'completed')");
      assert.deepEqual({ stored, runs }, { stored: events, runs: tasks });
    },
  };
}

/** How many messages the product's stream has stored so far, and how many of them a router has finished with. */
export async function watchStream({ connection }) {
  const { streams } = await jetstreamManager(connection);
  const state = async () => (await streams.info(STREAM)).state;
  return {
    stored: async () => (await state()).last_seq,
    routed: () => state().then(({ last_seq, messages }) => last_seq - messages),
    purge: () => streams.purge(STREAM),
  };
}

/** The whole service in one process, as `start` runs it. */
export async function startOurs(lab, { definitions }, moreFiles = {}) {
  const parts = { nats: await lab.nats(), temporal: await lab.temporal(), tracker: await startTracker(lab) };
  const { start, port, database, verify } = await createProject(
    lab,
    { ...definitionFiles(definitions), ...moreFiles },
    parts,
  );
  const stream = await watchStream(parts.nats);
  const unfinished = () => database.count("SELECT count(*) FROM activity_runs WHERE finished_at IS NULL");
  const handled = async () => (await stream.routed()) - (await unfinished());
  return { name: "activity-core", port, process: await start([]), tracker: parts.tracker, handled, verify };
}

/** The ingest role alone. */
export async function startReceiver(project, stream) {
  const process = await project.start(["--roles", "ingest"]);
  return { name: "activity-core", port: project.port, process, handled: stream.stored };
}

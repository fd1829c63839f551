import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import { memoryOf } from "../lib/lab.js";
import { send } from "../lib/load.js";
import { byTurns, until } from "../lib/measure.js";
import { BIN, importSource } from "../lib/product.js";
import { definitionFiles, SECRET, signedPush } from "../lib/workload.js";
import { installRelease } from "../sides/release.js";

const { cacheFolder } = await importSource("local-servers/install/cache");

const isAccepted = (reply) => reply.startsWith("HTTP/1.1 202");

/** Starts the whole service with its managed servers, as a user does. Gives the milliseconds, and the memory at rest. */
async function startOnce(lab, { bin }, cwd, restSeconds) {
  const port = await getPort({ host: "127.0.0.1" });
  const ACTIVITY_CACHE_DIR = cacheFolder(process.env);
  const env = { PORT: String(port), LOG_LEVEL: "warn", WEBHOOK_SECRET_GITHUB: SECRET, ACTIVITY_CACHE_DIR };
  const begun = performance.now();
  const ready = (output) => output.includes("activity-core is ready");
  const deliver = () => send(port, [signedPush("acme/app0", "work")], 1, isAccepted).catch(() => false);
  const [service, ms] = await Promise.all([
    lab.launch([bin, "start"], { cwd, env, ready }),
    until("the first 202", deliver).then(() => performance.now() - begun),
  ]);
  await sleep(restSeconds * 1000);
  const memory = memoryOf(service.pid, "VmRSS");
  await service.stop();
  return { ms, memory };
}

export const start = {
  title: "from `start` to the first 202, and the memory of an idle service, against the first release",
  size: 30,
  smoke: 1,
  async run(lab, report, { rounds, size }) {
    const sides = [{ name: "activity-core", bin: BIN }, await installRelease()];
    const results = await byTurns(sides, rounds, async (side) => {
      const folder = lab.folder(definitionFiles(10));
      return { first: await startOnce(lab, side, folder, 0), again: await startOnce(lab, side, folder, size) };
    });
    const series = (read) => sides.map(({ name }, index) => ({ name, values: results[index].map(read) }));
    report.compare(
      "From the first `start` to a 202",
      "ms",
      series(({ first }) => first.ms),
      { atMost: 0.25 },
    );
    report.compare(
      "From a later `start` to a 202",
      "ms",
      series(({ again }) => again.ms),
      { atMost: 0.25 },
    );
    report.compare(
      "Resident memory of an idle service",
      "MiB",
      series(({ again }) => again.memory),
      { atMost: 0.6 },
    );
  },
};

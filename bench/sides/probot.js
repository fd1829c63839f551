import getPort from "get-port";
import { inProject } from "../lib/product.js";
import { installPeer } from "./install.js";
import { watchStream } from "./ours.js";

/** Probot storing nothing, and Probot writing to `nats`, which must have the product's stream. */
export async function startProbots(lab, report, nats) {
  const { folder, version } = await installPeer("probot");
  report.fact(`Probot ${version}`);

  async function start(name, NATS_URL) {
    const port = await getPort({ host: "127.0.0.1" });
    const process = await lab.launch([inProject("bench/peers/probot/receiver.js")], {
      env: { PORT: String(port), INSTALLED_IN: folder, NATS_URL },
      ready: (output) => output.includes("Listening"),
    });
    return { name, port, process, handled: async () => (await fetch(`http://127.0.0.1:${port}/handled`)).json() };
  }
  const stream = await watchStream(nats);
  return [
    { ...(await start("Probot with the JetStream write", nats.url)), handled: stream.stored, clear: stream.purge },
    await start("Probot storing nothing"),
  ];
}

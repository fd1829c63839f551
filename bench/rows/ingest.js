import { eventsPerSecond } from "../lib/turns.js";
import { unlessUnavailable } from "../sides/install.js";
import { createProject, startReceiver, watchStream } from "../sides/ours.js";
import { startProbots } from "../sides/probot.js";

export const ingest = {
  title: "deliveries stored and acknowledged",
  smoke: 200,
  async run(lab, report, options) {
    const [nats, probotsNats] = [await lab.nats(), await lab.nats()];
    const stream = await watchStream(nats);
    // The product makes the stream on Probot's server too, so that the write is the same.
    await (await (await createProject(lab, {}, { nats: probotsNats })).start(["--roles", "ingest"])).stop();
    const sides = [
      { ...(await startReceiver(await createProject(lab, {}, { nats }), stream)), clear: stream.purge },
      ...(await unlessUnavailable(report, "Probot", startProbots(lab, report, probotsNats))),
    ];
    const [ours, ...probots] = await eventsPerSecond(sides, { definitions: 100, oneIn: 50 }, options);
    for (const [index, probot] of probots.entries()) {
      report.compare("Deliveries stored and acknowledged", "/s", [ours, probot], { atLeast: [1.5][index] });
    }
  },
};

import { eventsPerSecond } from "../lib/turns.js";
import { startBaseline } from "../sides/baseline.js";
import { unlessUnavailable } from "../sides/install.js";
import { startN8n } from "../sides/n8n.js";
import { startOurs } from "../sides/ours.js";

/** From the webhook to the tracker. `targets` has the least ratio to each peer, by its name. */
function throughput(work, oneIn, targets) {
  const workload = { definitions: 100, oneIn };
  return {
    title: work,
    smoke: 4,
    async run(lab, report, options) {
      const sides = [
        await startOurs(lab, workload),
        await startBaseline(lab, workload),
        await unlessUnavailable(report, "n8n", startN8n(lab, report, workload)),
      ].flat();
      const [ours, ...peers] = await eventsPerSecond(sides, workload, options);
      for (const peer of peers) report.compare(work, "/s", [ours, peer], { atLeast: targets[peer.name] });
    },
  };
}

export const events = throughput("Events, of which 2% match", 50, { n8n: 2, baseline: 30 });
export const runs = throughput("Runs, when every event matches", 1, { baseline: 3 });

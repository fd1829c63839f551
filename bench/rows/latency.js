import { setTimeout as sleep } from "node:timers/promises";
import { byTurns, median, percentile } from "../lib/measure.js";
import { seriesOf, turn, warmUp } from "../lib/turns.js";
import { startBaseline } from "../sides/baseline.js";
import { unlessUnavailable } from "../sides/install.js";
import { startN8n } from "../sides/n8n.js";
import { startOurs } from "../sides/ours.js";

const LOAD = { definitions: 100, oneIn: 1, connections: 1 };
const TARGETS = { Median: { baseline: 0.4, n8n: 1 }, p99: { baseline: 0.4 } };

async function latencies(side, count) {
  const times = [];
  for (let index = 0; index < count; index++) {
    // Uneven, so that deliveries do not fall in step with a loop that polls.
    await sleep(150 + ((index * 37) % 100));
    times.push((await turn(side, 1, LOAD)).toTracker);
  }
  return times;
}

export const latency = {
  title: "from the webhook to the tracker's write, one delivery at a time",
  size: 100,
  smoke: 2,
  async run(lab, report, { rounds, size }) {
    const sides = [
      await startOurs(lab, LOAD),
      await startBaseline(lab, LOAD),
      await unlessUnavailable(report, "n8n", startN8n(lab, report, LOAD)),
    ].flat();
    for (const side of sides) {
      await warmUp(side, LOAD);
      await turn(side, Math.min(size, 10), LOAD);
    }
    const results = await byTurns(sides, rounds, (side) => latencies(side, size));
    for (const [name, summarise] of Object.entries({ Median: median, p99: (times) => percentile(times, 99) })) {
      const [ours, ...peers] = sides.map((side, index) => seriesOf(side, results[index].map(summarise)));
      for (const peer of peers) {
        report.compare(`${name} of ${size} from webhook to tracker`, "ms", [ours, peer], {
          atMost: TARGETS[name][peer.name],
        });
      }
    }
  },
};

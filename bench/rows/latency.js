import { setTimeout as sleep } from "node:timers/promises";
import { byTurns, median, percentile } from "../lib/measure.js";
import { seriesOf, turn, warmUp } from "../lib/turns.js";
import { startBaseline } from "../sides/baseline.js";
import { startOurs } from "../sides/ours.js";

const LOAD = { definitions: 100, oneIn: 1, connections: 1 };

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
  size: 200,
  smoke: 2,
  async run(lab, report, { rounds, size }) {
    const sides = [await startOurs(lab, LOAD), await startBaseline(lab, LOAD)];
    for (const side of sides) {
      await warmUp(side, LOAD);
      await turn(side, Math.min(size, 10), LOAD);
    }
    const results = await byTurns(sides, rounds, (side) => latencies(side, size));
    for (const [name, summarise] of Object.entries({ Median: median, p99: (times) => percentile(times, 99) })) {
      const series = sides.map((side, index) => seriesOf(side, results[index].map(summarise)));
      report.compare(`${name} of ${size} from webhook to tracker`, "ms", series, { atMost: 0.4 });
    }
  },
};

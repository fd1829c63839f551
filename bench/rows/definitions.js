import { byTurns } from "../lib/measure.js";
import { seriesOf, turn } from "../lib/turns.js";
import { definitionFiles } from "../lib/workload.js";
import { createProject, watchStream } from "../sides/ours.js";

/** Without a worker, since the runs would cost the same on both sides and hide the matching. */
async function startRouting(lab, definitions) {
  const nats = await lab.nats();
  const { start, port, verify } = await createProject(lab, definitionFiles(definitions), { nats });
  const process = await start(["--roles", "ingest,router", "--sync"]);
  const { routed } = await watchStream(nats);
  return { name: `${definitions} definitions`, definitions, port, process, handled: routed, verify };
}

export const definitions = {
  title: "the cost of one event, with many definitions and with 10",
  size: 10_000,
  smoke: 50,
  async run(lab, report, { rounds, size, connections }) {
    const sides = [await startRouting(lab, size), await startRouting(lab, 10)];
    async function microseconds(side) {
      const { ms } = await turn(side, size, { definitions: side.definitions, oneIn: 50, connections });
      return (ms / size) * 1000;
    }
    await byTurns(sides, 1, microseconds);
    const results = await byTurns(sides, rounds, microseconds);
    const series = sides.map((side, index) => seriesOf(side, results[index]));
    report.compare("Cost of one event", "µs", series, { atMost: 2 });
  },
};

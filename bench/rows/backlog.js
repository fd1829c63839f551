import assert from "node:assert/strict";
import { byTurns, until } from "../lib/measure.js";
import { turn } from "../lib/turns.js";
import { definitionFiles } from "../lib/workload.js";
import { createProject, startReceiver, watchStream } from "../sides/ours.js";

const WORKLOAD = { definitions: 100, oneIn: 50 };

export const backlog = {
  title: "a router's memory while it drains a long backlog, and a tenth of it",
  size: 100_000,
  smoke: 500,
  async run(lab, report, { rounds, size, connections }) {
    assert(process.platform === "linux", "Peak memory can be read only on Linux.");
    const nats = await lab.nats();
    const project = await createProject(lab, definitionFiles(WORKLOAD.definitions), { nats });
    await project.cli(["sync-activity-definitions"]);
    const stream = await watchStream(nats);
    const receiver = await startReceiver(project, stream);
    const total = { events: 0, tasks: 0 };

    async function drain(count) {
      await turn(receiver, count, { ...WORKLOAD, connections });
      total.events += count;
      total.tasks += Math.ceil(count / WORKLOAD.oneIn);
      // A new process each time, so that its peak is that of this backlog.
      const router = await project.start(["--roles", "router"], { PORT: undefined });
      await until("the router", async () => router.requireAlive() ?? (await stream.routed()) === total.events, 100);
      const peak = router.peakMemory();
      await router.stop();
      await project.verify(total);
      return peak;
    }
    const counts = [size, Math.ceil(size / 10)];
    const results = await byTurns(counts, rounds, drain);
    const series = counts.map((count, index) => ({ name: `${count} events`, values: results[index] }));
    report.compare("Peak memory while draining a backlog", "MiB", series, { atMost: 1.2 });
  },
};

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { startForge } from "../lib/forge.js";
import { byTurns, timed, until } from "../lib/measure.js";
import { inProject } from "../lib/product.js";
import { createProject } from "../sides/ours.js";

const OUTCOMES = {
  warned: { state: "open", labels: 1, comments: 1 },
  closed: { state: "closed", labels: 0, comments: 1 },
  forgiven: { state: "open", labels: 0, comments: 2 },
  untouched: { state: "open", labels: 0, comments: 0 },
};

/** The example as it ships, but with caps that hold nothing and a calendar that cannot fire meanwhile. */
function definition() {
  const head = "trigger: { type: manual }\ngovernance: { max_tasks_per_run: 100000, max_tasks_per_hour: 1000000 }";
  return readFileSync(inProject("examples/stale.md"), "utf8").replace(/^trigger: .*/m, head);
}

async function startSide(lab, repositories, found) {
  const [forge, nats, temporal] = [await startForge(lab), await lab.nats(), await lab.temporal()];
  const project = await createProject(lab, { "activity-definitions/stale.md": definition() }, { nats, temporal });
  const process = await project.start([], { GITEA_URL: forge.url, GITEA_TOKEN: "token-of-the-benchmark" });

  async function runOnce() {
    const headers = { authorization: `Bearer ${project.env.ACTIVITY_API_TOKEN}`, "content-type": "application/json" };
    const address = `http://127.0.0.1:${project.port}/api/definitions/stale/run`;
    const reply = await fetch(address, { method: "POST", headers, body: "{}" });
    assert.ok(reply.ok, await reply.text());
    const open = () => project.database.count("SELECT count(*) FROM activity_runs WHERE finished_at IS NULL");
    await until("the sweep", async () => process.requireAlive() ?? (await open()) === 0);
  }

  async function sweep(count = found) {
    forge.fill(repositories, count);
    const ms = await timed(runOnce);
    assert.deepEqual([...forge.unknown], []);
    assert.equal(await project.database.count("SELECT count(*) FROM activity_runs WHERE status <> 'completed'"), 0);
    for (const { state, labels, comments, expected = "untouched" } of forge.issues) {
      assert.deepEqual({ state, labels: labels.length, comments: comments.length }, OUTCOMES[expected]);
    }
    return { ms, requests: forge.requests, perIssue: forge.requests / count, memory: process.peakMemory() };
  }
  return { name: `${repositories} repositories`, sweep };
}

export const stale = {
  title: "the stale example over an organisation, and over one a tenth of its size",
  size: 2000,
  smoke: 160,
  async run(lab, report, { rounds, size }) {
    const found = Math.ceil(size / 100);
    const [large, small] = [await startSide(lab, size, found * 10), await startSide(lab, Math.ceil(size / 10), found)];
    const sides = [large, small];
    // These first sweeps also warm both services up.
    const alike = await byTurns(sides, 1, ({ sweep }) => sweep(found));
    const results = await byTurns(sides, rounds, ({ sweep }) => sweep());
    const series = (turns, field) =>
      sides.map(({ name }, index) => ({ name, values: turns[index].map((one) => one[field]) }));

    report.compare(`Stale sweep that finds ${found} issues`, "requests", series(alike, "requests"), { atMost: 1.1 });
    report.compare("Stale sweep, for each issue found", "requests", series(results, "perIssue"), { atMost: 1.1 });
    report.compare("Stale sweep", "ms", series(results, "ms"), { atMost: 12 });
    if (results[0][0].memory)
      report.compare("Stale sweep, peak memory", "MiB", series(results, "memory"), { atMost: 2 });
  },
};

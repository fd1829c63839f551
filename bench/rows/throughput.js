import assert from "node:assert/strict";
import { send } from "../lib/load.js";
import { byTurns, until } from "../lib/measure.js";
import { eventsPerSecond, seriesOf } from "../lib/turns.js";
import { signedPush } from "../lib/workload.js";
import { startBaseline } from "../sides/baseline.js";
import { unlessUnavailable } from "../sides/install.js";
import { startN8n } from "../sides/n8n.js";
import { startOurs } from "../sides/ours.js";

const ITEMS = 5000;

/** From the webhook to the tracker. `targets` has the least ratio to each peer, by its name. */
async function compareRates(lab, report, options, { work, oneIn, targets, moreFiles }) {
  const workload = { definitions: 100, oneIn };
  const side = await startOurs(lab, workload, moreFiles);
  const others = [
    await startBaseline(lab, workload),
    await unlessUnavailable(report, "n8n", startN8n(lab, report, workload)),
  ];
  const [ours, ...peers] = await eventsPerSecond([side, ...others.flat()], workload, options);
  for (const peer of peers) report.compare(work, "/s", [ours, peer], { atLeast: targets[peer.name] });
  return { side, ours };
}

export const events = {
  title: "Events, of which 2% match",
  smoke: 4,
  run: (lab, report, options) =>
    compareRates(lab, report, options, { work: events.title, oneIn: 50, targets: { n8n: 20, baseline: 30 } }),
};

/** One push makes an issue in each of `count` repositories. */
function campaign(count) {
  const repos = Array.from({ length: count }, (_, index) => `acme/service${index}`);
  return `---
trigger: { type: event, event_type: github.push }
governance: { max_tasks_per_hour: 100000000, max_tasks_per_run: ${count} }
context_sources: [{ name: repos, type: static, value: ${JSON.stringify(repos)} }]
---
\`\`\`rule
id: review
for_each: context.repos
condition: event.repo_full_name == "acme/campaign"
task: { tracker: rest, repo: "{{ item }}", title: "Review {{ event.after }}", body: "See {{ event.compare_url }}" }
\`\`\`
`;
}

async function itemsPerSecond({ port, tracker, handled }, count) {
  const [events, issues] = [await handled(), tracker.issues.length];
  const start = await send(port, [signedPush("acme/campaign", "main")], 1);
  await until("the campaign", async () => tracker.issues.length >= issues + count && (await handled()) > events, 10);
  const seconds = (performance.now() - start) / 1000;
  assert.equal(new Set(tracker.issues.slice(issues).map(({ task }) => task)).size, count);
  assert.equal(tracker.issues.length, issues + count);
  return count / seconds;
}

export const runs = {
  title: "Runs, when every event matches",
  smoke: 4,
  async run(lab, report, options) {
    const count = options.smoke ? 20 : ITEMS;
    const moreFiles = { "activity-definitions/campaign.md": campaign(count) };
    const { side, ours } = await compareRates(lab, report, options, {
      work: runs.title,
      oneIn: 1,
      targets: { n8n: 2, baseline: 3 },
      moreFiles,
    });
    const [values] = await byTurns([side], options.rounds, () => itemsPerSecond(side, count));
    const series = [
      { ...seriesOf(side, values), name: "items" },
      { ...ours, name: "runs" },
    ];
    report.compare(`One run with ${count} items, planned and written`, "/s", series, { atLeast: 1 });
  },
};

// A running service with a history, and with something for each command and route to work on.
import { DEFINITIONS, definition, fill, historyFiles } from "../lib/history.js";
import { PATIENCE_MS } from "../lib/measure.js";
import { REFUSED_TITLE, startTracker } from "../lib/tracker.js";
import { prepareDeliveries } from "../lib/workload.js";
import { createProject } from "../sides/ours.js";

const EVENTS_PER_DEFINITION = 100;

function file(frontmatter, title, more = "") {
  return `---\n${frontmatter}\n---\n\`\`\`rule\nid: open\n${more}task: { repo: acme/ops, title: "${title}" }\n\`\`\`\n`;
}

function filesFor(events, uses) {
  const manual = "trigger: { type: manual }";
  const own = {
    "by-hand": file(manual, "By hand"),
    failing: file(manual, REFUSED_TITLE),
    gated: file(`${manual}\ngovernance: { approval: always }`, "Gated"),
    capped: file(`${manual}\ngovernance: { max_tasks_per_run: 1 }`, "Part {{ item }}", 'for_each: "[1, 2]"\n'),
    waiting: file(manual, "After a day", "wait: { for: 1d }\n"),
    yearly: file('trigger: { type: cron, cron: "0 9 1 1 *" }', "Yearly"),
  };
  for (let index = 0; index < uses; index++) {
    own[`once-${index}`] = file("trigger: { type: scheduled, at: 2099-01-01T09:00:00Z }", "Once");
  }
  const [{ parts }] = prepareDeliveries(1, { definitions: 1, oneIn: 1 });
  const body = Buffer.concat(parts).toString().split("\r\n\r\n")[1];
  const test = "```test\nname: no match\nevent: { repo_full_name: acme/other }\nexpect: { tasks: [] }\n```\n";
  const history = Object.entries(historyFiles(Math.max(DEFINITIONS, Math.floor(events / EVENTS_PER_DEFINITION))));
  return {
    ...Object.fromEntries(history.map(([path, text]) => [path, text + test])),
    ...Object.fromEntries(Object.entries(own).map(([id, text]) => [`activity-definitions/${id}.md`, text])),
    "event-types/bench.ping.md":
      "---\ntype: bench.ping\nversion: 1\npublisher: bench\nattributes:\n  note: { type: string }\n---\n",
    "drafts/rule3.md": definition(3, "Look at {{ event.branch }}"),
    "push.json": JSON.stringify({ headers: { "x-github-event": "push" }, body }),
  };
}

export async function createSite(lab, name, events, uses) {
  const files = filesFor(events, uses);
  const parts = { nats: await lab.nats(), temporal: await lab.temporal(), tracker: await startTracker(lab) };
  const project = await createProject(lab, files, parts);
  await project.cli(["sync-activity-definitions"]);
  await fill(project.database, events);
  await project.start([]);

  /** `route` is like `POST /api/runs/{id}/pause`. Any status but a 2xx throws. */
  async function request(route, id, body) {
    const [method, path] = route.replace("{id}", encodeURIComponent(id)).split(" ");
    const response = await fetch(`http://127.0.0.1:${project.port}${path}`, {
      method,
      headers: { authorization: `Bearer ${project.env.ACTIVITY_API_TOKEN}` },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} was answered with ${response.status}: ${text}`);
    return response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
  }
  return { ...project, lab, name, files, request };
}

// Table sources: what the trigger costs the application, and how fast and in how much memory its changes become events.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { byTurns, median, timed, until } from "../lib/measure.js";
import { startTracker } from "../lib/tracker.js";
import { createProject } from "../sides/ours.js";

const CUSTOMERS = 10_000;
const OUTBOX = "activity_core.activity_core_crm_outbox";

const FILES = {
  "event-types/crm.customer.changed.md": `---
type: crm.customer.changed
publisher: acme/crm
attributes: { id: int, name: string, plan: string, previous_plan: string, seats: int }
---
\`\`\`mapping
source: crm
table: public.watched
columns: [id, name, plan, seats]
attributes:
  id: payload.new.id
  name: payload.new.name
  plan: payload.new.plan
  previous_plan: payload.old.plan
  seats: payload.new.seats
\`\`\`
`,
  "activity-definitions/onboarding.md": `---
name: Onboarding
trigger: { type: event, event_type: crm.customer.changed }
governance: { max_tasks_per_hour: 1000000 }
---
\`\`\`rule
id: onboard
condition: event.plan == "enterprise" && event.previous_plan != "enterprise"
task: { repo: acme/success, title: "Onboard {{ event.name }}" }
\`\`\`
`,
};

/** Two tables that are alike, of which one gets the trigger. */
async function applicationDatabase(lab) {
  const database = await lab.database();
  for (const table of ["bare", "watched"]) {
    await database.query(`
      CREATE TABLE ${table} (id bigint PRIMARY KEY, name text, email text, plan text, seats int, updated_at timestamptz);
      INSERT INTO ${table} SELECT id, 'Customer ' || id, id || '@example.com', 'team', 1, now()
      FROM generate_series(0, ${CUSTOMERS - 1}) AS id; ANALYZE ${table}`);
  }
  return database;
}

async function triggerCost(theirs, report, { rounds, size }) {
  const change = "SET seats = seats + 1, updated_at = now()";
  const updates = Math.ceil(size / 20);
  async function oneByOne(table) {
    for (let id = 0; id < updates; id++)
      await theirs.query(`UPDATE ${table} ${change} WHERE id = $1`, [id % CUSTOMERS]);
  }
  const cases = [
    ["An update of one row, with its commit", updates, oneByOne, { atMost: 1.5 }],
    [`Each row of an update of ${CUSTOMERS}`, CUSTOMERS, (table) => theirs.query(`UPDATE ${table} ${change}`)],
  ];
  for (const [work, count, write, target] of cases) {
    const results = await byTurns(["watched", "bare"], 3 * rounds, async (table) => {
      const ms = await timed(() => write(table));
      assert.equal(await theirs.count(`SELECT count(*) FROM ${OUTBOX}`), table === "watched" ? count : 0);
      await theirs.query(`TRUNCATE ${OUTBOX}`);
      return (1000 * ms) / count;
    });
    const series = ["with the trigger", "bare"].map((name, index) => ({ name, values: results[index] }));
    report.compare(work, "µs", series, target);
  }
}

async function drainBacklogs(project, theirs, report, { rounds, size }) {
  const newest = () => project.database.count("SELECT coalesce(max(seq), 0) FROM events");
  const isEmpty = async (database, table) => (await database.query(`SELECT FROM ${table} LIMIT 1`)).length === 0;
  let total = 0;

  async function drain(count) {
    for (let left = count; left > 0; left -= CUSTOMERS) {
      await theirs.query("UPDATE watched SET seats = seats + 1 WHERE id < $1", [left]);
    }
    const before = await newest();
    // A new process each time, so that its peak is that of this backlog.
    const service = await project.start(["--roles", "ingest,router"]);
    const [start, early] = [performance.now(), (await newest()) - before];
    await until("the events", async () => service.requireAlive() ?? (await newest()) - before >= count, 50);
    const rate = (1000 * (count - early)) / (performance.now() - start);
    await until(
      "the outboxes",
      async () => (await isEmpty(theirs, OUTBOX)) && isEmpty(project.database, "event_outbox"),
    );
    const peak = service.peakMemory();
    await service.stop();
    total += count;
    assert.equal(await project.database.count("SELECT count(*) FROM events"), total);
    return { rate, peak };
  }
  const counts = [size, Math.ceil(size / 10)];
  const results = await byTurns(counts, rounds, drain);
  const rates = { name: "activity-core", values: results[0].map(({ rate }) => rate) };
  report.compare("Changes into stored events", "/s", [rates, { name: "target", values: [2000] }], { atLeast: 1 });
  const peaks = counts.map((count, index) => ({
    name: `${count} changes`,
    values: results[index].map(({ peak }) => peak),
  }));
  report.compare("Peak memory while draining a table's outbox", "MiB", peaks, { atMost: 1.2 });
}

async function commitToTracker(project, theirs, { issues }, report, { rounds, size }) {
  const service = await project.start([]);
  async function upgrade() {
    const id = issues.length;
    // Uneven, so that changes do not fall in step with the reader.
    await sleep(150 + ((id * 37) % 100));
    const start = performance.now();
    await theirs.query("UPDATE watched SET plan = 'enterprise' WHERE id = $1", [id]);
    const { task, at } = await until("the issue", () => service.requireAlive() ?? issues[id], 5);
    assert.equal(task, `acme/success: Onboard Customer ${id}`);
    return at - start;
  }
  const count = Math.ceil(size / 4000);
  const medians = [];
  for (let round = 0; round < rounds; round++) {
    const times = [];
    while (times.length < count) times.push(await upgrade());
    medians.push(median(times));
  }
  const series = [
    { name: "activity-core", values: medians },
    { name: "target", values: [250] },
  ];
  report.compare(`Median of ${count} from commit to tracker`, "ms", series, { atMost: 1 });
}

export const rows = {
  title: "a table's changes: the trigger's cost, their rate and memory, and the time from commit to tracker",
  size: 100_000,
  smoke: 2000,
  async run(lab, report, options) {
    assert(process.platform === "linux", "Peak memory can be read only on Linux.");
    const theirs = await applicationDatabase(lab);
    const parts = { nats: await lab.nats(), temporal: await lab.temporal(), tracker: await startTracker(lab) };
    const project = await createProject(lab, FILES, parts);
    project.env.SOURCE_DATABASE_URL_CRM = theirs.url;
    await project.cli(["connect", "postgres", "crm"]);
    await project.cli(["sync-activity-definitions"]);

    await triggerCost(theirs, report, options);
    await drainBacklogs(project, theirs, report, options);
    await commitToTracker(project, theirs, parts.tracker, report, options);
  },
};

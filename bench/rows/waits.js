import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { cpuMs, memoryOf } from "../lib/lab.js";
import { send } from "../lib/load.js";
import { byTurns, until } from "../lib/measure.js";
import { startTracker } from "../lib/tracker.js";
import { signedPush } from "../lib/workload.js";
import { createProject, watchStream } from "../sides/ours.js";

const FEW = 100;
const AT_MOST = { atMost: 1.2 };
const LATEST_MS = 2000;
/** V8 gives memory back in the first seconds of quiet, which is no cost of idling. */
const SETTLE_MS = 20_000;

function rule(id, condition, end) {
  return `\`\`\`rule
id: ${id}
condition: ${condition}
wait:
  ${end}
  key: "{{ event.repo_full_name }}"
  cancel_on: [{ event_type: github.push, condition: event.branch == "done" }]
task: { tracker: rest, title: Nothing has happened }
\`\`\`
`;
}

/** A push to `main` starts a long wait for its repository, and one to a branch that is named after a time a short one. */
const DEFINITION = `---
trigger: { type: event, event_type: github.push }
---
${rule("long", 'event.branch == "main"', "for: 30d")}
${rule("short", 'event.branch.startsWith("20")', 'until: "{{ event.branch }}"')}`;

/** Each with its event and its run, as a day ago. Sending them would take hours. */
function addWaits({ query }, count) {
  return query(`
    WITH event AS (
      INSERT INTO events (id, publisher, type, version, timestamp, received_at, attributes, incomplete, revision, chain)
      SELECT name, 'github/webhook', 'github.push', 1, at, at,
             json_build_object('repo_full_name', 'acme/' || name, 'branch', 'main'), '{}', 1, '{}'
      FROM (SELECT md5(random()::text) AS name, now() - interval '1 day' AS at FROM generate_series(1, ${count})) made
      RETURNING seq, id, received_at AS at
    ), run AS (
      INSERT INTO activity_runs (id, definition_id, lineage, revision, summary, cause_id, event_seqs, cause_order, chain,
                                 priority, status, outcomes, created_at, started_at, planned_at, finished_at)
      SELECT id, 'quiet', 'quiet', 1, 'github.push', id, ARRAY[seq], seq, '{}', 50, 'completed', '[]', at, at, at, at FROM event)
    INSERT INTO rule_waits (id, run_id, lineage, rule_id, item, key, started_at, cause_order, until, status, due_at)
    SELECT 'wait-' || id, id, 'quiet', 'long', '', 'acme/' || id, at, seq, due, 'waiting', due
    FROM event, LATERAL (SELECT at + interval '30 days' + seq * interval '1 second' AS due) deadline`);
}

async function startSide(lab, open) {
  const parts = { nats: await lab.nats(), temporal: await lab.temporal(), tracker: await startTracker(lab) };
  const { cli, start, port, database } = await createProject(
    lab,
    { "activity-definitions/quiet.md": DEFINITION },
    parts,
  );
  await cli(["sync-activity-definitions"]);
  await addWaits(database, open);
  await database.query("VACUUM ANALYZE");
  const process = await start([]);
  // As after `connect`, so that the end of a wait includes the question whether catch-up is behind.
  await database.query(
    "INSERT INTO watched_hooks (tracker, name, path, api_url) VALUES ('github', 'acme', '/orgs/acme/hooks/1', 'http://127.0.0.1')",
  );
  const { routed } = await watchStream(parts.nats);
  return { name: `${open} open waits`, open, port, process, database, routed, tracker: parts.tracker };
}

const newRepositories = (count) => Array.from({ length: count }, () => `acme/${randomUUID()}`);

/** Pushes once to each repository, and gives the microseconds for each push until the service is done with them all. */
async function push(side, repos, branch, connections, isDone = () => true) {
  const deliveries = repos.map((repo) => signedPush(repo, branch));
  const total = (await side.routed()) + repos.length;
  const start = await send(side.port, deliveries, connections);
  const handled = async () => side.process.requireAlive() ?? ((await side.routed()) === total && isDone());
  await until(`${side.name} to handle ${repos.length} events`, handled, 3);
  return ((performance.now() - start) / repos.length) * 1000;
}

/** Each gives the microseconds for one event, and leaves as many waits open as it found. */
const EVENTS = {
  async "starts a wait"(side, { connections, smoke }) {
    const { query, count } = side.database;
    const repos = newRepositories(smoke ? 2 : 20);
    const unfinished = "SELECT count(*) FROM activity_runs WHERE status IN ('pending', 'running')";
    const time = await push(side, repos, "main", connections, async () => (await count(unfinished)) === 0);
    const started =
      "DELETE FROM rule_waits WHERE lineage = 'quiet' AND rule_id = 'long' AND key = ANY($1) RETURNING status";
    assert.deepEqual(await query(started, [repos]), Array(repos.length).fill({ status: "waiting" }));
    return time;
  },
  async "cancels a wait"(side, { connections }) {
    const { query } = side.database;
    // The ids are random, so these are spread over the whole table.
    const waits = await query(`SELECT id, key FROM rule_waits WHERE status = 'waiting' ORDER BY id LIMIT ${FEW}`);
    const [ids, repos] = ["id", "key"].map((column) => waits.map((wait) => wait[column]));
    const time = await push(side, repos, "done", connections);
    const ended = await query("DELETE FROM rule_waits WHERE id = ANY($1) RETURNING status", [ids]);
    assert.deepEqual(ended, Array(FEW).fill({ status: "cancelled" }));
    await addWaits(side.database, FEW);
    return time;
  },
  "does neither": (side, { connections, smoke }) => push(side, newRepositories(smoke ? 10 : 500), "work", connections),
};

/** Milliseconds from a wait's deadline until its task is at the tracker. */
async function lateness(side) {
  const { issues } = side.tracker;
  const [made, deadline] = [issues.length, Math.ceil(Date.now() / 1000) * 1000 + 1000];
  await push(side, newRepositories(1), new Date(deadline).toISOString(), 1);
  const { at } = await until("the end of a wait", () => side.process.requireAlive() ?? issues[made]);
  const late = Date.now() - (performance.now() - at) - deadline;
  assert(late >= 0, "A wait has ended before its time.");
  return late;
}

/** The processor time of the service and of its connections to Postgres. Each side idles at the same time. */
async function idleCost({ process, database }, ms) {
  async function times() {
    const backends = await database.query(`
      SELECT pid FROM pg_stat_activity
      WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`);
    return new Map([process, ...backends].map(({ pid }) => [pid, cpuMs(pid)]));
  }
  // A connection may close, so each is read several times.
  let [last, sum] = [await times(), 0];
  for (let part = 0; part < 12; part++) {
    await sleep(ms / 12);
    const now = await times();
    for (const [pid, time] of now) sum += Math.max(time - (last.get(pid) ?? 0), 0);
    last = now;
  }
  return sum;
}

export const waits = {
  title: "an event and an idle minute with many open waits and with 100, and how soon a wait ends",
  size: 100_000,
  smoke: 200,
  async run(lab, report, options) {
    assert(process.platform === "linux", "Processor time and memory can be read only on Linux.");
    const { rounds, size, smoke } = options;
    assert(size >= FEW, `The size must be at least ${FEW}.`);
    const sides = [await startSide(lab, size), await startSide(lab, FEW)];
    const series = (results) => sides.map(({ name }, index) => ({ name, values: results[index] }));
    const memory = (field) => series(sides.map((side) => [memoryOf(side.process.pid, field)]));

    for (const [what, turn] of Object.entries(EVENTS)) {
      // A turn without a run is short, so it takes more of them.
      const turns = smoke ? 1 : rounds * (what === "starts a wait" ? 6 : 20);
      await byTurns(sides, Math.ceil(turns / rounds / 3), (side) => turn(side, options));
      const results = await byTurns(sides, turns, (side) => turn(side, options));
      report.compare(`An event that ${what}`, "µs", series(results), AT_MOST);
    }
    report.compare("Peak memory after those events", "MiB", memory("VmHWM"), AT_MOST);

    // So that both sides have loaded all that a task needs.
    await lateness(sides[1]);
    const [late] = await byTurns([sides[0]], smoke ? 1 : 5 * rounds, lateness);
    const slowest = { name: `slowest of ${late.length}`, values: [Math.max(...late)] };
    const allowed = { name: "allowed", values: [LATEST_MS] };
    report.compare("From a wait's deadline to the tracker", "ms", [slowest, allowed], { atMost: 1 });

    await sleep(smoke ? 0 : SETTLE_MS);
    const minutes = await byTurns([sides], rounds, () =>
      Promise.all(sides.map((side) => idleCost(side, smoke ? 1200 : 60_000))),
    );
    const idle = series(sides.map((_, index) => minutes[0].map((minute) => minute[index])));
    report.compare("Processor time in an idle minute", "ms", idle, AT_MOST);
    report.compare("Memory after that minute", "MiB", memory("VmRSS"), AT_MOST);

    for (const { database, open } of sides) {
      assert.equal(await database.count("SELECT count(*) FROM rule_waits WHERE status = 'waiting'"), open);
    }
    assert.equal(sides[0].tracker.issues.length, late.length);
  },
};

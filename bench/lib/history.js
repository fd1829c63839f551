// A made-up history, written straight into the tables: sending a million deliveries would take too long.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { inProject } from "./product.js";

const COUNTS = readFileSync(inProject("prisma/migrations/0068_activity_counts.sql"), "utf8");

/** The history's runs are of `rule0` and those after it, up to this many. */
export const DEFINITIONS = 20;
/** Those of them that have the open work. */
export const [WAITING, GATED, CAPPED] = ["rule5", "rule6", "rule7"];
/** With a number, the address of an issue. */
export const ISSUES = "https://git.example/acme/app/issues/";

/** The ids of the history are made from words such as `event500` in this way. */
export function md5(text) {
  return createHash("md5").update(text).digest("hex");
}

export function definition(index, title = "Review {{ event.branch }}") {
  const condition = `event.repo_full_name == "acme/app${index}" && event.on_default_branch`;
  const rule = `id: open\ncondition: ${condition}\ntask: { key: "{{ event.branch }}", title: "${title}" }`;
  return `---\ntrigger: { type: event, event_type: gitea.push }\n---\n\`\`\`rule\n${rule}\n\`\`\`\n`;
}

export function historyFiles(count) {
  const entry = (_, index) => [`activity-definitions/rule${index}.md`, definition(index)];
  return Object.fromEntries(Array.from({ length: count }, entry));
}

const TABLES = "events event_repeats activity_runs task_spawn_log rule_waits approvals approval_tasks".split(" ");

/**
 * Over 29 days. One event in five has a run with one step, and two thirds of those opened an issue. A few failed.
 * With `openWork`, some definitions also have waits, approvals and held tasks, and some deliveries gave no event.
 */
export async function fill(database, size, { openWork = false } = {}) {
  const { query } = database;
  // Without triggers and foreign keys, and with the indexes built at the end, it takes a fraction of the time.
  await query(
    "SET session_replication_role = replica; SET synchronous_commit = off; SET maintenance_work_mem = '256MB'",
  );
  const indexes = await query(
    `SELECT indexname, indexdef FROM pg_indexes
     WHERE tablename = ANY($1) AND indexname NOT IN (SELECT conname FROM pg_constraint)`,
    [TABLES],
  );
  await query(`DROP INDEX ${indexes.map(({ indexname }) => indexname)}`);
  await addEvents(database, size);
  await addRuns(database, openWork);
  if (openWork) await addOpenWork(database, size);
  for (const { indexdef } of indexes) await query(indexdef);
  // The charts' counts, as an upgrade makes them.
  await query(COUNTS.slice(COUNTS.indexOf("WITH past")));
  await query(`SELECT setval('cause_order', ${size}); RESET ALL`);
  await query("VACUUM ANALYZE");
}

/** Of 50 events, one is a tag, two are about an issue, and the rest are pushes. */
async function addEvents({ query }, size) {
  await query(`
    INSERT INTO events (seq, id, publisher, type, version, timestamp, received_at, repo, number, attributes, incomplete,
                        delivery_id, revision, chain)
    SELECT n, md5('event' || n), 'gitea/webhook',
           CASE WHEN n % 50 = 1 THEN 'gitea.tag.created' WHEN number IS NULL THEN 'gitea.push' ELSE 'gitea.issue.edited' END,
           1, at, at, repo, number,
           CASE WHEN number IS NULL
             THEN json_build_object('repo_full_name', repo, 'private', false, 'sender', 'ana', 'branch', 'b' || n % 7,
                                    'on_default_branch', n % 5 = 0, 'head_message', repeat(md5(n::text), 6))
             ELSE json_build_object('repo_full_name', repo, 'private', false, 'sender', 'ana', 'issue_number', number,
                                    'issue_title', 'Review ' || number, 'html_url', '${ISSUES}' || number) END,
           '{}', md5('delivery' || n), (SELECT max(id) FROM catalogue_revisions), '{}'
    FROM generate_series(1, ${size}) n,
      LATERAL (SELECT now() - interval '29 days' * (1 - n::float / ${size}) AS at,
                      CASE WHEN n % 50 IN (2, 3) THEN n / 100 + 1 END AS number) moment,
      LATERAL (SELECT 'acme/app' || CASE WHEN number IS NULL THEN (n / 5 % ${DEFINITIONS})::text ELSE '' END AS repo) place`);
  await query(`INSERT INTO event_repeats SELECT md5('repeat' || n), n FROM generate_series(20, ${size}, 20) n`);
}

async function addRuns({ query }, openWork) {
  const isOpen = `${openWork} AND seq / ${5 * DEFINITIONS} % 3 > 0`;
  await query(`
    INSERT INTO activity_runs (id, definition_id, lineage, revision, summary, cause_id, event_seqs, cause_order, chain, priority,
                               status, outcomes, created_at, started_at, planned_at, finished_at)
    SELECT 'run-' || id, name, name, revision, type, 'event gitea/webhook ' || id, ARRAY[seq], seq, '{}', 50,
           coalesce(open, CASE WHEN seq % 31 = 0 THEN 'failed' ELSE 'completed' END),
           '[{"rule": "open", "outcome": "matched", "reason": null}]',
           received_at, received_at, received_at, CASE WHEN open IS NULL THEN received_at END
    FROM events, LATERAL (SELECT 'rule' || seq / 5 % ${DEFINITIONS} AS name) named,
      LATERAL (SELECT CASE WHEN ${isOpen} AND name = '${GATED}' THEN 'waiting_for_approval'
                           WHEN ${isOpen} AND name = '${CAPPED}' THEN 'running' END AS open) state
    WHERE seq % 5 = 0 ORDER BY seq`);
  await query(`
    INSERT INTO task_spawn_log (id, run_id, tracker, cause_id, lineage, rule_id, item, step_id, direction, phase, action, rollback,
                                leads, input, repo, status, outcome, issue_number, issue_url, issue_state, created_at, finished_at)
    SELECT md5(id), id, 'gitea', cause_id, lineage, 'open', '', 'task', 'do', 'main', 'issue.upsert', 'none', true,
           json_build_object('repo', 'acme/app', 'title', 'Review ' || seq, 'body', '', 'key', 'b' || seq % 7,
                             'labels', '[]'::json, 'assignees', '[]'::json), 'acme/app',
           CASE status WHEN 'completed' THEN 'done' WHEN 'running' THEN 'held' ELSE status END,
           CASE WHEN made THEN 'created' WHEN done THEN 'repeated' END,
           CASE WHEN done THEN seq / 3 END, CASE WHEN done THEN '${ISSUES}' || seq / 3 END,
           CASE WHEN made AND seq % 11 = 0 THEN 'open' WHEN made THEN 'closed' END, created_at, finished_at
    FROM activity_runs, LATERAL (SELECT status = 'completed' AS done, status = 'completed' AND seq % 3 > 0 AS made) how
    WHERE NOT (${openWork} AND lineage = '${WAITING}') ORDER BY seq`);
}

async function addOpenWork({ query }, size) {
  await query(`
    INSERT INTO rule_waits (id, run_id, lineage, rule_id, item, key, started_at, cause_order, until, status, due_at, ended_at, ended_by)
    SELECT 'wait-' || md5(id), id, lineage, 'open', '', 'key ' || seq, created_at, cause_order, until,
           CASE WHEN open THEN 'waiting' ELSE 'cancelled' END, CASE WHEN open THEN until END,
           CASE WHEN NOT open THEN created_at END, CASE WHEN NOT open THEN 'ana' END
    FROM activity_runs, LATERAL (SELECT created_at + interval '60 days' AS until, seq / ${DEFINITIONS} % 3 > 0 AS open) state
    WHERE lineage = '${WAITING}' ORDER BY seq`);
  await query(`
    WITH asked AS (
      INSERT INTO approvals (id, run_id, lineage, status, created_at, expires_at)
      SELECT 'approval-' || md5(id), id, lineage, CASE WHEN finished_at IS NULL THEN 'pending' ELSE 'approved' END,
             created_at, created_at + interval '60 days'
      FROM activity_runs WHERE lineage = '${GATED}' ORDER BY seq RETURNING *)
    INSERT INTO approval_tasks (id, approval_id, position, step_ids, status, decided_by, decided_at)
    SELECT id || '-1', id, 1, ARRAY[md5(run_id)], status,
           CASE WHEN status = 'approved' THEN 'ana' END, CASE WHEN status = 'approved' THEN created_at END
    FROM asked`);
  await query(`
    INSERT INTO parked_messages (id, payload, reason)
    SELECT md5('parked' || n), json_build_object('id', md5('unknown' || n), 'type', 'crm.deal'), 'There is no event type crm.deal.'
    FROM generate_series(1, ${size} / 100) n`);
  // The product keeps the latest 200 of each status, and counts the rest.
  await query(`
    INSERT INTO refused_deliveries (source, status, reason, delivery_id, received_at)
    SELECT 'gitea', status, 'It gives no event.', md5('refused' || status || n), now() - interval '1 day'
    FROM generate_series(1, least(${size} / 50, 200)) n, unnest('{401, 422}'::int[]) status`);
  await query(
    `INSERT INTO refusal_counts SELECT 'gitea', status, ${size} / 50 FROM unnest('{401, 422}'::int[]) status`,
  );
}

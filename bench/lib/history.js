// A made-up history, written straight into the tables: sending a million deliveries would take too long.
import { createHash } from "node:crypto";

/** The history's runs are of `rule0` and those after it, up to this many. */
export const DEFINITIONS = 20;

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

/** Over 29 days. One event in five has a run with one step, a third of which opened an issue. A few failed. */
export async function fill({ query }, size) {
  await query(`
    INSERT INTO events (seq, id, publisher, type, version, timestamp, received_at, attributes, incomplete, delivery_id, revision, chain)
    SELECT n, md5('event' || n), 'gitea/webhook', CASE WHEN n % 50 = 1 THEN 'gitea.tag.created' ELSE 'gitea.push' END, 1, at, at,
           json_build_object('repo_full_name', 'acme/app' || n / 5 % ${DEFINITIONS}, 'private', false, 'sender', 'ana',
             'branch', 'b' || n % 7, 'on_default_branch', n % 5 = 0, 'head_message', repeat(md5(n::text), 6)),
           '{}', md5('delivery' || n), (SELECT max(id) FROM catalogue_revisions), '{}'
    FROM generate_series(1, ${size}) n, LATERAL (SELECT now() - interval '29 days' * (1 - n::float / ${size}) AS at) moment`);
  await query("INSERT INTO event_repeats SELECT md5('repeat' || seq), seq FROM events WHERE seq % 20 = 0");
  await query(`
    INSERT INTO activity_runs (id, definition_id, lineage, revision, summary, cause_id, event_seqs, cause_order, chain, priority,
                               status, outcomes, created_at, started_at, planned_at, finished_at)
    SELECT 'run-' || id, name, name, revision, type, 'event gitea/webhook ' || id, ARRAY[seq], seq, '{}', 50,
           CASE WHEN seq % 47 = 0 THEN 'failed' ELSE 'completed' END, '[{"rule": "open", "outcome": "matched", "reason": null}]',
           received_at, received_at, received_at, received_at
    FROM events, LATERAL (SELECT 'rule' || seq / 5 % ${DEFINITIONS} AS name) named WHERE seq % 5 = 0 ORDER BY seq`);
  await query(`
    INSERT INTO task_spawn_log (id, run_id, tracker, cause_id, lineage, rule_id, item, step_id, direction, phase, action, rollback,
                                leads, input, repo, status, outcome, issue_number, issue_url, issue_state, created_at, finished_at)
    SELECT md5(id), id, 'gitea', cause_id, lineage, 'open', '', 'task', 'do', 'main', 'issue.upsert', 'none', true,
           json_build_object('repo', 'acme/app', 'title', 'Review ' || seq, 'body', ''), 'acme/app',
           CASE WHEN done THEN 'done' ELSE 'failed' END,
           CASE WHEN made THEN 'created' WHEN done THEN 'repeated' END,
           CASE WHEN done THEN seq / 3 END, CASE WHEN done THEN 'https://git.example/acme/app/issues/' || seq / 3 END,
           CASE WHEN made AND seq % 11 = 0 THEN 'open' WHEN made THEN 'closed' END, created_at, finished_at
    FROM activity_runs, LATERAL (SELECT status = 'completed' AS done, status = 'completed' AND seq % 3 = 0 AS made) how
    ORDER BY seq`);
  await query(`SELECT setval('cause_order', ${size})`);
  await query("VACUUM ANALYZE");
}

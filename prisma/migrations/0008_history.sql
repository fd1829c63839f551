-- What `explain` looks up.
CREATE INDEX repeats_by_event ON event_repeats (event_seq);
CREATE INDEX entries_by_revision ON catalogue_entries (from_revision);

-- The filters of the lists. Most runs are completed and most steps are no tasks, and those rows stay out.
CREATE INDEX runs_not_completed ON activity_runs (lineage, status, seq) WHERE status <> 'completed';
CREATE INDEX ledger_not_done ON task_spawn_log (lineage, status, seq) WHERE status <> 'done';
CREATE INDEX ledger_by_issue_state ON task_spawn_log (issue_state, seq) WHERE issue_state IS NOT NULL;
CREATE INDEX ledger_tasks ON task_spawn_log (seq) WHERE issue_state IS NOT NULL OR status NOT IN ('done', 'skipped');
CREATE INDEX ledger_tasks_by_lineage ON task_spawn_log (lineage, seq)
  WHERE issue_state IS NOT NULL OR status NOT IN ('done', 'skipped');

-- Where `backtest` and `replay` start. Events are stored roughly in order of time, so this is tiny and cheap to keep.
CREATE INDEX events_by_time ON events USING brin (timestamp) WITH (autosummarize = on);

-- One row for each entry of ACTIVITY_DEFINITION_REPOS.
CREATE TABLE definition_repos (
  name          text PRIMARY KEY,
  url           text NOT NULL,
  branch        text,
  folder        text NOT NULL,
  version       integer NOT NULL DEFAULT 0,
  commit        text,
  synced_with   text,
  checked_at    timestamptz,
  due_at        timestamptz NOT NULL DEFAULT now(),
  error         text,
  failing_since timestamptz,
  problems      json NOT NULL DEFAULT '[]',
  alerts        json NOT NULL DEFAULT '[]'
);

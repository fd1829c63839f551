-- What the chart of activity counts, without reading the tables themselves.
CREATE INDEX events_by_arrival ON events (received_at);
CREATE INDEX runs_by_creation ON activity_runs (created_at);
CREATE INDEX runs_by_failure ON activity_runs (finished_at) WHERE status = 'failed';
CREATE INDEX ledger_by_issue_time ON task_spawn_log (finished_at) WHERE issue_state IS NOT NULL;

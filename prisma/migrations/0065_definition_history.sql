-- A definition's occurrences and requests, among however many runs its events have caused.
CREATE INDEX runs_without_event ON activity_runs (lineage, seq) WHERE event_seqs = '{}';

-- When a definition last acted. These outcomes are those of steps that changed nothing.
CREATE INDEX ledger_acted ON task_spawn_log (lineage, finished_at)
  WHERE status = 'done' AND outcome !~ '^(stale|ignored|unchanged|already_|nothing_|nobody_)';

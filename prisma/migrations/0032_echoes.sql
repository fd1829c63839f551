ALTER TABLE tracker_writes ADD COLUMN assignees text[] NOT NULL DEFAULT '{}';

-- An echo has the chain and the private reads of the step that wrote it, which a backtest or a replay goes by.
UPDATE events
SET chain = run.chain || run.definition_id,
    private_reads = ARRAY(
      SELECT DISTINCT (read::jsonb - 'rule')::text FROM unnest(run.private_reads || step.private_reads) AS read
      WHERE coalesce(read::jsonb ->> 'rule', step.rule_id) = step.rule_id)
FROM task_spawn_log step JOIN activity_runs run ON run.id = step.run_id
WHERE step.id = events.echo_of AND NOT run.pruned;

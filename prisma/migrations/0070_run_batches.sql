-- A plain run that has no workflow of its own may share one with others. `batch_id` is then that workflow's id.
ALTER TABLE activity_runs ADD COLUMN batchable boolean NOT NULL DEFAULT false, ADD COLUMN batch_id text;

-- The highest number of a run's steps is how many of them were counted, so the next step need not count them again.
UPDATE task_spawn_log step SET admitted_no = place
FROM (
  SELECT step.id, row_number() OVER (PARTITION BY run_id ORDER BY admitted_no) AS place
  FROM activity_runs run JOIN task_spawn_log step ON run_id = run.id
  WHERE run.status <> 'completed' AND admitted_no IS NOT NULL
) counted
WHERE step.id = counted.id AND admitted_no <> place;
CREATE INDEX ledger_admitted ON task_spawn_log (run_id, admitted_no) WHERE admitted_no IS NOT NULL;

-- The hourly cap counts a task at the time of its cause, and no longer at the time when it is written.
ALTER TABLE activity_runs ADD COLUMN counted_at timestamptz NOT NULL DEFAULT now();
UPDATE activity_runs SET counted_at = greatest(created_at, throttled_until) WHERE status <> 'completed' AND NOT pruned;

CREATE TABLE cap_counts (
  lineage text NOT NULL,
  minute  integer NOT NULL,
  tasks   integer NOT NULL,
  PRIMARY KEY (lineage, minute)
);
INSERT INTO cap_counts
SELECT lineage, floor(extract(epoch FROM admitted_at) / 60), count(*) FROM task_spawn_log
WHERE admitted_no IS NOT NULL GROUP BY 1, 2;
DROP INDEX ledger_admitted;

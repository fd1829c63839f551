-- Each definition.run step with the run that it started.
CREATE INDEX runs_by_parent_step ON activity_runs (cause_id) WHERE cause_id LIKE 'step %';
CREATE VIEW nested_runs AS
  SELECT step.run_id, step.id AS step_id, step.status AS step_status, child.id AS child_id
  FROM task_spawn_log step
  JOIN activity_runs child ON child.cause_id = 'step ' || step.id AND child.cause_id LIKE 'step %'
  WHERE step.action = 'definition.run';

-- How a task's issue was last seen. A task has a row once it has changed, or from the start if it has a due date.
CREATE TABLE task_states (
  task_id    text PRIMARY KEY,
  fields     json NOT NULL DEFAULT '{}',
  fields_at  timestamptz,
  state_at   timestamptz,
  due        text,
  due_chain  text[] NOT NULL DEFAULT '{}',
  overdue_at timestamptz
);
CREATE INDEX tasks_falling_due ON task_states (overdue_at) WHERE overdue_at IS NOT NULL;

-- What people did to a run, for its timeline.
CREATE TABLE run_decisions (
  seq        bigserial PRIMARY KEY,
  run_id     text NOT NULL REFERENCES activity_runs (id) ON DELETE CASCADE,
  control    text NOT NULL,
  decided_by text,
  message    text NOT NULL,
  step_ids   text[] NOT NULL DEFAULT '{}',
  decided_at timestamptz NOT NULL
);
CREATE INDEX run_decisions_by_run ON run_decisions (run_id, seq);

-- When a worker first took the step up. Steps from before this migration have none.
ALTER TABLE task_spawn_log ADD COLUMN started_at timestamptz;

-- What a press of a button in the console came to.
CREATE TABLE console_notices (
  session_hash text NOT NULL REFERENCES console_sessions (hash) ON DELETE CASCADE,
  press        text NOT NULL,
  notice       json,
  shown        boolean NOT NULL DEFAULT false,
  at           timestamptz NOT NULL,
  PRIMARY KEY (session_hash, press)
);

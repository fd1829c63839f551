-- The worker processes. Each renews its row while it lives, and removes it when it stops.
CREATE TABLE workers (
  id           text PRIMARY KEY,
  capabilities text[] NOT NULL,
  runs_with    text,
  specialist   boolean NOT NULL,
  alive_until  timestamptz NOT NULL
);

-- The worker that runs a step of an operator's action, or that ran it last.
CREATE TABLE worker_slots (
  step_id   text PRIMARY KEY REFERENCES task_spawn_log ON DELETE CASCADE,
  worker_id text NOT NULL,
  exclusive boolean NOT NULL,
  attempt   integer,
  taken_at  timestamptz NOT NULL
);

-- What a worker with --capabilities must have before it may take ordinary runs.
CREATE TABLE run_setups (
  origin   text PRIMARY KEY,
  trackers text NOT NULL,
  settings text[] NOT NULL
);

CREATE TABLE api_tokens (
  id         text PRIMARY KEY,
  seq        bigserial NOT NULL UNIQUE,
  name       text NOT NULL,
  hash       text NOT NULL UNIQUE,
  scopes     text[] NOT NULL,
  created_by text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  revoked_by text,
  revoked_at timestamptz
);
CREATE UNIQUE INDEX tokens_by_name ON api_tokens (lower(name)) WHERE revoked_at IS NULL;

-- One request to a person. Its tasks never change, so a decision is about exactly what was shown.
CREATE TABLE approvals (
  id          text PRIMARY KEY,
  seq         bigserial NOT NULL UNIQUE,
  run_id      text NOT NULL REFERENCES activity_runs ON DELETE CASCADE,
  instruction text,
  status      text NOT NULL DEFAULT 'pending',
  created_at  timestamptz NOT NULL DEFAULT now(),
  expires_at  timestamptz NOT NULL
);
CREATE INDEX approvals_by_run ON approvals (run_id);
CREATE INDEX approvals_by_status ON approvals (status, seq);

CREATE TABLE approval_tasks (
  id          text PRIMARY KEY,
  approval_id text NOT NULL REFERENCES approvals ON DELETE CASCADE,
  position    integer NOT NULL,
  step_ids    text[] NOT NULL,
  key_id      text,
  status      text NOT NULL DEFAULT 'pending',
  decided_by  text,
  token_id    text,
  decided_at  timestamptz,
  reason      text
);
CREATE INDEX approval_tasks_by_approval ON approval_tasks (approval_id, position);
CREATE INDEX approval_tasks_by_key ON approval_tasks (key_id) WHERE key_id IS NOT NULL AND status = 'pending';

-- Each request to a model, recorded before it is sent.
CREATE TABLE model_calls (
  id            text PRIMARY KEY,
  lineage       text NOT NULL,
  sender        text,
  tokens        integer NOT NULL,
  settled       boolean NOT NULL DEFAULT false,
  created_at    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX model_calls_by_lineage ON model_calls (lineage, created_at);
CREATE INDEX model_calls_by_sender ON model_calls (sender, created_at) WHERE sender IS NOT NULL;

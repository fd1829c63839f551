-- Each time that this database was put back from a backup. The writes between the two times are not in the ledger.
CREATE TABLE restores (
  seq         serial PRIMARY KEY,
  known_until timestamptz NOT NULL,
  restored_at timestamptz NOT NULL
);

-- The newest restore after which a repository was searched for our issues, and what those searches found.
CREATE TABLE restore_searches (
  tracker     text NOT NULL,
  repo        text NOT NULL,
  restore_seq integer NOT NULL,
  PRIMARY KEY (tracker, repo)
);

CREATE TABLE forgotten_issues (
  marker     text NOT NULL,
  number     integer NOT NULL,
  url        text NOT NULL,
  created_at text NOT NULL,
  PRIMARY KEY (marker, number)
);

-- The webhooks on GitHub whose failed deliveries are asked for again.
CREATE TABLE github_hooks (
  path        text PRIMARY KEY,
  api_url     text NOT NULL,
  read_until  timestamptz NOT NULL DEFAULT now(),
  taken_at    timestamptz
);

CREATE TABLE missed_deliveries (
  hook         text NOT NULL REFERENCES github_hooks ON DELETE CASCADE,
  guid         text NOT NULL,
  delivery_id  text NOT NULL,
  delivered_at timestamptz NOT NULL,
  asked        integer NOT NULL DEFAULT 0,
  ask_at       timestamptz,
  PRIMARY KEY (hook, guid)
);

-- Each holds only the rows that still have a payload, so pruning never walks over what it has done.
CREATE INDEX events_to_prune ON events (received_at, seq) WHERE attributes IS NOT NULL;
CREATE INDEX runs_to_prune ON activity_runs (finished_at, seq) WHERE finished_at IS NOT NULL AND NOT pruned;
CREATE INDEX ledger_to_prune ON task_spawn_log (created_at, seq) WHERE input IS NOT NULL AND issue_state IS DISTINCT FROM 'open';
CREATE INDEX parked_to_prune ON parked_messages (parked_at, seq) WHERE payload IS NOT NULL;

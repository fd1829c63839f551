-- Set by a restore, until an operator confirms the token.
ALTER TABLE api_tokens ADD COLUMN suspended_at timestamptz;

-- The project folders that have synced, each with what it had files for. It may remove only that without --prune.
CREATE TABLE checkouts (
  path      text PRIMARY KEY,
  host      text NOT NULL,
  entries   text[] NOT NULL,
  synced_at timestamptz NOT NULL
);

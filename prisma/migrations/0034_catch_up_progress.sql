-- How far catch-up has come, for the waits that must not end before it has.
ALTER TABLE watches ADD COLUMN checked_until timestamptz;
ALTER TABLE github_hooks ADD COLUMN reachable boolean, ADD COLUMN failing_since timestamptz;
ALTER TABLE missed_deliveries ADD COLUMN found_at timestamptz NOT NULL DEFAULT now();

-- A tracker's hourly allowance of new issues and comments, and how long its last rate limit was waited out.
ALTER TABLE tracker_states
  ADD COLUMN creations timestamptz[] DEFAULT '{}',
  ADD COLUMN limit_wait_ms integer,
  ADD COLUMN limit_ends_at timestamptz;

-- Repositories get rows of their own, and a pause begins when several steps or repositories have failed.
ALTER TABLE tracker_states
  ADD COLUMN failed text[] DEFAULT '{}',
  ADD COLUMN asked_for boolean NOT NULL DEFAULT false,
  ADD COLUMN probe_newest boolean NOT NULL DEFAULT false;

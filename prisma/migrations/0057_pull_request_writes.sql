-- Tells the writes to pull request 7 from those to issue 7, on a forge that can have both.
ALTER TABLE tracker_writes ADD COLUMN is_pull_request boolean NOT NULL DEFAULT false;

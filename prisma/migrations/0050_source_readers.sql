-- A row for each event source that the service has to read: the process that does so, and how that goes.
CREATE TABLE source_readers (
  id            text PRIMARY KEY,
  owner         text NOT NULL,
  lease_until   timestamptz NOT NULL,
  error         text,
  failing_since timestamptz,
  backlog       integer NOT NULL DEFAULT 0,
  read_until    timestamptz
);

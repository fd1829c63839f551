-- What a poll knows of its last reply.
CREATE TABLE polls (
  id        text PRIMARY KEY,
  version   jsonb,
  baselines text[] NOT NULL DEFAULT '{}',
  trouble   text,
  retry_at  timestamptz
);

-- The ids of all that polls have found, also of what gave no event because the first poll found it.
CREATE TABLE polled_ids (
  id text PRIMARY KEY
);

-- What a key's last order counts, and when its cause began. Orders that count different things compare by that time.
ALTER TABLE issue_keys ADD COLUMN last_scale text, ADD COLUMN last_began_at timestamptz;
UPDATE issue_keys SET last_began_at = least(events.timestamp, events.received_at)
FROM events WHERE events.seq = last_cause_order;
UPDATE issue_keys SET resolved_at = now() WHERE resolved_at > now();

-- Where the key's issue is, once somebody has transferred it to another repository.
ALTER TABLE issue_keys ADD COLUMN issue_repo text;

-- Every repository is now searched for issues that the ledger lacks, and the first search finds again what these held.
DROP TABLE restore_searches, forgotten_issues;

CREATE TABLE searched_repos (
  tracker      text NOT NULL,
  repo         text NOT NULL,
  searched_at  timestamptz NOT NULL,
  former_names text[] NOT NULL,
  PRIMARY KEY (tracker, repo)
);

CREATE TABLE found_issues (
  tracker    text NOT NULL,
  repo       text NOT NULL,
  marker     text NOT NULL,
  number     integer NOT NULL,
  url        text NOT NULL,
  created_at text NOT NULL,
  found_at   timestamptz NOT NULL,
  PRIMARY KEY (tracker, repo, marker, number)
);

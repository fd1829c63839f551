-- The repository and the issue or pull request that an event is about. They outlast the pruning of its attributes.
ALTER TABLE events ADD COLUMN repo text, ADD COLUMN number bigint;

CREATE FUNCTION event_place(attributes json) RETURNS TABLE (repo text, number bigint) LANGUAGE sql IMMUTABLE AS $$
  SELECT CASE WHEN octet_length(repo_full_name) BETWEEN 1 AND 1000 THEN repo_full_name END,
         CASE WHEN issue_number ~ '^[1-9][0-9]{0,14}$' THEN issue_number::bigint
              WHEN pull_number ~ '^[1-9][0-9]{0,14}$' THEN pull_number::bigint END
  FROM json_to_record(attributes) AS given(repo_full_name text, issue_number text, pull_number text)
$$;

-- A trigger, so that it also holds for a router of the release before, which may still run during an upgrade.
CREATE FUNCTION set_event_place() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  SELECT repo, number INTO NEW.repo, NEW.number FROM event_place(NEW.attributes);
  RETURN NEW;
END $$;
CREATE TRIGGER set_place BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION set_event_place();

CREATE INDEX events_by_repo ON events (lower(repo), seq) WHERE repo IS NOT NULL;
CREATE INDEX events_by_repo_and_type ON events (lower(repo), type, seq) WHERE repo IS NOT NULL;
CREATE INDEX events_by_issue ON events (lower(repo), number, seq) WHERE number IS NOT NULL;

-- The events up to `until` are older than those columns. A router fills them in, newest first, and lowers it to 0.
CREATE TABLE event_backfill (until bigint PRIMARY KEY);
INSERT INTO event_backfill SELECT coalesce(max(seq), 0) FROM events;

-- What a delivery says that it is about. With the status 401, anybody may have written that.
ALTER TABLE refused_deliveries ADD COLUMN repo text, ADD COLUMN number bigint, ADD COLUMN page text;

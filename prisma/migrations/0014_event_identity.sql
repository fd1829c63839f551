ALTER TABLE events
  ADD COLUMN caught_up boolean NOT NULL DEFAULT false,
  ADD COLUMN cause text,
  ADD COLUMN repeat text;

ALTER TABLE event_outbox ADD COLUMN received_at timestamptz NOT NULL DEFAULT now();

-- The other ids of stored events. One without an event names something that was done before the first contact.
CREATE TABLE event_aliases (
  id        text NOT NULL,
  publisher text NOT NULL,
  event_id  text,
  PRIMARY KEY (id, publisher)
);

-- So that the edit of a release that is stored already gives no event.
INSERT INTO event_aliases
  SELECT concat_ws(' ', attributes->>'html_url', attributes->>'prerelease'), publisher, id FROM events
  WHERE type IN ('gitea.release.published', 'github.release.published') AND attributes IS NOT NULL
  ON CONFLICT DO NOTHING;

-- Each time that something was done on a forge. It is paired once it has been reported both by its own webhook and
-- indirectly, such as by catch-up. `indirect` says which came first.
CREATE TABLE event_activities (
  activity  text NOT NULL,
  ordinal   integer NOT NULL,
  event_id  text NOT NULL,
  indirect  boolean NOT NULL,
  paired    boolean NOT NULL,
  at        timestamptz NOT NULL,
  PRIMARY KEY (activity, ordinal)
);
CREATE INDEX activities_unpaired ON event_activities (activity, indirect, at) WHERE NOT paired;

-- The states that a subject, such as an alert, has gone through. `content` is a digest of the attributes last reported.
CREATE TABLE subject_states (
  subject text NOT NULL,
  ordinal integer NOT NULL,
  state   text NOT NULL,
  cause   text NOT NULL,
  content text NOT NULL,
  PRIMARY KEY (subject, ordinal)
);

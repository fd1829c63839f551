-- Provisional events, until the forge has said what they stand for, and the events about the same issue behind them.
CREATE TABLE held_events (
  seq bigserial PRIMARY KEY,
  tracker text NOT NULL,
  repo text NOT NULL,
  number bigint NOT NULL,
  envelope json NOT NULL,
  received_at timestamptz NOT NULL,
  held_at timestamptz NOT NULL,
  answer json,
  due_at timestamptz,
  error text
);
CREATE INDEX held_events_issue ON held_events (tracker, repo, number, seq);
CREATE INDEX held_events_due ON held_events (due_at) WHERE due_at IS NOT NULL;
CREATE TRIGGER notify_changed AFTER INSERT OR UPDATE OF answer, error ON held_events
  FOR EACH ROW EXECUTE FUNCTION notify_loops();

-- What else a write changes, beside labels and accounts.
ALTER TABLE tracker_writes ADD COLUMN details text[] NOT NULL DEFAULT '{}';

-- What the last sync found wrong, for `doctor` and the Overview.
CREATE TABLE sync_problems (
  part text PRIMARY KEY,
  errors integer NOT NULL,
  warnings integer NOT NULL,
  problems jsonb NOT NULL,
  synced_at timestamptz NOT NULL
);

-- One row, through which a process without the trackers' settings has a worker check them.
CREATE TABLE worker_checks (
  id boolean PRIMARY KEY DEFAULT true CHECK (id),
  asked_at timestamptz,
  taken_at timestamptz,
  checked_at timestamptz,
  checks jsonb
);

CREATE TRIGGER notify_asked AFTER INSERT OR UPDATE OF asked_at ON worker_checks
  FOR EACH ROW WHEN (NEW.asked_at IS NOT NULL) EXECUTE FUNCTION notify_loops();

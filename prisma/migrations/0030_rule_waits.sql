-- One row for each cause and item that has asked a rule to wait.
CREATE TABLE rule_waits (
  id            text PRIMARY KEY,
  seq           bigserial NOT NULL UNIQUE,
  run_id        text NOT NULL REFERENCES activity_runs (id),
  lineage       text NOT NULL,
  rule_id       text NOT NULL,
  item          text NOT NULL,
  item_value    json,
  key           text,
  private_reads text[] NOT NULL DEFAULT '{}',
  started_at    timestamptz NOT NULL,
  cause_order   bigint NOT NULL,
  until         timestamptz NOT NULL,
  status        text NOT NULL CHECK (status IN ('waiting', 'repeat', 'restarted', 'cancelled', 'elapsed', 'dropped')),
  due_at        timestamptz,
  held_for      text,
  ended_at      timestamptz,
  ended_by      text,
  event_seq     bigint,
  other_id      text,
  ending_run_id text
);
CREATE INDEX waits_due ON rule_waits (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX waits_by_key ON rule_waits (lineage, rule_id, key, started_at) WHERE key IS NOT NULL;
CREATE INDEX waits_by_key_but_repeats ON rule_waits (lineage, rule_id, key, started_at)
  WHERE key IS NOT NULL AND status <> 'repeat';
CREATE INDEX waits_by_run ON rule_waits (run_id);
CREATE INDEX waits_by_status ON rule_waits (status, seq);
CREATE INDEX waits_by_lineage ON rule_waits (lineage, status, seq);
CREATE INDEX waits_by_cancelling_event ON rule_waits (event_seq) WHERE event_seq IS NOT NULL;

-- Most waits end much later, and a sweep finds those in time.
CREATE TRIGGER notify_soon AFTER INSERT OR UPDATE OF status ON rule_waits
  FOR EACH ROW WHEN (NEW.due_at < now() + interval '1 hour') EXECUTE FUNCTION notify_loops();

-- Each event that cancels a key's wait. It is kept because the cause of that wait may be planned, or arrive, later.
CREATE TABLE wait_cancellations (
  lineage   text NOT NULL,
  rule_id   text NOT NULL,
  key       text NOT NULL,
  at        timestamptz NOT NULL,
  event_seq bigint NOT NULL,
  PRIMARY KEY (lineage, rule_id, key, at, event_seq)
);
CREATE INDEX cancellations_to_prune ON wait_cancellations (at);

ALTER TABLE activity_runs ADD COLUMN ends_wait text;

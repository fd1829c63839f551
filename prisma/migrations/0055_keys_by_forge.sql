-- The forge that a key belongs to. Empty for a key that all share, and null in a run from before keys had one.
ALTER TABLE activity_runs ADD COLUMN burst_forge text, ADD COLUMN throttle_forge text;
ALTER TABLE rule_waits ADD COLUMN forge text NOT NULL DEFAULT '';
ALTER TABLE wait_cancellations ADD COLUMN forge text NOT NULL DEFAULT '';
ALTER TABLE wait_cancellations
  DROP CONSTRAINT wait_cancellations_pkey, ADD PRIMARY KEY (lineage, rule_id, key, at, event_seq, forge);

DROP INDEX waits_by_key_but_repeats;
CREATE INDEX waits_by_key_but_repeats ON rule_waits (lineage, rule_id, key, forge, started_at)
  WHERE key IS NOT NULL AND status <> 'repeat';

-- The lists of which some items have failed while others went ahead. It holds only digests.
CREATE TABLE partial_lists (
  run_id  text NOT NULL,
  rule_id text NOT NULL,
  list    json NOT NULL,
  PRIMARY KEY (run_id, rule_id)
);

-- What is needed of a keyed task after its step has been pruned.
ALTER TABLE task_states ADD COLUMN key text, ADD COLUMN follower text, ADD COLUMN list text, ADD COLUMN texts json;
INSERT INTO task_states (task_id, key)
SELECT id, input->>'key' FROM task_spawn_log WHERE issue_state IS NOT NULL AND key_id IS NOT NULL AND input IS NOT NULL
ON CONFLICT (task_id) DO UPDATE SET key = excluded.key;

CREATE INDEX keys_by_task ON issue_keys (task_id) WHERE task_id IS NOT NULL;

-- What a run or a step waits for becomes a kind and a key, in place of a sentence.
ALTER TABLE activity_runs RENAME COLUMN waiting_for TO wait_detail;
ALTER TABLE activity_runs ADD COLUMN wait_kind text, ADD COLUMN wait_key text;
ALTER TABLE task_spawn_log RENAME COLUMN waiting_for TO wait_detail;
ALTER TABLE task_spawn_log RENAME COLUMN losses TO warnings;
ALTER TABLE model_calls RENAME COLUMN settled TO ended;
ALTER TABLE task_spawn_log
  ADD COLUMN wait_kind text,
  ADD COLUMN wait_key text,
  ADD COLUMN sent text CHECK (sent IN ('maybe', 'yes')),
  ADD COLUMN checkpoint json;

-- Each pattern has two groups: the key and the detail. A sentence that nothing was looked up by is kept as the detail.
CREATE FUNCTION wait_of_sentence(sentence text, OUT kind text, OUT key text, OUT detail text) LANGUAGE sql AS $$
  SELECT kind, nullif(parts[1], ''), nullif(parts[2], '')
  FROM (VALUES
    (1, 'approval', '^approval()()$'),
    (2, 'release', '^a person to release it: ()(.*)$'),
    (3, 'resume', '^an operator to resume its definition()()$'),
    (4, 'continue', '^an operator to run `continue`()()$'),
    (5, 'rollback', '^an operator to run `rollback` or `retry`()()$'),
    (6, 'token', '^an operator to confirm or revoke the token that started it()()$'),
    (7, 'capability', '^capability (.*)()$'),
    (8, 'room', '^a worker with room for (.*)()$'),
    (9, 'tracker', '^((?:gitea|github|rest)(?:/[^:]+)?): (.*)$'),
    (10, 'service', '^(the model|the webhook in \w+): (.*)$'),
    (11, 'proof', '^proof of whether (\w+) stored the write \((.*)\)$'),
    (12, 'retry', '^()(.*)$')
  ) AS known(position, kind, pattern), regexp_match(sentence, pattern) AS parts
  WHERE parts IS NOT NULL ORDER BY position LIMIT 1
$$;
UPDATE activity_runs SET (wait_kind, wait_key, wait_detail) = (SELECT * FROM wait_of_sentence(wait_detail))
WHERE wait_detail IS NOT NULL;
UPDATE task_spawn_log SET (wait_kind, wait_key, wait_detail) = (SELECT * FROM wait_of_sentence(wait_detail))
WHERE wait_detail IS NOT NULL;
DROP FUNCTION wait_of_sentence;
UPDATE task_spawn_log SET wait_key = lineage WHERE wait_kind = 'resume';
CREATE INDEX ledger_waiting ON task_spawn_log (wait_kind, wait_key, seq) WHERE wait_kind IS NOT NULL;

-- `decision` also said whether a step had sent something, and held an action's tries and a model's replies.
UPDATE task_spawn_log step SET
  sent = CASE
    WHEN EXISTS (SELECT FROM tracker_writes WHERE step_id = step.id AND result IS NOT NULL) THEN 'yes'
    WHEN EXISTS (SELECT FROM tracker_writes WHERE step_id = step.id) THEN 'maybe'
    WHEN tracker <> '' AND decision IS NOT NULL OR 'true' IN (decision->>'sent', decision->>'underWay') THEN 'maybe'
  END,
  checkpoint = CASE WHEN tracker = '' THEN decision END,
  decision = CASE WHEN tracker <> '' THEN decision END
WHERE status IN ('pending', 'sending');

-- A step that is tried again reads what its earlier request made.
UPDATE tracker_writes SET result = (result::jsonb - 'losses' || jsonb_build_object('warnings', result->'losses'))::json
WHERE step_id IN (SELECT id FROM task_spawn_log WHERE status <> 'done') AND result->'losses' IS NOT NULL;

ALTER TABLE activity_runs ADD CONSTRAINT runs_status CHECK (status IN (
  'pending', 'waiting_for_approval', 'running', 'completed', 'failed', 'cancelled', 'rolling_back', 'rolled_back')) NOT VALID;
ALTER TABLE task_spawn_log ADD CONSTRAINT ledger_status CHECK (status IN (
  'pending', 'sending', 'held', 'waiting_for_approval', 'discarded', 'rejected', 'expired', 'cancelled',
  'done', 'failed', 'skipped', 'not_run')) NOT VALID;

-- An approval's time does not run while its run or its definition is paused.
ALTER TABLE approvals ADD COLUMN paused_at timestamptz;
UPDATE approvals SET paused_at = now() FROM activity_runs run
WHERE run.id = run_id AND approvals.status = 'pending' AND expires_at > now() AND (run.paused OR run.lineage IN (
  SELECT lineage FROM activity_definitions WHERE status = 'paused' OR paused_by IS NOT NULL));
CREATE INDEX definitions_paused ON activity_definitions (lineage) WHERE status = 'paused' OR paused_by IS NOT NULL;

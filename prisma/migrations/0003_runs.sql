CREATE TABLE activity_runs (
  id               text PRIMARY KEY,
  seq              bigserial NOT NULL UNIQUE,
  definition_id    text NOT NULL,
  lineage          text NOT NULL,
  revision         integer NOT NULL,
  commit           text,
  summary          text NOT NULL,
  cause_id         text NOT NULL,
  cause            json,
  event_seqs       bigint[] NOT NULL,
  cause_order      bigint NOT NULL DEFAULT nextval('cause_order'),
  chain            text[] NOT NULL,
  priority         integer NOT NULL,
  token_id         text,
  status           text NOT NULL DEFAULT 'pending',
  waiting_for      text,
  error            text,
  dispatch_at      timestamptz,
  ready            boolean NOT NULL DEFAULT false,
  burst_key        text,
  burst_ends_at    timestamptz,
  throttle_key     text,
  throttled_until  timestamptz,
  outcomes         json NOT NULL DEFAULT '[]',
  undecided        text[] NOT NULL DEFAULT '{}',
  replan_at        timestamptz,
  plan_fault       text,
  private_reads    text[] NOT NULL DEFAULT '{}',
  paused           boolean NOT NULL DEFAULT false,
  cancelled        boolean NOT NULL DEFAULT false,
  rollback_choice  text,
  pruned           boolean NOT NULL DEFAULT false,
  created_at       timestamptz NOT NULL DEFAULT now(),
  started_at       timestamptz,
  planned_at       timestamptz,
  finished_at      timestamptz
);
CREATE INDEX runs_to_dispatch ON activity_runs (ready, priority DESC, lineage, seq, dispatch_at) WHERE dispatch_at IS NOT NULL;
CREATE INDEX runs_asleep ON activity_runs (dispatch_at) WHERE dispatch_at IS NOT NULL AND NOT ready;
CREATE INDEX runs_being_planned ON activity_runs (lineage, cause_order) WHERE started_at IS NOT NULL AND planned_at IS NULL;
CREATE INDEX runs_open_bursts ON activity_runs (lineage, burst_key) WHERE burst_key IS NOT NULL;
CREATE INDEX runs_throttled ON activity_runs (lineage, throttle_key, throttled_until) WHERE throttle_key IS NOT NULL;
CREATE INDEX runs_by_lineage ON activity_runs (lineage, seq);
CREATE INDEX runs_by_status ON activity_runs (status, seq);
CREATE INDEX runs_by_event ON activity_runs USING gin (event_seqs);

-- The ledger: one row for each step that a run intends.
CREATE TABLE task_spawn_log (
  id            text PRIMARY KEY,
  seq           bigserial NOT NULL UNIQUE,
  run_id        text NOT NULL REFERENCES activity_runs,
  tracker       text NOT NULL,
  cause_id      text NOT NULL,
  lineage       text NOT NULL,
  rule_id       text NOT NULL,
  item          text NOT NULL,
  step_id       text NOT NULL,
  direction     text NOT NULL,
  phase         text NOT NULL,
  action        text NOT NULL,
  version       integer,
  affinity      json,
  rollback      text NOT NULL,
  input         json,
  deferred      json,
  private_reads text[] NOT NULL DEFAULT '{}',
  leads         boolean NOT NULL,
  repo          text,
  key_id        text,
  key_order     double precision,
  status        text NOT NULL,
  attempt       integer NOT NULL DEFAULT 0,
  lease_until   timestamptz,
  not_before    timestamptz,
  waiting_since timestamptz,
  waiting_for   text,
  admitted_at   timestamptz,
  admitted_no   integer,
  decision      json,
  outcome       text,
  code          integer,
  output        json,
  undo          json,
  losses        text[] NOT NULL DEFAULT '{}',
  error         text,
  issue_number  integer,
  issue_url     text,
  issue_state   text,
  created_at    timestamptz NOT NULL DEFAULT now(),
  finished_at   timestamptz,
  UNIQUE (cause_id, lineage, rule_id, item, step_id, direction, tracker)
);
CREATE INDEX ledger_by_run ON task_spawn_log (run_id, seq);
CREATE INDEX ledger_by_lineage ON task_spawn_log (lineage, seq);
CREATE INDEX ledger_by_status ON task_spawn_log (status, seq);
CREATE INDEX ledger_by_issue ON task_spawn_log (lower(repo), issue_number) WHERE issue_number IS NOT NULL;
CREATE INDEX ledger_by_url ON task_spawn_log (issue_url) WHERE issue_url IS NOT NULL;
CREATE INDEX ledger_key_line ON task_spawn_log (key_id, key_order) WHERE key_id IS NOT NULL AND status IN ('pending', 'sending');
CREATE INDEX ledger_admitted ON task_spawn_log (lineage, admitted_no) WHERE admitted_no IS NOT NULL;

-- Each request of a step that changes a tracker, recorded before it is sent.
CREATE TABLE tracker_writes (
  id            text PRIMARY KEY,
  step_id       text NOT NULL REFERENCES task_spawn_log,
  kind          text NOT NULL,
  tracker       text NOT NULL,
  account       text NOT NULL,
  repo          text NOT NULL,
  issue_number  integer,
  labels        text[] NOT NULL,
  sends         integer NOT NULL,
  first_sent_at timestamptz NOT NULL,
  last_sent_at  timestamptz NOT NULL,
  settles_at    timestamptz NOT NULL,
  result        json,
  twin_check_at timestamptz,
  echoed        boolean NOT NULL DEFAULT false
);
CREATE INDEX writes_by_step ON tracker_writes (step_id);
CREATE INDEX writes_by_issue ON tracker_writes (lower(repo), issue_number);
CREATE INDEX writes_to_check ON tracker_writes (twin_check_at) WHERE twin_check_at IS NOT NULL;

-- What is known of each key: one row for each definition, tracker, repository and key.
CREATE TABLE issue_keys (
  id               text PRIMARY KEY,
  held_by          text,
  last_order       double precision,
  last_cause_order bigint,
  state            text NOT NULL DEFAULT 'none',
  task_id          text,
  issue_number     integer,
  issue_created_at text,
  count            integer NOT NULL DEFAULT 0,
  resolved_at      timestamptz
);

-- Outages and write pacing, shared by all workers.
CREATE TABLE tracker_states (
  tracker       text PRIMARY KEY,
  paused_until  timestamptz,
  paused_since  timestamptz,
  reason        text,
  next_write_at timestamptz
);

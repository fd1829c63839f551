-- One row for each definition that has, or once had, a time trigger.
CREATE TABLE schedules (
  lineage         text PRIMARY KEY,
  definition_id   text NOT NULL,
  trigger         jsonb,
  active          boolean NOT NULL,
  cancelled       boolean NOT NULL,
  cursor          timestamptz NOT NULL,
  next_at         timestamptz,
  last_at         timestamptz,
  temporal_id     text NOT NULL,
  retired_ids     text[] NOT NULL,
  version         integer NOT NULL,
  applied_version integer NOT NULL DEFAULT 0
);
CREATE INDEX schedules_due ON schedules (next_at);
CREATE INDEX schedules_to_apply ON schedules (lineage) WHERE version <> applied_version;

-- Stretches of occurrences that came due and did not run.
CREATE TABLE schedule_skips (
  seq      bigserial PRIMARY KEY,
  lineage  text NOT NULL,
  first_at timestamptz NOT NULL,
  last_at  timestamptz NOT NULL,
  count    integer NOT NULL,
  reason   text NOT NULL
);
CREATE INDEX skips_by_lineage ON schedule_skips (lineage, seq);

-- One row: since when, without a break, some worker has been in touch with Temporal.
CREATE TABLE schedule_uptime (
  id       boolean PRIMARY KEY CHECK (id),
  up_since timestamptz NOT NULL,
  seen_at  timestamptz NOT NULL
);

-- The overdue schedules and failing definitions for which an event has been raised, and no recovery yet.
CREATE TABLE alerts (
  kind    text NOT NULL,
  lineage text NOT NULL,
  since   timestamptz NOT NULL,
  PRIMARY KEY (kind, lineage)
);

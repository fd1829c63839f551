-- Each sync or pause that changes something makes a revision.
CREATE TABLE catalogue_revisions (
  id         serial PRIMARY KEY,
  reason     text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

-- Every version of every definition, event type, action and policy: in force from one revision until before another.
-- Documents are json, not jsonb, which would reorder their keys.
CREATE TABLE catalogue_entries (
  kind          text NOT NULL,
  name          text NOT NULL,
  from_revision integer NOT NULL REFERENCES catalogue_revisions,
  to_revision   integer,
  hash          text NOT NULL,
  document      json NOT NULL,
  PRIMARY KEY (kind, name, from_revision)
);
CREATE UNIQUE INDEX catalogue_entries_current ON catalogue_entries (kind, name) WHERE to_revision IS NULL;

-- The next two tables hold the newest version of each, in a form that is easy to query.
CREATE TABLE event_types (
  type            text PRIMARY KEY,
  version         integer NOT NULL,
  publisher       text NOT NULL,
  status          text NOT NULL,
  attributes_json jsonb NOT NULL,
  mapping_json    jsonb,
  updated_at      timestamptz NOT NULL
);

CREATE TABLE activity_definitions (
  id                   text PRIMARY KEY,
  lineage              text NOT NULL,
  name                 text NOT NULL,
  owner                text,
  status               text NOT NULL,
  file_status          text NOT NULL,
  paused_by            text,
  source               text NOT NULL,
  file                 text NOT NULL,
  commit               text,
  problem              text,
  trigger_json         jsonb NOT NULL,
  context_sources_json jsonb NOT NULL,
  governance_json      jsonb NOT NULL,
  rules_json           jsonb NOT NULL,
  instructions_json    jsonb NOT NULL,
  updated_at           timestamptz NOT NULL
);

-- The trackers that the operator has named. Stored rows say only the name, so it has to keep its kind.
CREATE TABLE named_trackers (
  name     text PRIMARY KEY,
  kind     text NOT NULL,
  received boolean NOT NULL DEFAULT false
);

ALTER TABLE watches ADD COLUMN tracker text NOT NULL DEFAULT 'gitea',
  DROP CONSTRAINT watches_pkey, ADD PRIMARY KEY (tracker, name);
ALTER TABLE watched_repositories ADD COLUMN tracker text NOT NULL DEFAULT 'gitea',
  DROP CONSTRAINT watched_repositories_pkey, ADD PRIMARY KEY (tracker, owner, id);
ALTER TABLE catch_up_gaps ADD COLUMN tracker text NOT NULL DEFAULT 'gitea';

-- The organisations, users and repositories on Gitea or Forgejo whose missed events are caught up.
CREATE TABLE watches (
  name          text PRIMARY KEY,
  since         timestamptz NOT NULL,
  contacted_at  timestamptz NOT NULL,
  migrated      boolean NOT NULL DEFAULT false,
  read_until    timestamptz,
  listed_at     timestamptz,
  due_at        timestamptz(3) NOT NULL DEFAULT now(),
  reachable     boolean NOT NULL DEFAULT true,
  error         text,
  failing_since timestamptz
);

-- Whoever has sent webhooks is caught up from the time that the service was last known to run.
INSERT INTO watches (name, since, contacted_at, migrated)
  SELECT lower(attributes->>CASE WHEN type LIKE 'gitea.repo.%' THEN 'owner' ELSE 'repo_full_name' END) AS name,
         greatest((SELECT max(received_at) FROM events), (SELECT seen_at - interval '1 minute' FROM schedule_uptime)),
         max(received_at), true
  FROM events
  WHERE publisher = 'gitea/webhook' AND attributes->>'owner' <> '' AND attributes->>'repo_full_name' LIKE '_%/_%'
  GROUP BY name;

-- The watched repositories as they were last listed.
CREATE TABLE watched_repositories (
  id            bigint NOT NULL,
  owner         text NOT NULL,
  summary       json NOT NULL,
  release_count integer NOT NULL,
  releases      text[] NOT NULL,
  prerelease    boolean NOT NULL,
  PRIMARY KEY (owner, id)
);

-- What catch-up could not rebuild.
CREATE TABLE catch_up_gaps (
  id       text PRIMARY KEY,
  name     text NOT NULL,
  from_at  timestamptz NOT NULL,
  until_at timestamptz NOT NULL,
  what     text NOT NULL,
  found_at timestamptz NOT NULL DEFAULT now()
);

-- When each process took webhooks. `reported` once the downtime before its start has been.
CREATE TABLE receivers (
  id         text PRIMARY KEY,
  started_at timestamptz NOT NULL,
  seen_at    timestamptz NOT NULL,
  reported   boolean NOT NULL DEFAULT false
);
INSERT INTO receivers SELECT 'migrated', min(since), max(since), true FROM watches HAVING count(*) > 0;

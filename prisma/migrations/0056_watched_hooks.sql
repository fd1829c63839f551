-- The webhooks whose failed deliveries are asked for again, on any tracker that can resend them.
ALTER TABLE missed_deliveries DROP CONSTRAINT missed_deliveries_hook_fkey, DROP CONSTRAINT missed_deliveries_pkey,
  ADD COLUMN tracker text NOT NULL DEFAULT 'github';
ALTER TABLE github_hooks RENAME TO watched_hooks;
ALTER TABLE watched_hooks DROP CONSTRAINT github_hooks_pkey,
  ADD COLUMN tracker text NOT NULL DEFAULT 'github', ADD COLUMN name text;
UPDATE watched_hooks SET name = substring(path FROM '^/(?:orgs|repos)/(.*)/hooks/');
ALTER TABLE watched_hooks ALTER COLUMN tracker DROP DEFAULT, ADD PRIMARY KEY (tracker, path);
ALTER TABLE missed_deliveries ALTER COLUMN tracker DROP DEFAULT, ADD PRIMARY KEY (tracker, hook, guid),
  ADD FOREIGN KEY (tracker, hook) REFERENCES watched_hooks ON DELETE CASCADE;

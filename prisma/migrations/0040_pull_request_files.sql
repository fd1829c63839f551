-- A pull request's files are fetched when a rule reads them. Without this mark, a replay or a backtest of an event from
-- before the attribute existed would see an empty list.
UPDATE events SET incomplete = '{changed_files}'
WHERE type ~ '^(gitea|github)\.pull_request\.(opened|closed|merged)$' AND attributes IS NOT NULL;

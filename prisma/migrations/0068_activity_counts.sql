-- What the charts show, so that a busy month costs no more to draw than a quiet one. A row is about one definition on one
-- day in UTC or, with an empty lineage, about the whole service in one hour. Several rows of one period add up.
CREATE TABLE activity_counts (
  id          bigserial PRIMARY KEY,
  lineage     text NOT NULL,
  period      timestamptz NOT NULL,
  events      integer NOT NULL DEFAULT 0,
  runs        integer NOT NULL DEFAULT 0,
  failed_runs integer NOT NULL DEFAULT 0,
  tasks       integer NOT NULL DEFAULT 0
);
CREATE INDEX counts_by_period ON activity_counts (lineage, period);

-- It takes a row that no other transaction holds, or else adds one. So counting never waits, and cannot deadlock.
CREATE FUNCTION add_to_period(whose text, start timestamptz, series text, amount bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  free bigint;
BEGIN
  SELECT id INTO free FROM activity_counts WHERE lineage = whose AND period = start LIMIT 1 FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN
    INSERT INTO activity_counts (lineage, period) VALUES (whose, start) RETURNING id INTO free;
  END IF;
  UPDATE activity_counts SET
    events = events + amount * (series = 'events')::int,
    runs = runs + amount * (series = 'runs')::int,
    failed_runs = failed_runs + amount * (series = 'failed_runs')::int,
    tasks = tasks + amount * (series = 'tasks')::int
  WHERE id = free;
END $$;

CREATE FUNCTION add_activity(whose text, at timestamptz, series text, amount bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF at IS NULL THEN RETURN; END IF;
  PERFORM add_to_period('', date_trunc('hour', at, 'UTC'), series, amount);
  IF whose <> '' THEN PERFORM add_to_period(whose, date_trunc('day', at, 'UTC'), series, amount); END IF;
END $$;

-- Events and runs are stored in batches, and counted once for each.
CREATE FUNCTION count_new_events() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM add_activity('', min(received_at), 'events', count(*)) FROM added GROUP BY date_trunc('hour', received_at, 'UTC');
  RETURN NULL;
END $$;
CREATE TRIGGER count_new AFTER INSERT ON events REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_new_events();

CREATE FUNCTION count_new_runs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM add_activity(lineage, min(created_at), 'runs', count(*)) FROM added
  GROUP BY lineage, date_trunc('hour', created_at, 'UTC');
  RETURN NULL;
END $$;
CREATE TRIGGER count_new AFTER INSERT ON activity_runs REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_new_runs();

-- A row counts in a series at one of its times, while a condition holds. A retry takes a failure back, and the repair
-- of a wrong clock moves times.
DO $$
DECLARE
  counted record;
  was text;
  is_now text;
BEGIN
  FOR counted IN SELECT * FROM (VALUES
    ('events', 'events', $q$''$q$, 'received_at', 'NEW.received_at'),
    ('runs', 'activity_runs', 'NEW.lineage', 'created_at', 'NEW.created_at'),
    ('failed_runs', 'activity_runs', 'NEW.lineage', 'status, finished_at', $q$CASE WHEN NEW.status = 'failed' THEN NEW.finished_at END$q$),
    ('tasks', 'task_spawn_log', 'NEW.lineage', 'issue_state, finished_at', 'CASE WHEN NEW.issue_state IS NOT NULL THEN NEW.finished_at END')
  ) AS all_series (series, table_name, whose, columns, at) LOOP
    is_now := counted.at;
    was := replace(counted.at, 'NEW.', 'OLD.');
    EXECUTE format($sql$
      CREATE FUNCTION recount_%1$s() RETURNS trigger LANGUAGE plpgsql AS $body$
      BEGIN
        PERFORM add_activity(%3$s, %5$s, %1$L, -1), add_activity(%3$s, %6$s, %1$L, 1);
        RETURN NULL;
      END $body$;
      CREATE TRIGGER recount_%1$s AFTER UPDATE OF %4$s ON %2$I
        FOR EACH ROW WHEN ((%5$s) IS DISTINCT FROM (%6$s)) EXECUTE FUNCTION recount_%1$s()
    $sql$, counted.series, counted.table_name, counted.whose, counted.columns, was, is_now);
  END LOOP;
END $$;
CREATE TRIGGER count_failed AFTER INSERT ON activity_runs
  FOR EACH ROW WHEN (NEW.status = 'failed') EXECUTE FUNCTION recount_failed_runs();
CREATE TRIGGER count_made AFTER INSERT ON task_spawn_log
  FOR EACH ROW WHEN (NEW.issue_state IS NOT NULL) EXECUTE FUNCTION recount_tasks();

-- What the Overview reports of the open runs, however many others there are.
CREATE INDEX runs_held_up ON activity_runs (status, seq) WHERE wait_detail IS NOT NULL OR wait_kind = 'resume';

-- As far back as a chart can ask.
WITH past AS (
  SELECT '' AS lineage, date_trunc('hour', received_at, 'UTC') AS hour, count(*) AS events, 0 AS runs, 0 AS failed_runs, 0 AS tasks
  FROM events WHERE received_at > now() - interval '169 days' GROUP BY 2
  UNION ALL SELECT lineage, date_trunc('hour', created_at, 'UTC'), 0, count(*), 0, 0
  FROM activity_runs WHERE created_at > now() - interval '169 days' GROUP BY 1, 2
  UNION ALL SELECT lineage, date_trunc('hour', finished_at, 'UTC'), 0, 0, count(*), 0
  FROM activity_runs WHERE status = 'failed' AND finished_at > now() - interval '169 days' GROUP BY 1, 2
  UNION ALL SELECT lineage, date_trunc('hour', finished_at, 'UTC'), 0, 0, 0, count(*)
  FROM task_spawn_log WHERE issue_state IS NOT NULL AND finished_at > now() - interval '169 days' GROUP BY 1, 2)
INSERT INTO activity_counts (lineage, period, events, runs, failed_runs, tasks)
SELECT '', hour, sum(events), sum(runs), sum(failed_runs), sum(tasks) FROM past GROUP BY 2
UNION ALL SELECT lineage, date_trunc('day', hour, 'UTC'), 0, sum(runs), sum(failed_runs), sum(tasks)
FROM past WHERE lineage <> '' GROUP BY 1, 2;

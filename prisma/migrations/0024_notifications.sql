-- Wakes the loops that wait for work in a table. Transactions that notify commit one at a time, so a trigger fires
-- only for a change that a sleeping loop cannot know of: new work, or a due time that has moved closer.
CREATE OR REPLACE FUNCTION notify_loops() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify('activity_core', TG_TABLE_NAME);
  RETURN NULL;
END $$;

CREATE TRIGGER notify_new AFTER INSERT ON catalogue_revisions EXECUTE FUNCTION notify_loops();
CREATE TRIGGER notify_new AFTER INSERT ON event_outbox EXECUTE FUNCTION notify_loops();
CREATE TRIGGER notify_changed AFTER INSERT OR UPDATE ON run_setups EXECUTE FUNCTION notify_loops();

-- A receiver that starts asks the running ones to show themselves.
CREATE TRIGGER notify_new AFTER INSERT ON receivers FOR EACH ROW EXECUTE FUNCTION notify_loops();

-- A push may be to a repository of definitions.
CREATE TRIGGER notify_new AFTER INSERT ON events
  FOR EACH ROW WHEN (NEW.type LIKE '%.push') EXECUTE FUNCTION notify_loops();

-- The Schedules of earlier releases cover every occurrence, so they need no renewal.
ALTER TABLE schedules ADD COLUMN renew_at timestamptz;
CREATE TRIGGER notify_changed AFTER INSERT OR UPDATE ON schedules
  FOR EACH ROW WHEN (NEW.version <> NEW.applied_version OR NEW.cursor >= NEW.renew_at) EXECUTE FUNCTION notify_loops();

-- Most tasks are due days after they are made, and a sweep finds those in time.
CREATE TRIGGER notify_soon AFTER INSERT OR UPDATE OF overdue_at ON task_states
  FOR EACH ROW WHEN (NEW.overdue_at < now() + interval '1 hour') EXECUTE FUNCTION notify_loops();

DO $$
DECLARE
  due record;
BEGIN
  FOR due IN SELECT * FROM (VALUES
    ('activity_runs', 'dispatch_at'),
    ('definition_repos', 'due_at'),
    ('tracker_states', 'paused_until'),
    ('tracker_writes', 'twin_check_at'),
    ('watches', 'due_at')
  ) AS due_times (table_name, column_name) LOOP
    EXECUTE format($sql$
      CREATE TRIGGER notify_new AFTER INSERT ON %1$I
        FOR EACH ROW WHEN (NEW.%2$I IS NOT NULL) EXECUTE FUNCTION notify_loops();
      CREATE TRIGGER notify_sooner AFTER UPDATE OF %2$I ON %1$I
        FOR EACH ROW WHEN (NEW.%2$I < coalesce(OLD.%2$I, 'infinity')) EXECUTE FUNCTION notify_loops()
    $sql$, due.table_name, due.column_name);
  END LOOP;
END $$;

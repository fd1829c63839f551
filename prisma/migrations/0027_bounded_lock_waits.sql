-- Takes the advisory lock of this name until the transaction ends, or gives false after two seconds. The caller then
-- asks again, which a frozen process does not. Otherwise each of its waiting connections would get the lock in turn,
-- and keep it until Postgres ends that connection.
CREATE OR REPLACE FUNCTION try_lock(name text) RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(hashtextextended(name, 0));
  RETURN true;
EXCEPTION WHEN lock_not_available THEN
  RETURN false;
END $$;

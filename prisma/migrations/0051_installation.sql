-- One row, whose id tells this installation from others that read the same table sources.
CREATE TABLE installation (id text PRIMARY KEY);
INSERT INTO installation VALUES (md5(random()::text || clock_timestamp()::text));

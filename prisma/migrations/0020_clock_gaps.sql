-- The periods that the workers' clock has leapt over: downtime, or a clock that was set ahead.
CREATE TABLE clock_gaps (
  since timestamptz PRIMARY KEY,
  until timestamptz NOT NULL
);

INSERT INTO clock_gaps SELECT now(), up_since FROM schedule_uptime WHERE up_since > now();

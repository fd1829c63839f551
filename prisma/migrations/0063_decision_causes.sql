-- Since when the run had waited for a decision, and why. The steps forget both once they go on.
ALTER TABLE run_decisions ADD COLUMN since timestamptz, ADD COLUMN trouble text;

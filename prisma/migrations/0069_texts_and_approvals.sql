-- The file of each definition as it was last accepted, from which the console's "Try it" starts.
CREATE TABLE definition_texts (
  id   text PRIMARY KEY,
  text text NOT NULL
);

-- A definition's approvals are listed without reading those of the others. A trigger sets the column, so that it also
-- holds for a worker of the release before.
ALTER TABLE approvals ADD COLUMN lineage text NOT NULL DEFAULT '';
UPDATE approvals SET lineage = run.lineage FROM activity_runs run WHERE run.id = run_id;
CREATE INDEX approvals_by_lineage ON approvals (lineage, seq);
CREATE INDEX approvals_by_lineage_and_status ON approvals (lineage, status, seq);

CREATE FUNCTION set_approval_lineage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  SELECT lineage INTO NEW.lineage FROM activity_runs WHERE id = NEW.run_id;
  RETURN NEW;
END $$;
CREATE TRIGGER set_lineage BEFORE INSERT ON approvals FOR EACH ROW EXECUTE FUNCTION set_approval_lineage();

-- A key's record follows its repository through a rename.
ALTER TABLE issue_keys ADD COLUMN anchor text UNIQUE;

-- The last reply, in which a changed mapping finds what is not new.
ALTER TABLE polls ADD COLUMN reply text;

-- What `explain` looks up.
CREATE INDEX repeats_by_event ON event_repeats (event_seq);
CREATE INDEX entries_by_revision ON catalogue_entries (from_revision);

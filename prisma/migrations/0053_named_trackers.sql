-- The tracker that sent an event, unless its publisher says that.
ALTER TABLE events ADD COLUMN forge text;

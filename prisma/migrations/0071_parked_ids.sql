-- `explain` finds a parked message by the ids in its text, which need not be JSON. A hash index takes ids of any length.
CREATE INDEX parked_by_event_id ON parked_messages USING hash (substring(payload FROM '"id"\s*:\s*"([^"]*)"'));
CREATE INDEX parked_by_delivery_id ON parked_messages USING hash (substring(payload FROM '"delivery_id"\s*:\s*"([^"]*)"'));

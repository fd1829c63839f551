-- Lists leave repeats out, and one busy key can have any number of them.
CREATE INDEX waits_listed ON rule_waits (seq) WHERE status <> 'repeat';
CREATE INDEX waits_listed_by_lineage ON rule_waits (lineage, seq) WHERE status <> 'repeat';
CREATE INDEX open_waits_by_deadline ON rule_waits (until) WHERE status = 'waiting';
CREATE INDEX waits_by_successor ON rule_waits (other_id) WHERE status = 'restarted';

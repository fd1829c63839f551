-- The order in which causes were stored. Events share it with the runs that have no event.
CREATE SEQUENCE cause_order;

CREATE TABLE events (
  seq           bigint PRIMARY KEY DEFAULT nextval('cause_order'),
  id            text NOT NULL,
  publisher     text NOT NULL,
  type          text NOT NULL,
  version       integer NOT NULL,
  timestamp     timestamptz NOT NULL,
  attributes    json,
  incomplete    text[] NOT NULL,
  delivery_id   text,
  revision      integer NOT NULL,
  echo_of       text,
  chain         text[] NOT NULL,
  private_reads text[] NOT NULL DEFAULT '{}',
  received_at   timestamptz NOT NULL DEFAULT now(),
  UNIQUE (id, publisher)
);
CREATE INDEX events_by_type ON events (type, seq);
CREATE INDEX events_by_delivery ON events (delivery_id) WHERE delivery_id IS NOT NULL;

-- The other delivery ids under which an event arrived.
CREATE TABLE event_repeats (
  delivery_id text NOT NULL,
  event_seq   bigint NOT NULL,
  PRIMARY KEY (delivery_id, event_seq)
);

-- Events that reach the router without the bus: the product's own, and deliveries taken while NATS was away.
CREATE TABLE event_outbox (
  seq           bigserial PRIMARY KEY,
  envelope      json NOT NULL,
  chain         text[] NOT NULL,
  private_reads text[] NOT NULL DEFAULT '{}'
);

CREATE TABLE parked_messages (
  seq       bigserial PRIMARY KEY,
  id        text NOT NULL UNIQUE,
  payload   text,
  origin    jsonb,
  reason    text NOT NULL,
  parked_at timestamptz NOT NULL DEFAULT now()
);

-- The most recent deliveries that gave no event, and how many there have been in all.
CREATE TABLE refused_deliveries (
  seq         bigserial PRIMARY KEY,
  source      text NOT NULL,
  status      integer NOT NULL,
  reason      text NOT NULL,
  delivery_id text,
  received_at timestamptz NOT NULL
);

CREATE TABLE refusal_counts (
  source text NOT NULL,
  status integer NOT NULL,
  count  bigint NOT NULL,
  PRIMARY KEY (source, status)
);

CREATE TABLE console_sessions (
  hash        text PRIMARY KEY,
  token_id    text,
  admin_proof text,
  expires_at  timestamptz NOT NULL
);

-- A PostgreSQL database in version 1 of the schema. It must never change.
SET search_path = smalti;
CREATE SCHEMA IF NOT EXISTS smalti;
CREATE TABLE version AS SELECT 0 AS number;
CREATE TABLE libraries (
  serial BIGSERIAL PRIMARY KEY,
  name TEXT COLLATE "C" NOT NULL UNIQUE,
  tile_size INTEGER NOT NULL,
  tiles INTEGER NOT NULL DEFAULT 0,
  last_id BIGINT NOT NULL DEFAULT 0,
  version BIGINT NOT NULL DEFAULT 0);
CREATE TABLE tiles (
  serial BIGSERIAL PRIMARY KEY,
  library BIGINT NOT NULL REFERENCES libraries ON DELETE CASCADE,
  id BIGINT NOT NULL,
  name TEXT NOT NULL,
  digest BYTEA NOT NULL,
  side INTEGER NOT NULL,
  patches BYTEA NOT NULL,
  UNIQUE (library, id),
  UNIQUE (digest, library));
CREATE TABLE pixels (
  tile BIGINT PRIMARY KEY REFERENCES tiles ON DELETE CASCADE,
  rgb BYTEA NOT NULL);
ALTER TABLE pixels ALTER rgb SET STORAGE EXTERNAL;
CREATE TABLE jobs (
  id TEXT PRIMARY KEY,
  owner TEXT NOT NULL,
  state INTEGER NOT NULL DEFAULT 0,
  progress INTEGER NOT NULL DEFAULT 0,
  attempts INTEGER NOT NULL DEFAULT 0,
  turn INTEGER NOT NULL DEFAULT 0,
  runner BIGINT NOT NULL DEFAULT 0,
  lease BIGINT NOT NULL DEFAULT 0,
  created BIGINT NOT NULL,
  expires BIGINT NOT NULL DEFAULT 0,
  size BIGINT NOT NULL,
  head BYTEA NOT NULL);
CREATE INDEX ON jobs (state, created);
CREATE INDEX ON jobs (expires);
CREATE TABLE parts (
  job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
  number INTEGER NOT NULL,
  bytes BYTEA NOT NULL,
  PRIMARY KEY (job, number));
ALTER TABLE parts ALTER bytes SET STORAGE EXTERNAL;
CREATE FUNCTION now_ms() RETURNS BIGINT STABLE LANGUAGE sql
  AS 'SELECT (1000 * extract(epoch FROM statement_timestamp()))::BIGINT';
CREATE FUNCTION runner_id() RETURNS INTEGER LANGUAGE sql AS 'SELECT pg_backend_pid()';
CREATE FUNCTION is_gone(runner BIGINT, lease BIGINT) RETURNS BOOLEAN STABLE LANGUAGE sql
  AS $$SELECT lease < now_ms() AND pg_postmaster_start_time() < now() - '5 s'::INTERVAL$$;
CREATE FUNCTION take_turn() RETURNS VOID LANGUAGE sql AS 'SELECT pg_advisory_xact_lock(8770, 2)';
CREATE FUNCTION announce() RETURNS VOID LANGUAGE sql AS $$SELECT pg_notify('smalti', '')$$;
UPDATE version SET number = 1;
INSERT INTO libraries VALUES (1, 'old', 2, 1, 2, 1700000000000);
INSERT INTO tiles VALUES (2, 1, 2, 'kept.png',
  '\x56742fb76a771d980b8e171a9d5df8654c7b90465253af31db4de7af08998c25', 2, decode(repeat('07', 612), 'hex'));
INSERT INTO pixels VALUES (2, '\x070707070707070707070707');
SELECT setval('libraries_serial_seq', 1), setval('tiles_serial_seq', 2);
-- Done.
INSERT INTO jobs VALUES ('dddddddddddddddddddddddddddddddd', '', 2, 1000, 1, 1, 7, 1700000015000, 1700000000000, 9000000000000, 89,
  '\x32303000436f6e74656e742d5479706500696d6167652f782d706f727461626c652d616e796d617000536d616c74692d4465766963650063707500536d616c74692d526573756c74007b7d00');
INSERT INTO parts VALUES ('dddddddddddddddddddddddddddddddd', 0, '\x50350a3220310a3235350a6261');
-- Queued: /v1/ops/flip?format=pnm.
INSERT INTO jobs VALUES ('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', '', 0, 0, 0, 0, 0, 0, 1700000000001, 0, 45,
  '\x2f76312f6f70732f666c6970000000666972737400666f726d617400706e6d00');
INSERT INTO parts VALUES ('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 0, '\x50352032203120323535206162');

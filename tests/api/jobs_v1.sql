-- A jobs.db in version 1 of the schema. It must never change.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
CREATE TABLE jobs (
  id TEXT NOT NULL UNIQUE,
  owner TEXT NOT NULL,
  state INTEGER NOT NULL DEFAULT 0,
  progress INTEGER NOT NULL DEFAULT 0,
  attempts INTEGER NOT NULL DEFAULT 0,
  turn INTEGER NOT NULL DEFAULT 0,
  runner INTEGER NOT NULL DEFAULT 0,
  lease INTEGER NOT NULL DEFAULT 0,
  created INTEGER NOT NULL,
  expires INTEGER NOT NULL DEFAULT 0,
  size INTEGER NOT NULL,
  head BLOB NOT NULL);
CREATE INDEX jobs_by_state ON jobs (state, created);
CREATE INDEX jobs_by_expiry ON jobs (expires, size);
CREATE TABLE parts (
  job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
  number INTEGER NOT NULL,
  bytes BLOB NOT NULL,
  UNIQUE (job, number));
-- Done.
INSERT INTO jobs VALUES ('dddddddddddddddddddddddddddddddd', '', 2, 1000, 1, 1, 7, 1700000015000, 1700000000000, 9000000000000, 89,
  X'32303000436f6e74656e742d5479706500696d6167652f782d706f727461626c652d616e796d617000536d616c74692d4465766963650063707500536d616c74692d526573756c74007b7d00');
INSERT INTO parts VALUES ('dddddddddddddddddddddddddddddddd', 0, X'50350a3220310a3235350a6261');
-- Queued: /v1/ops/flip?format=pnm.
INSERT INTO jobs VALUES ('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', '', 0, 0, 0, 0, 0, 0, 1700000000001, 0, 45,
  X'2f76312f6f70732f666c6970000000666972737400666f726d617400706e6d00');
INSERT INTO parts VALUES ('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 0, X'50352032203120323535206162');
-- The same, and its runner has died.
INSERT INTO jobs VALUES ('bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb', '', 1, 500, 1, 1, 7, 1700000015002, 1700000000002, 0, 45,
  X'2f76312f6f70732f666c6970000000666972737400666f726d617400706e6d00');
INSERT INTO parts VALUES ('bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb', 0, X'50352032203120323535206162');

#include "server/store/schema.h"

/* `tile_size` and `side` are widths. A height of 0 is the same as its width. */
#define HEIGHTS                                                                                    \
    "ALTER TABLE libraries ADD tile_height INTEGER NOT NULL DEFAULT 0;"                            \
    "ALTER TABLE tiles ADD height INTEGER NOT NULL DEFAULT 0;"

/* See spaces.h. */
#define SPACES_OF(sets)                                                                            \
    "ALTER TABLE " sets " ADD space TEXT NOT NULL DEFAULT '';"                                     \
    "ALTER TABLE " sets " ADD bytes BIGINT NOT NULL DEFAULT 0;"                                    \
    "CREATE INDEX " sets "_by_space ON " sets " (space, name);"
#define SPACES                                                                                     \
    SPACES_OF("libraries")                                                                         \
    SPACES_OF("collections")                                                                       \
    "UPDATE libraries SET bytes = (SELECT " SM_TILES_BYTES                                         \
    " FROM tiles WHERE library = libraries.serial);"

/* For a job's sender, `due` and `paid` are as in turns.h. */
#define TURNS                                                                                      \
    "ALTER TABLE jobs ADD space TEXT NOT NULL DEFAULT '';"                                         \
    "ALTER TABLE jobs ADD sender TEXT NOT NULL DEFAULT '';"                                        \
    "ALTER TABLE jobs ADD due BIGINT NOT NULL DEFAULT 0;"                                          \
    "ALTER TABLE jobs ADD paid BIGINT NOT NULL DEFAULT 0;"                                         \
    "UPDATE jobs SET sender = owner WHERE owner <> '';"                                            \
    "CREATE INDEX jobs_by_turn ON jobs (state, due, created, space);"                              \
    "CREATE INDEX jobs_by_sender ON jobs (sender, state, paid, size);"

/* Earlier releases know no namespaces, and must see nothing of one. So in PostgreSQL a table's name
 * goes to a view, which shows all its rows only to the sessions of this release. A migration that
 * adds a column must replace the view. */
#define HIDE_SPACES(table)                                                                         \
    "ALTER TABLE " table " RENAME TO all_" table ";"                                               \
    "CREATE VIEW " table " AS SELECT * FROM all_" table                                            \
    "  WHERE space = '' OR current_setting('smalti.namespaces', true) = 'on';"

static const char *const sqlite_libraries[] = {
    "CREATE TABLE libraries ("
    "  serial INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  name TEXT NOT NULL UNIQUE,"
    "  tile_size INTEGER NOT NULL,"
    "  tiles INTEGER NOT NULL DEFAULT 0,"
    "  last_id INTEGER NOT NULL DEFAULT 0,"
    "  version INTEGER NOT NULL DEFAULT 0);" /* rises with each change of its tiles */
    "CREATE TABLE tiles ("
    "  serial INTEGER PRIMARY KEY,"
    "  library INTEGER NOT NULL REFERENCES libraries ON DELETE CASCADE,"
    "  id INTEGER NOT NULL,"
    "  name TEXT NOT NULL,"
    "  digest BLOB NOT NULL," /* SHA-256 of the file */
    "  side INTEGER NOT NULL,"
    "  patches BLOB NOT NULL," /* as in sm_tile, and so is `rgb` */
    "  UNIQUE (library, id),"
    "  UNIQUE (library, digest));"
    "CREATE TABLE pixels (" /* apart, so that reading every tile's patches skips them */
    "  tile INTEGER PRIMARY KEY REFERENCES tiles ON DELETE CASCADE,"
    "  rgb BLOB NOT NULL);",

    "CREATE TABLE collections ("
    "  serial INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  name TEXT NOT NULL UNIQUE,"
    "  images INTEGER NOT NULL DEFAULT 0,"
    "  version INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE segments (" /* see sm_segment */
    "  collection INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  number INTEGER NOT NULL,"
    "  images INTEGER NOT NULL,"
    "  version INTEGER NOT NULL,"
    "  PRIMARY KEY (collection, number));"
    "CREATE TABLE images ("
    "  serial INTEGER PRIMARY KEY,"
    "  collection INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  segment INTEGER NOT NULL,"
    "  key TEXT NOT NULL,"
    "  digest BLOB NOT NULL,"
    "  size INTEGER NOT NULL,"
    "  width INTEGER NOT NULL," /* from here to `points`, an sm_signature */
    "  height INTEGER NOT NULL,"
    "  pdq BLOB NOT NULL,"
    "  quality INTEGER NOT NULL,"
    "  points BLOB NOT NULL,"
    "  file BLOB NOT NULL," /* last, so that reading the rest skips it */
    "  UNIQUE (collection, key));"
    "CREATE INDEX images_by_segment ON images (collection, segment);" HEIGHTS SPACES,
};

static const char *const sqlite_jobs[] = {
    "CREATE TABLE jobs (" /* see sm_stored_job */
    "  id TEXT NOT NULL UNIQUE,"
    "  owner TEXT NOT NULL," /* the SHA-256 of its key in hexadecimal, or empty */
    "  state INTEGER NOT NULL DEFAULT 0,"
    "  progress INTEGER NOT NULL DEFAULT 0,"
    "  attempts INTEGER NOT NULL DEFAULT 0,"
    "  turn INTEGER NOT NULL DEFAULT 0,"
    "  runner INTEGER NOT NULL DEFAULT 0,"
    "  lease INTEGER NOT NULL DEFAULT 0,"
    "  created INTEGER NOT NULL,"
    "  expires INTEGER NOT NULL DEFAULT 0,"
    "  size INTEGER NOT NULL,"
    "  head BLOB NOT NULL);" /* see server/api/async/message.h */
    "CREATE INDEX jobs_by_state ON jobs (state, created);"
    "CREATE INDEX jobs_by_expiry ON jobs (expires, size);"
    "CREATE TABLE parts ("
    "  job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,"
    "  number INTEGER NOT NULL,"
    "  bytes BLOB NOT NULL,"
    "  UNIQUE (job, number));",

    TURNS "DROP INDEX jobs_by_state;",
};

/* The same tables. Pictures gain nothing from PostgreSQL's compression.
 *
 * The version is `number` and `additions` together. A migration that changes nothing for earlier
 * releases counts itself among the latter. Those releases read `number` alone, so their replicas
 * serve on during an upgrade. */
static const char *const postgres[] = {
    /* IF NOT EXISTS would demand the right to make one. */
    "DO $$BEGIN IF to_regnamespace('smalti') IS NULL THEN CREATE SCHEMA smalti; END IF; END$$;"
    "CREATE TABLE version AS SELECT 0 AS number;"
    "CREATE TABLE libraries ("
    "  serial BIGSERIAL PRIMARY KEY,"
    "  name TEXT COLLATE \"C\" NOT NULL UNIQUE,"
    "  tile_size INTEGER NOT NULL,"
    "  tiles INTEGER NOT NULL DEFAULT 0,"
    "  last_id BIGINT NOT NULL DEFAULT 0,"
    "  version BIGINT NOT NULL DEFAULT 0);"
    "CREATE TABLE tiles ("
    "  serial BIGSERIAL PRIMARY KEY,"
    "  library BIGINT NOT NULL REFERENCES libraries ON DELETE CASCADE,"
    "  id BIGINT NOT NULL,"
    "  name TEXT NOT NULL,"
    "  digest BYTEA NOT NULL,"
    "  side INTEGER NOT NULL,"
    "  patches BYTEA NOT NULL,"
    "  UNIQUE (library, id),"
    "  UNIQUE (digest, library));"
    "CREATE TABLE pixels ("
    "  tile BIGINT PRIMARY KEY REFERENCES tiles ON DELETE CASCADE,"
    "  rgb BYTEA NOT NULL);"
    "ALTER TABLE pixels ALTER rgb SET STORAGE EXTERNAL;"
    "CREATE TABLE jobs ("
    "  id TEXT PRIMARY KEY,"
    "  owner TEXT NOT NULL,"
    "  state INTEGER NOT NULL DEFAULT 0,"
    "  progress INTEGER NOT NULL DEFAULT 0,"
    "  attempts INTEGER NOT NULL DEFAULT 0,"
    "  turn INTEGER NOT NULL DEFAULT 0,"
    "  runner BIGINT NOT NULL DEFAULT 0,"
    "  lease BIGINT NOT NULL DEFAULT 0,"
    "  created BIGINT NOT NULL,"
    "  expires BIGINT NOT NULL DEFAULT 0,"
    "  size BIGINT NOT NULL,"
    "  head BYTEA NOT NULL);"
    "CREATE INDEX ON jobs (state, created);"
    "CREATE INDEX ON jobs (expires);"
    "CREATE TABLE parts ("
    "  job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    "  number INTEGER NOT NULL,"
    "  bytes BYTEA NOT NULL,"
    "  PRIMARY KEY (job, number));"
    "ALTER TABLE parts ALTER bytes SET STORAGE EXTERNAL;"
    "CREATE FUNCTION now_ms() RETURNS BIGINT STABLE LANGUAGE sql"
    "  AS 'SELECT (1000 * extract(epoch FROM statement_timestamp()))::BIGINT';"
    "CREATE FUNCTION runner_id() RETURNS INTEGER LANGUAGE sql AS 'SELECT pg_backend_pid()';"
    "CREATE FUNCTION is_gone(runner BIGINT, lease BIGINT) RETURNS BOOLEAN STABLE LANGUAGE sql"
    /* After a restart of the server, runners get a while to renew what they could not. */
    "  AS $$SELECT lease < now_ms() AND pg_postmaster_start_time() < now() - '5 s'::INTERVAL$$;"
    "CREATE FUNCTION take_turn() RETURNS VOID LANGUAGE sql"
    "  AS 'SELECT pg_advisory_xact_lock(8770, 2)';"
    "CREATE FUNCTION announce() RETURNS VOID LANGUAGE sql AS $$SELECT pg_notify('smalti', '')$$;",

    "ALTER TABLE version ADD additions INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE collections ("
    "  serial BIGSERIAL PRIMARY KEY,"
    "  name TEXT COLLATE \"C\" NOT NULL UNIQUE,"
    "  images INTEGER NOT NULL DEFAULT 0,"
    "  version BIGINT NOT NULL DEFAULT 0);"
    "CREATE TABLE segments ("
    "  collection BIGINT NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  number INTEGER NOT NULL,"
    "  images INTEGER NOT NULL,"
    "  version BIGINT NOT NULL,"
    "  PRIMARY KEY (collection, number));"
    "CREATE TABLE images ("
    "  serial BIGSERIAL PRIMARY KEY,"
    "  collection BIGINT NOT NULL REFERENCES collections ON DELETE CASCADE,"
    "  segment INTEGER NOT NULL,"
    "  key TEXT COLLATE \"C\" NOT NULL,"
    "  digest BYTEA NOT NULL,"
    "  size BIGINT NOT NULL,"
    "  width INTEGER NOT NULL,"
    "  height INTEGER NOT NULL,"
    "  pdq BYTEA NOT NULL,"
    "  quality INTEGER NOT NULL,"
    "  points BYTEA NOT NULL,"
    "  file BYTEA NOT NULL,"
    "  UNIQUE (collection, key));"
    "CREATE INDEX ON images (collection, segment);"
    "ALTER TABLE images ALTER points SET STORAGE EXTERNAL, ALTER file SET STORAGE EXTERNAL;" HEIGHTS
        SPACES TURNS HIDE_SPACES("libraries") HIDE_SPACES(
            "jobs") "UPDATE version SET number = number - 1, additions = additions + 1;",
};

const sm_schema sm_sqlite_schemas[2] = {{sqlite_libraries, SM_COUNT(sqlite_libraries)},
                                        {sqlite_jobs, SM_COUNT(sqlite_jobs)}};
const sm_schema sm_postgres_schema = {postgres, SM_COUNT(postgres)};

bool sm_check_version(sm_schema schema, int version, sm_error *error) {
    return version == schema.count ||
           sm_fail(error, SM_STORAGE_FAILED,
                   "the database was written by a later release; use that");
}

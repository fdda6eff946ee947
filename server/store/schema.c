#include "server/store/schema.h"

#include <stdio.h>

/* A database's user_version is how many of these it has had. A released one never changes. */
static const char *const migrations[] = {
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
};

static int read_version(sqlite3 *database, int *version) {
    sqlite3_stmt *statement;
    const int status = sqlite3_prepare_v2(database, "PRAGMA user_version", -1, &statement, NULL);
    if (status != SQLITE_OK)
        return status;
    if (sqlite3_step(statement) == SQLITE_ROW)
        *version = sqlite3_column_int(statement, 0);
    return sqlite3_finalize(statement);
}

/* Reads the version again, since another process may have been quicker. */
static int take_a_step(sqlite3 *database, int *version) {
    char stamp[64];
    int status = sqlite3_exec(database, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    if (status == SQLITE_OK)
        status = read_version(database, version);
    if (status == SQLITE_OK && *version < SM_COUNT(migrations))
        status = sqlite3_exec(database, migrations[(*version)++], NULL, NULL, NULL);
    snprintf(stamp, sizeof stamp, "PRAGMA user_version = %d; COMMIT", *version);
    return status == SQLITE_OK ? sqlite3_exec(database, stamp, NULL, NULL, NULL) : status;
}

int sm_migrate(sqlite3 *database) {
    int version = 0, status = read_version(database, &version);
    if (status == SQLITE_OK && version == 0)
        status = sqlite3_exec(database,
                              "PRAGMA auto_vacuum = INCREMENTAL;"
                              "PRAGMA journal_mode = WAL",
                              NULL, NULL, NULL);
    while (status == SQLITE_OK && (unsigned)version < SM_COUNT(migrations))
        status = take_a_step(database, &version);
    return status == SQLITE_OK && version != SM_COUNT(migrations) ? SQLITE_MISMATCH : status;
}

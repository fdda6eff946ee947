#include "server/store/import.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "kernels/base/text.h"
#include "server/base/log.h"
#include "server/store/sql.h"

#define TABLE(source, name, columns, types, marks)                                                 \
    {                                                                                              \
        source, "SELECT " columns " FROM " name,                                                   \
            "INSERT INTO " name " (" columns ") VALUES (" marks ")", types                         \
    }

static const struct {
    sm_tables source;
    const char *select, *insert, *types;
} tables[] = {
    TABLE(SM_LIBRARY_TABLES, "libraries",
          "serial, name, tile_size, tiles, last_id, version, tile_height, space, bytes",
          "ltllllltl", "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9"),
    TABLE(SM_LIBRARY_TABLES, "tiles", "serial, library, id, name, digest, side, patches, height",
          "llltblbl", "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8"),
    TABLE(SM_LIBRARY_TABLES, "pixels", "tile, rgb", "lb", "?1, ?2"),
    TABLE(SM_JOB_TABLES, "jobs",
          "id, owner, state, progress, attempts, turn, created, expires, size, head, space, "
          "sender, due, paid",
          "ttlllllllbttll", "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14"),
    TABLE(SM_JOB_TABLES, "parts", "job, number, bytes", "tlb", "?1, ?2, ?3"),
    TABLE(SM_LIBRARY_TABLES, "collections", "serial, name, images, version, space, bytes", "ltlltl",
          "?1, ?2, ?3, ?4, ?5, ?6"),
    TABLE(
        SM_LIBRARY_TABLES, "images",
        "serial, collection, segment, key, digest, size, width, height, pdq, quality, points, file",
        "llltblllblbb", "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12"),
    TABLE(SM_LIBRARY_TABLES, "segments", "collection, number, images, version", "llll",
          "?1, ?2, ?3, ?4"),
};

static void check_empty(sm_connection *to, sm_error *error) {
    sm_change(to, "LOCK libraries, collections, jobs IN EXCLUSIVE MODE", "");
    if (sm_step(sm_query(
            to, "SELECT 1 FROM libraries UNION SELECT 1 FROM collections UNION SELECT 1 FROM jobs",
            "")))
        sm_error_set(
            error, SM_CONFLICT,
            "the database has libraries, collections or jobs already; import into an empty one");
}

static void copy_tables(sm_connection *to, sm_connection *const *from, int *rows) {
    for (int i = 0; i < SM_COUNT(tables); i++) {
        sm_connection *source = sm_query(from[tables[i].source], tables[i].select, "");
        for (; sm_step(source); rows[i]++)
            sm_post_row(to, tables[i].insert, tables[i].types, source);
    }
    sm_change(to,
              "SELECT setval('tiles_serial_seq', (SELECT max(serial) FROM tiles)), "
              "setval('libraries_serial_seq', (SELECT max(serial) FROM libraries)), "
              "setval('images_serial_seq', (SELECT max(serial) FROM images)), "
              "setval('collections_serial_seq', (SELECT max(serial) FROM collections))",
              "");
}

/* All three share the error, so that a failure of any stops the copying and rolls it back. */
static bool copy(sm_database *target, sm_database *const *sources, sm_error *error) {
    int rows[SM_COUNT(tables)] = {0};
    sm_connection *from[2] = {sm_begin(sources[0], false, error)};
    from[1] = error->code == SM_OK && sources[1] ? sm_begin(sources[1], false, error) : NULL;
    sm_connection *to = error->code == SM_OK ? sm_begin(target, true, error) : NULL;
    check_empty(to, error);
    copy_tables(to, from, rows);
    sm_finish(from[0]);
    sm_finish(from[1]);
    if (!sm_finish(to))
        return false;
    sm_log("copied %d %s, %d tile%s, %d collection%s, %d picture%s and %d job%s", rows[0],
           rows[0] == 1 ? "library" : "libraries", rows[1], sm_plural(rows[1]), rows[5],
           sm_plural(rows[5]), rows[6], sm_plural(rows[6]), rows[3], sm_plural(rows[3]));
    return true;
}

static bool has_file(const char *folder, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

bool sm_import(const char *folder, const char *url, sm_error *error) {
    if (access(folder, R_OK | W_OK | X_OK) != 0 && errno != ENOENT)
        return sm_fail(error, SM_STORAGE_FAILED,
                       "cannot read and write in %.300s: %s; import as the daemon's user", folder,
                       strerror(errno));
    if (!has_file(folder, "smalti.db"))
        return sm_fail(error, SM_NOT_FOUND,
                       "there is no smalti.db in %.300s; --data-dir names the folder to import",
                       folder);
    if (sm_sqlite_is_in_use(folder))
        return sm_fail(
            error, SM_CONFLICT,
            "a daemon is using %.300s; stop it first, or what it takes from now on is left behind",
            folder);
    const bool has_jobs = has_file(folder, "jobs.db");
    sm_database *target = sm_postgres_database(url);
    sm_database *sources[] = {sm_sqlite_database(folder, SM_LIBRARY_TABLES),
                              has_jobs ? sm_sqlite_database(folder, SM_JOB_TABLES) : NULL};
    const bool ok = target && sources[0] && (sources[1] || !has_jobs) ? copy(target, sources, error)
                                                                      : sm_fail_memory(error);
    if (!ok && target)
        sm_postgres_refuses(target, error);
    sm_database_close(target);
    sm_database_close(sources[0]);
    sm_database_close(sources[1]);
    return ok;
}

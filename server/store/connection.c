#include "server/store/connection.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "server/spool.h"
#include "server/store/schema.h"

enum {
    STATEMENTS = 32,
    BUSY_MILLISECONDS = 60000, /* for another process's write */
    MANY_PAGES = 1000,
};

struct sm_connection {
    sm_database *database;
    sqlite3 *handle;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[STATEMENTS];
    sm_error *error;
    bool writing;
    sm_connection *next;
};

static bool is_sound(const sm_connection *c) {
    return c && c->error->code == SM_OK;
}

static bool check(sm_connection *c, int status) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE || !is_sound(c))
        return is_sound(c);
    if (status == SQLITE_NOMEM)
        return sm_fail_memory(c->error);
    if (status == SQLITE_MISMATCH)
        return sm_fail(c->error, SM_STORAGE_FAILED,
                       "the database in data_dir was written by a later release; use that");
    /* SQLite doesn't keep the errno of a commit, but it is still this thread's. */
    const int number = status == SQLITE_FULL ? ENOSPC : status == SQLITE_IOERR ? errno : 0;
    return number ? sm_fail_storage(c->error, number)
                  : sm_fail(c->error, SM_STORAGE_FAILED,
                            "the database in data_dir cannot be used: %s", sqlite3_errstr(status));
}

static bool execute(sm_connection *c, const char *sql) {
    return check(c, sqlite3_exec(c->handle, sql, NULL, NULL, NULL));
}

static bool make_folder(char *path, sm_error *error) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        const bool there = mkdir(path, 0700) == 0 || errno == EEXIST;
        *slash = '/';
        if (!there)
            return sm_fail_storage(error, errno);
    }
    return true;
}

static void disconnect(sm_connection *c) {
    for (int i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(c->prepared[i].statement);
    sqlite3_close(c->handle);
    free(c);
}

static sm_connection *connect_to(sm_database *database, sm_error *error) {
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    char path[PATH_MAX] = "";
    sm_connection *c = calloc(1, sizeof *c);
    if (!c) {
        (void)sm_fail_memory(error);
        return NULL;
    }
    *c = (sm_connection){.database = database, .error = error};
    if (database->folder) /* the dot keeps a name from being read as a URI */
        snprintf(path, sizeof path, "%s%s/smalti.db", *database->folder == '/' ? "" : "./",
                 database->folder);
    if ((!*path || make_folder(path, error)) &&
        check(c, sqlite3_open_v2(path, &c->handle, flags, NULL)) &&
        check(c, sqlite3_busy_timeout(c->handle, BUSY_MILLISECONDS)) &&
        execute(
            c, "PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF; PRAGMA synchronous = FULL") &&
        check(c, sm_migrate(c->handle)))
        return c;
    disconnect(c);
    return NULL;
}

bool sm_database_open(sm_database *database, const char *folder) {
    *database = (sm_database){.folder = folder ? strdup(folder) : NULL};
    pthread_mutex_init(&database->lock, NULL);
    pthread_mutex_init(&database->writing, NULL);
    return !folder || database->folder;
}

void sm_database_close(sm_database *database) {
    for (sm_connection *c; (c = database->idle);) {
        database->idle = c->next;
        disconnect(c);
    }
    pthread_mutex_destroy(&database->writing);
    pthread_mutex_destroy(&database->lock);
    free(database->folder);
}

sm_connection *sm_begin(sm_database *database, bool writing, sm_error *error) {
    error->code = SM_OK;
    pthread_mutex_lock(&database->lock);
    sm_connection *c = database->idle;
    database->idle = c ? c->next : NULL;
    pthread_mutex_unlock(&database->lock);
    if (!c && !(c = connect_to(database, error)))
        return NULL;
    c->error = error;
    c->writing = writing;
    if (writing)
        pthread_mutex_lock(&database->writing);
    execute(c, writing ? "BEGIN IMMEDIATE" : "BEGIN");
    return c;
}

/* Whether the log has grown by much since this was last asked, or the database has much to spare.
 */
static bool is_untidy(sm_connection *c) {
    int written = 0, unused;
    sqlite3_stmt *spare;
    sqlite3_db_status(c->handle, SQLITE_DBSTATUS_CACHE_WRITE, &written, &unused, true);
    sqlite3_prepare_v2(c->handle, "PRAGMA freelist_count", -1, &spare, NULL);
    const bool roomy =
        sqlite3_step(spare) == SQLITE_ROW && sqlite3_column_int(spare, 0) > MANY_PAGES;
    sqlite3_finalize(spare);
    return roomy || written > MANY_PAGES;
}

/* Gives the disk back what a large or failed write has left, as far as no reader needs it. */
static void tidy(sm_connection *c) {
    sqlite3_busy_timeout(c->handle, 0);
    sqlite3_exec(c->handle, "PRAGMA incremental_vacuum", NULL, NULL, NULL);
    sqlite3_wal_checkpoint_v2(c->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(c->handle, BUSY_MILLISECONDS);
}

bool sm_finish(sm_connection *c) {
    if (!c)
        return false;
    sm_database *database = c->database;
    for (int i = 0; i < STATEMENTS; i++)
        sqlite3_reset(c->prepared[i].statement);
    const bool ok = is_sound(c) && execute(c, "COMMIT");
    if (!ok)
        sqlite3_exec(c->handle, "ROLLBACK", NULL, NULL, NULL);
    if (c->writing) {
        if (is_untidy(c) || c->error->code == SM_STORAGE_FULL)
            tidy(c);
        pthread_mutex_unlock(&database->writing);
    }
    pthread_mutex_lock(&database->lock);
    c->next = database->idle;
    database->idle = c;
    pthread_mutex_unlock(&database->lock);
    return ok;
}

void sm_redirect(sm_connection *c, sm_error *error) {
    error->code = SM_OK;
    c->error = error;
}

static sqlite3_stmt *prepare(sm_connection *c, const char *sql) {
    int i = 0;
    while (i < STATEMENTS - 1 && c->prepared[i].sql && c->prepared[i].sql != sql)
        i++;
    if (c->prepared[i].sql != sql) {
        sqlite3_finalize(c->prepared[i].statement);
        const bool ok =
            check(c, sqlite3_prepare_v2(c->handle, sql, -1, &c->prepared[i].statement, NULL));
        c->prepared[i].sql = ok ? sql : NULL;
    }
    sqlite3_reset(c->prepared[i].statement);
    return c->prepared[i].statement;
}

sqlite3_stmt *sm_query(sm_connection *c, const char *sql, const char *types, ...) {
    sqlite3_stmt *s = is_sound(c) ? prepare(c, sql) : NULL;
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; s && types[i]; i++) {
        if (types[i] == 'b') {
            const sm_bytes bytes = va_arg(arguments, sm_bytes);
            check(c, sqlite3_bind_blob64(s, i + 1, bytes.data, bytes.size, SQLITE_STATIC));
        } else if (types[i] == 't') {
            check(c,
                  sqlite3_bind_text(s, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC));
        } else if (types[i] == 'l') {
            check(c, sqlite3_bind_int64(s, i + 1, va_arg(arguments, int64_t)));
        } else {
            check(c, sqlite3_bind_int(s, i + 1, va_arg(arguments, int)));
        }
    }
    va_end(arguments);
    return s;
}

bool sm_step(sm_connection *c, sqlite3_stmt *statement) {
    const int status = is_sound(c) ? sqlite3_step(statement) : SQLITE_DONE;
    return check(c, status) && status == SQLITE_ROW;
}

bool sm_run_to_end(sm_connection *c, sqlite3_stmt *statement) {
    return !sm_step(c, statement) && is_sound(c) && sqlite3_changes(c->handle) > 0;
}

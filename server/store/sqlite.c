/* SQLite as a driver. Libraries and jobs have a file each, so that neither waits for the other.
 *
 * Even a deletion is first written to the log. So on a disk that is nearly full, a writer borrows
 * the database's reserve, and may commit only if it can give that back. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "server/base/spool.h"
#include "server/store/driver.h"
#include "server/store/reserve.h"
#include "server/store/schema.h"

enum {
    BUSY_MILLISECONDS = 60000, /* for another process's write */
    READER_MILLISECONDS = 500, /* for readers to let go of a log that holds the reserve */
    MANY_PAGES = 1000,
};

typedef struct {
    sm_database base;
    sm_tables tables;
    char path[PATH_MAX], reserve[PATH_MAX + 8]; /* empty if it is private */
    pthread_mutex_t writing;
    _Atomic int writers; /* that have that lock or wait for it */
    bool has_long_log;   /* which is theirs to empty */
    int locks; /* a file in which each living process has locked the byte at its `runner` */
    int64_t runner;
    int file; /* for growing it. It is closed last, since closing it drops SQLite's locks too */
} database;

typedef struct {
    sm_connection base;
    sqlite3 *handle;
    sqlite3_stmt *prepared[SM_MOST_STATEMENTS], *current;
    bool borrows; /* the reserve */
    int used;     /* pages, when it began to */
} connection;

static database *database_of(const connection *c) {
    return (database *)c->base.database;
}

static bool check(connection *c, int status) {
    sm_error *error = c->base.error;
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE ||
        error->code != SM_OK)
        return error->code == SM_OK;
    if (status == SQLITE_NOMEM)
        return sm_fail_memory(error);
    if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
        return sm_report_damage(&c->base, sqlite3_errstr(status));
    /* SQLite doesn't keep the errno of a commit, but it is still this thread's. */
    const int number = status == SQLITE_FULL ? ENOSPC : status == SQLITE_IOERR ? errno : 0;
    return number ? sm_fail_storage(error, number)
                  : sm_fail(error, SM_STORAGE_FAILED, "the database in data_dir cannot be used: %s",
                            sqlite3_errstr(status));
}

static bool execute(connection *c, const char *sql) {
    return check(c, sqlite3_exec(c->handle, sql, NULL, NULL, NULL));
}

static int read_pragma(connection *c, const char *sql, int *value) {
    sqlite3_stmt *statement;
    const int status = sqlite3_prepare_v2(c->handle, sql, -1, &statement, NULL);
    if (status == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW)
        *value = sqlite3_column_int(statement, 0);
    return status == SQLITE_OK ? sqlite3_finalize(statement) : status;
}

/* 0 after a failure. */
static int pragma(connection *c, const char *sql) {
    int value = 0;
    read_pragma(c, sql, &value);
    return value;
}

/* The functions that sql.h promises */

static struct flock byte_at(int64_t offset) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

static void now_ms(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count, (void)arguments;
    sqlite3_result_int64(context, sm_wall_clock());
}

static void runner_id(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count, (void)arguments;
    sqlite3_result_int64(context, ((const database *)sqlite3_user_data(context))->runner);
}

/* The kernel drops a dead process's lock at once, so there is no lease to wait out. */
static void is_gone(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    const database *d = sqlite3_user_data(context);
    struct flock lock = byte_at(sqlite3_value_int64(arguments[0]));
    sqlite3_result_int(context, lock.l_start != d->runner &&
                                    fcntl(d->locks, F_OFD_GETLK, &lock) == 0 &&
                                    lock.l_type == F_UNLCK);
}

static bool sign_in(database *d, sm_error *error) {
    char name[PATH_MAX + 8];
    uint64_t bits = 0;
    snprintf(name, sizeof name, "%s-runners", d->path);
    const int file = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    const bool drawn = file >= 0 && getrandom(&bits, sizeof bits, 0) > 0;
    struct flock lock = byte_at((int64_t)(bits >> 2));
    if (!drawn || fcntl(file, F_OFD_SETLK, &lock) != 0) {
        sm_fail_storage(error, errno);
        if (file >= 0)
            close(file);
        return false;
    }
    d->locks = file;
    d->runner = lock.l_start;
    return true;
}

bool sm_sqlite_is_in_use(const char *folder) {
    char name[PATH_MAX];
    struct flock any = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    snprintf(name, sizeof name, "%s/jobs.db-runners", folder);
    const int file = open(name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool locked = fcntl(file, F_OFD_GETLK, &any) == 0 && any.l_type != F_UNLCK;
    close(file);
    return locked;
}

static bool add_functions(connection *c) {
    static const struct {
        const char *name;
        int arguments;
        void (*run)(sqlite3_context *context, int count, sqlite3_value **arguments);
    } functions[] = {{"now_ms", 0, now_ms},
                     {"runner_id", 0, runner_id},
                     {"is_gone", 2, is_gone},
                     {"take_turn", 0, runner_id /* these two do nothing */},
                     {"announce", 0, runner_id}};
    database *d = database_of(c);
    pthread_mutex_lock(&d->base.lock);
    bool ok = d->tables != SM_JOB_TABLES || d->locks >= 0 || sign_in(d, c->base.error);
    pthread_mutex_unlock(&d->base.lock);
    for (int i = 0; ok && i < SM_COUNT(functions); i++)
        ok = check(c, sqlite3_create_function(c->handle, functions[i].name, functions[i].arguments,
                                              SQLITE_UTF8, d, functions[i].run, NULL, NULL));
    return ok;
}

/* Connecting */

/* Of two connections that do this to a new file at once, SQLite refuses one without waiting. */
static bool choose_modes(connection *c) {
    static const char sql[] = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL";
    const double end = sm_now() + BUSY_MILLISECONDS;
    int status;
    while ((status = sqlite3_exec(c->handle, sql, NULL, NULL, NULL)) == SQLITE_BUSY &&
           sm_now() < end)
        sqlite3_sleep(5);
    return check(c, status);
}

/* Each step reads the version again, since another process may have been quicker. */
static bool migrate(connection *c) {
    const sm_schema schema = sm_sqlite_schemas[database_of(c)->tables];
    char stamp[64];
    int version = 0;
    bool ok = check(c, read_pragma(c, "PRAGMA user_version", &version)) &&
              (version != 0 || choose_modes(c));
    while (ok && version >= 0 && version < schema.count) {
        ok = execute(c, "BEGIN IMMEDIATE") &&
             check(c, read_pragma(c, "PRAGMA user_version", &version)) &&
             (version >= schema.count || execute(c, schema.migrations[version++]));
        snprintf(stamp, sizeof stamp, "PRAGMA user_version = %d; COMMIT", version);
        ok = ok && execute(c, stamp);
    }
    return ok && sm_check_version(schema, version, c->base.error);
}

static bool make_folder(const database *d, sm_error *error) {
    char path[PATH_MAX];
    memcpy(path, d->path, sizeof path);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        const bool there = mkdir(path, 0700) == 0 || errno == EEXIST;
        *slash = '/';
        if (!there)
            return sm_fail_storage(error, errno);
    }
    return true;
}

static bool open_file(connection *c) {
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    const database *d = database_of(c);
    return check(c, sqlite3_open_v2(d->path, &c->handle, flags, NULL)) &&
           check(c, sqlite3_busy_timeout(c->handle, BUSY_MILLISECONDS)) &&
           execute(
               c,
               "PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF; PRAGMA synchronous = FULL") &&
           migrate(c) && add_functions(c);
}

/* The first connection needs room for the log's index. Beside a writer, this is not the first. */
static bool connect_to(sm_connection *base) {
    connection *c = (connection *)base;
    database *d = database_of(c);
    if (*d->path && !make_folder(d, base->error))
        return false;
    if (!*d->path || pthread_mutex_trylock(&d->writing) != 0)
        return open_file(c);
    const bool borrows = sm_reserve_lend(d->reserve), ok = open_file(c);
    if (ok || borrows)
        sm_reserve_restock(d->reserve);
    pthread_mutex_unlock(&d->writing);
    return ok;
}

static void disconnect(sm_connection *base) {
    connection *c = (connection *)base;
    for (int i = 0; i < SM_MOST_STATEMENTS; i++)
        sqlite3_finalize(c->prepared[i]);
    sqlite3_close(c->handle);
}

/* Room on the disk */

static int used_pages(connection *c) {
    return pragma(c, "PRAGMA page_count") - pragma(c, "PRAGMA freelist_count");
}

/* Whether the file has much to spare, or the log has grown by much. That is left to the last of a
 * queue of writers, since writing over a log is quicker than growing it anew. */
static bool is_untidy(connection *c) {
    database *d = database_of(c);
    int written = 0, unused;
    sqlite3_db_status(c->handle, SQLITE_DBSTATUS_CACHE_WRITE, &written, &unused, true);
    const bool is_long = d->has_long_log || written > MANY_PAGES, is_last = d->writers == 1;
    d->has_long_log = is_long && !is_last;
    return pragma(c, "PRAGMA freelist_count") > MANY_PAGES || (is_long && is_last);
}

static bool empty_log(connection *c) {
    sqlite3_busy_timeout(c->handle, c->borrows ? READER_MILLISECONDS : 0);
    const int status =
        sqlite3_wal_checkpoint_v2(c->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(c->handle, BUSY_MILLISECONDS);
    return status == SQLITE_OK;
}

/* Pages that move into the gaps pass through the log. */
static bool drop_spare_pages(void *context, int most, sm_error *error) {
    connection *c = context;
    char sql[64];
    const int spare = pragma(c, "PRAGMA freelist_count");
    snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%d)", most);
    sqlite3_busy_timeout(c->handle, 0);
    const int status = sqlite3_exec(c->handle, sql, NULL, NULL, NULL);
    if (!empty_log(c))
        return false;
    return status == SQLITE_FULL ? sm_fail_storage(error, ENOSPC)
                                 : spare > most && pragma(c, "PRAGMA freelist_count") < spare;
}

/* Gives the disk back what a large or failed write has left, as far as no reader needs it. */
static void tidy(connection *c) {
    sm_error ignored;
    sm_delete_in_steps(drop_spare_pages, c, &ignored);
}

/* Grows the file before the commit. A log that the file has no room for could never be emptied, and
 * would leave none for deleting. SQLite's own hint for this writes to every block. */
static bool claim_room(connection *c) {
    database *d = database_of(c);
    const off_t size = (off_t)pragma(c, "PRAGMA page_size") * pragma(c, "PRAGMA page_count");
    if (c->borrows && used_pages(c) > c->used && !sm_reserve_restock(d->reserve))
        return sm_fail_storage(c->base.error, ENOSPC);
    if (d->file < 0 && (d->file = open(d->path, O_RDWR | O_CLOEXEC)) < 0)
        return sm_fail_storage(c->base.error, errno);
    const off_t end = lseek(d->file, 0, SEEK_END);
    const int number = size > end ? posix_fallocate(d->file, end, size - end) : 0;
    return number == 0 || sm_fail_storage(c->base.error, number);
}

/* A checkpoint cuts the file back to its pages, but only if the log has something to copy. */
static void release_room(connection *c) {
    if (empty_log(c))
        sqlite3_exec(c->handle, "PRAGMA application_id = 0", NULL, NULL, NULL);
}

/* Transactions */

static bool begin(sm_connection *base) {
    connection *c = (connection *)base;
    database *d = database_of(c);
    d->writers += base->writing;
    if (base->writing)
        pthread_mutex_lock(&d->writing);
    c->borrows = base->writing && *d->path && sm_reserve_lend(d->reserve);
    if (c->borrows)
        empty_log(c);
    execute(c, base->writing ? "BEGIN IMMEDIATE" : "BEGIN");
    c->used = c->borrows ? used_pages(c) : 0;
    return true;
}

static void stop_writing(connection *c) {
    database *d = database_of(c);
    const bool full = c->base.error->code == SM_STORAGE_FULL;
    if (full)
        release_room(c);
    if (is_untidy(c) || full || c->borrows)
        tidy(c);
    if (*d->path)
        sm_reserve_restock(d->reserve);
    d->writers--;
    pthread_mutex_unlock(&d->writing);
}

static bool end(sm_connection *base) {
    connection *c = (connection *)base;
    const bool may_grow = base->writing && *database_of(c)->path;
    sqlite3_reset(c->current);
    if (!sm_is_sound(base) || (may_grow && !claim_room(c)) || !execute(c, "COMMIT"))
        sqlite3_exec(c->handle, "ROLLBACK", NULL, NULL, NULL);
    if (base->writing)
        stop_writing(c);
    return true;
}

/* Statements */

static int bind(sqlite3_stmt *s, int index, sm_datum datum) {
    const char *data = datum.bytes.data ? (const char *)datum.bytes.data : "";
    return datum.type == 'l' ? sqlite3_bind_int64(s, index, datum.number)
           : datum.type == 't'
               ? sqlite3_bind_text(s, index, data, (int)datum.bytes.size, SQLITE_STATIC)
               : sqlite3_bind_blob64(s, index, data, datum.bytes.size, SQLITE_STATIC);
}

static bool prepare(connection *c, const sm_statement *s) {
    static const char *const locking[] = {"FOR UPDATE", "SKIP LOCKED"};
    char *text = strdup(s->sql);
    if (!text)
        return sm_fail_memory(c->base.error);
    for (int i = 0; i < SM_COUNT(locking); i++)
        for (char *words = text; (words = strstr(words, locking[i]));)
            memset(words, ' ', strlen(locking[i]));
    const bool ok = check(c, sqlite3_prepare_v2(c->handle, text, -1, &c->prepared[s->slot], NULL));
    free(text);
    return ok;
}

static bool step(sm_connection *base) {
    const int status = sqlite3_step(((connection *)base)->current);
    return check((connection *)base, status) && status == SQLITE_ROW;
}

static bool start(sm_connection *base, const sm_statement *s) {
    connection *c = (connection *)base;
    sqlite3_reset(c->current);
    if (s->fresh && !prepare(c, s))
        return false;
    c->current = c->prepared[s->slot];
    for (int i = 0; i < s->count; i++)
        check(c, bind(c->current, i + 1, s->data[i]));
    if (s->posted)
        sm_run_to_end(base);
    return true;
}

static int64_t number(sm_connection *base, int column) {
    return sqlite3_column_int64(((connection *)base)->current, column);
}

static sm_bytes bytes(sm_connection *base, int column, bool text) {
    sqlite3_stmt *s = ((connection *)base)->current;
    const uint8_t *data = text ? sqlite3_column_text(s, column) : sqlite3_column_blob(s, column);
    return (sm_bytes){data, data ? sqlite3_column_bytes(s, column) : 0};
}

static bool has_changed(sm_connection *base) {
    return sqlite3_changes(((connection *)base)->handle) > 0;
}

static int listen_to_none(sm_database *base, bool heard) {
    (void)base, (void)heard;
    return -1;
}

static void close_database(sm_database *base) {
    database *d = (database *)base;
    if (d->locks >= 0)
        close(d->locks);
    if (d->file >= 0)
        close(d->file);
    pthread_mutex_destroy(&d->writing);
}

sm_database *sm_sqlite_database(const char *folder, sm_tables tables) {
    static const sm_driver driver = {
        sizeof(connection), connect_to,     disconnect,    begin, end, start, step, number, bytes,
        has_changed,        listen_to_none, close_database};
    const char *name = tables == SM_JOB_TABLES ? "jobs.db" : "smalti.db";
    database *d = sm_database_new(&driver, sizeof *d, name, folder);
    if (!d)
        return NULL;
    if (folder) { /* the dot keeps a name from being read as a URI */
        snprintf(d->path, sizeof d->path, "%s%s/%s", *folder == '/' ? "" : "./", folder, name);
        snprintf(d->reserve, sizeof d->reserve, "%s-reserve", d->path);
    }
    d->tables = tables;
    d->locks = d->file = -1;
    pthread_mutex_init(&d->writing, NULL);
    return &d->base;
}

void sm_sqlite_spill_into(const char *folder) {
    sqlite3_temp_directory = (char *)folder;
}

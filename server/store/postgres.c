/* PostgreSQL as a driver. Values travel in binary, and rows come one at a time. */
#include <endian.h>
#include <libpq-fe.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "server/log.h"
#include "server/store/driver.h"
#include "server/store/schema.h"

enum { BYTEA = 17, INT8 = 20, TEXT = 25 }; /* its types' ids */
enum { PAUSE = 250 };                      /* milliseconds between attempts to connect */

typedef struct {
    sm_database base;
    _Atomic double failed_at; /* 0 while it can be reached */
    PGconn *listener;
} database;

typedef struct {
    sm_connection base;
    PGconn *handle;
    PGresult *row;
    bool changed;
} connection;

/* libpq's own words may name hosts and users, so they go to the log and not to clients. */
static bool refuse_as_away(sm_error *error) {
    return sm_fail(error, SM_STORAGE_FAILED, "the database cannot be reached; try again shortly");
}

static bool complain(connection *c, const PGresult *result) {
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sm_is_sound(&c->base))
        return false;
    if (!state || PQstatus(c->handle) != CONNECTION_OK)
        return refuse_as_away(c->base.error);
    sm_log("PostgreSQL: %s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    if (strcmp(state, "53100") == 0)
        return sm_fail(c->base.error, SM_STORAGE_FULL,
                       "the database's disk is full, and nothing was changed; free some space, or "
                       "delete a library");
    return sm_fail(c->base.error, SM_STORAGE_FAILED,
                   "the database cannot be used (SQLSTATE %s); the daemon's log has the cause",
                   state);
}

/* Makes a result the current row. */
static bool take(connection *c, PGresult *result) {
    const ExecStatusType status = PQresultStatus(result);
    PQclear(c->row);
    c->row = result;
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ||
           status == PGRES_SINGLE_TUPLE || complain(c, result);
}

static void skip_rest(connection *c) {
    for (PGresult *result; (result = PQgetResult(c->handle));)
        take(c, result);
}

static bool execute(connection *c, const char *sql) {
    return take(c, PQexec(c->handle, sql));
}

/* Connecting */

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

/* The URL comes last, so that it overrides the rest. */
static PGconn *dial(database *d) {
    const char *const names[] = {
        "connect_timeout",           "tcp_user_timeout", "keepalives_idle", "keepalives_interval",
        "fallback_application_name", "client_encoding",  "dbname",          NULL};
    const char *const values[] = {"3", "10000", "5", "2", "smaltid", "UTF8", d->base.place, NULL};
    if (sm_now() < d->failed_at + PAUSE)
        return NULL;
    PGconn *handle = PQconnectdbParams(names, values, true);
    const bool ok = PQstatus(handle) == CONNECTION_OK,
               failed_before = atomic_exchange(&d->failed_at, ok ? 0 : sm_now()) > 0;
    const char *why = PQerrorMessage(handle);
    if (ok && failed_before)
        sm_log("PostgreSQL is back");
    if (!ok && !failed_before)
        sm_log("PostgreSQL cannot be reached: %.*s", (int)strcspn(why, "\n"), why);
    PQsetNoticeProcessor(handle, ignore_notice, NULL);
    if (!ok)
        PQfinish(handle);
    return ok ? handle : NULL;
}

static bool read_version(connection *c, int *version) {
    bool ok =
        execute(c, "SELECT 1 FROM pg_tables WHERE schemaname = 'smalti' AND tablename = 'version'");
    ok = ok && (PQntuples(c->row) == 0 || execute(c, "SELECT number FROM version"));
    *version = ok && PQntuples(c->row) ? (int)strtol(PQgetvalue(c->row, 0, 0), NULL, 10) : 0;
    return ok;
}

/* Replicas that start together take turns. */
static bool migrate(connection *c) {
    const sm_schema schema = sm_postgres_schema;
    int version;
    bool ok = read_version(c, &version);
    while (ok && version >= 0 && version < schema.count) {
        ok =
            execute(c, "BEGIN; SELECT pg_advisory_xact_lock(8770, 1)") && read_version(c, &version);
        if (ok && version < schema.count)
            ok = execute(c, schema.migrations[version++]) &&
                 execute(c, "UPDATE version SET number = number + 1");
        ok = ok && execute(c, "COMMIT");
    }
    return ok && sm_check_version(schema, version, c->base.error);
}

/* The server, too, must notice a replica that has vanished, or its locks would stay. */
static bool connect_to(sm_connection *base) {
    connection *c = (connection *)base;
    if (!(c->handle = dial((database *)base->database)))
        return refuse_as_away(base->error);
    return execute(c,
                   "SET search_path = smalti; SET default_transaction_isolation = 'read committed';"
                   "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET "
                   "tcp_user_timeout = 10000") &&
           migrate(c);
}

static void disconnect(sm_connection *base) {
    PQclear(((connection *)base)->row);
    PQfinish(((connection *)base)->handle);
}

/* Transactions */

static bool begin(sm_connection *base) {
    return execute((connection *)base,
                   base->writing ? "BEGIN" : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
}

static bool end(sm_connection *base) {
    connection *c = (connection *)base;
    skip_rest(c);
    execute(c, sm_is_sound(base) ? "COMMIT" : "ROLLBACK");
    return PQtransactionStatus(c->handle) == PQTRANS_IDLE;
}

/* Statements */

static bool prepare(connection *c, const char *name, const char *sql, const sm_datum *data,
                    int count) {
    Oid types[SM_MOST_ARGUMENTS];
    char *text = strdup(sql);
    if (!text)
        return sm_fail_memory(c->base.error);
    for (char *mark = text; (mark = strchr(mark, '?'));)
        *mark = '$';
    for (int i = 0; i < count; i++)
        types[i] = data[i].type == 'l' ? INT8 : data[i].type == 't' ? TEXT : BYTEA;
    const bool ok = take(c, PQprepare(c->handle, name, text, count, types));
    free(text);
    return ok;
}

static bool start(sm_connection *base, const char *sql, int slot, bool fresh, const sm_datum *data,
                  int count) {
    connection *c = (connection *)base;
    const char *values[SM_MOST_ARGUMENTS];
    uint64_t numbers[SM_MOST_ARGUMENTS];
    int sizes[SM_MOST_ARGUMENTS], binary[SM_MOST_ARGUMENTS];
    char name[16];
    snprintf(name, sizeof name, "s%d", slot);
    skip_rest(c);
    if (!sm_is_sound(base) || (fresh && !prepare(c, name, sql, data, count)))
        return false;
    for (int i = 0; i < count; i++) {
        numbers[i] = htobe64(data[i].number);
        values[i] = data[i].type == 'l'  ? (char *)&numbers[i]
                    : data[i].bytes.data ? (char *)data[i].bytes.data
                                         : "";
        sizes[i] = (int)(data[i].type == 'l' ? sizeof *numbers : data[i].bytes.size);
        binary[i] = true;
    }
    if (!PQsendQueryPrepared(c->handle, name, count, values, sizes, binary, true) ||
        !PQsetSingleRowMode(c->handle))
        complain(c, NULL);
    return true;
}

static bool step(sm_connection *base) {
    connection *c = (connection *)base;
    PGresult *result = PQgetResult(c->handle);
    if (!result || !take(c, result))
        return false;
    c->changed = strtol(PQcmdTuples(result), NULL, 10) > 0;
    return PQresultStatus(result) == PGRES_SINGLE_TUPLE;
}

static sm_bytes bytes(sm_connection *base, int column, bool text) {
    (void)text;
    const PGresult *row = ((connection *)base)->row;
    return (sm_bytes){(const uint8_t *)PQgetvalue(row, 0, column), PQgetlength(row, 0, column)};
}

/* Of any width; none of ours is negative. */
static int64_t number(sm_connection *base, int column) {
    const sm_bytes digits = bytes(base, column, false);
    uint64_t value = 0;
    for (size_t i = 0; i < digits.size; i++)
        value = value << 8 | digits.data[i];
    return (int64_t)value;
}

static bool has_changed(sm_connection *base) {
    return ((connection *)base)->changed;
}

static int listen_to_news(sm_database *base, bool heard) {
    database *d = (database *)base;
    if (heard)
        PQconsumeInput(d->listener);
    else if (!d->listener && (d->listener = dial(d)))
        PQclear(PQexec(d->listener, "LISTEN smalti"));
    for (PGnotify *news; (news = PQnotifies(d->listener));)
        PQfreemem(news);
    if (PQstatus(d->listener) != CONNECTION_OK) {
        PQfinish(d->listener);
        d->listener = NULL;
    }
    return PQsocket(d->listener);
}

static void close_database(sm_database *base) {
    PQfinish(((database *)base)->listener);
}

sm_database *sm_postgres_database(const char *url) {
    static const sm_driver driver = {
        sizeof(connection), connect_to,     disconnect,    begin, end, start, step, number, bytes,
        has_changed,        listen_to_news, close_database};
    return sm_database_new(&driver, sizeof(database), url);
}

bool sm_postgres_check(const char *url, sm_error *error) {
    PQconninfoOption *options = strstr(url, "://") ? PQconninfoParse(url, NULL) : NULL;
    const bool ok = options;
    PQconninfoFree(options);
    return ok || sm_fail(error, SM_BAD_PARAMETER,
                         "database takes a URL such as postgresql://USER:PASSWORD@HOST/NAME");
}

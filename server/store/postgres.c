/* PostgreSQL as a driver. Values travel in binary, and rows come one at a time. Posted statements
 * go through libpq's pipeline, which is left again before any other. */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "server/base/log.h"
#include "server/store/driver.h"
#include "server/store/schema.h"
#include "server/store/wire.h"

enum { BYTEA = 17, INT8 = 20, TEXT = 25 }; /* its types' ids */
enum { MOST_POSTED = 256 };
enum { REPEAT = 10000 }; /* milliseconds before the same failure is logged again */

typedef struct {
    sm_database base;
    sm_wire_server server;
    sm_wire listener;
    atomic_bool unfit;        /* by its encoding, or for want of rights */
    _Atomic long last_state;  /* that was logged, */
    _Atomic double logged_at; /* and when */
} database;

typedef struct {
    sm_connection base;
    sm_wire wire;
    PGresult *row;
    bool changed;
    int posted; /* statements whose answers have not been read */
} connection;

/* libpq's own words may name hosts and users, so they go to the log and not to clients. */
static bool refuse_as_away(sm_error *error) {
    return sm_fail(error, SM_STORAGE_FAILED, "the database cannot be reached; try again shortly");
}

static void log_failure(database *d, const PGresult *result, const char *state) {
    const long number = strtol(state, NULL, 36);
    if (atomic_exchange(&d->last_state, number) == number && sm_now() < d->logged_at + REPEAT)
        return;
    d->logged_at = sm_now();
    sm_log("PostgreSQL: %s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
}

static bool complain(connection *c, const PGresult *result) {
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sm_is_sound(&c->base))
        return false;
    /* No answer, a server that is going down, or one that has become a standby. */
    if (!state || strncmp(state, "57P", 3) == 0 || strcmp(state, "25006") == 0) {
        sm_wire_close(&c->wire);
        return refuse_as_away(c->base.error);
    }
    database *d = (database *)c->base.database;
    log_failure(d, result, state);
    if (strcmp(state, "42501") == 0)
        d->unfit = true;
    if (strcmp(state, "XX001") == 0 || strcmp(state, "XX002") == 0)
        return sm_report_damage(&c->base, "PostgreSQL cannot read a table or an index");
    if (strcmp(state, "53100") == 0)
        return sm_fail(c->base.error, SM_STORAGE_FULL,
                       "the database's disk is full, and nothing was changed; free some space, or "
                       "delete a library or a collection");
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

static void await_posted(connection *c, int leaving) {
    while (c->posted > leaving && sm_wire_is_open(&c->wire)) {
        PGresult *result = sm_wire_next(&c->wire);
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            c->posted--;
            PQclear(result);
        } else if (result) {
            take(c, result);
        }
    }
}

/* Reads what is left of the statements so far. */
static bool settle(connection *c) {
    await_posted(c, 0);
    for (PGresult *result; (result = sm_wire_next(&c->wire));)
        take(c, result);
    PQexitPipelineMode(c->wire.handle);
    return sm_wire_is_open(&c->wire) ? sm_is_sound(&c->base) : complain(c, NULL);
}

static bool execute(connection *c, const char *sql) {
    return take(c, sm_wire_run(&c->wire, sql));
}

/* Connecting */

static bool read_version(connection *c, int *version) {
    bool ok =
        execute(c, "SELECT 1 FROM pg_tables WHERE schemaname = 'smalti' AND tablename = 'version'");
    ok = ok &&
         (PQntuples(c->row) == 0 ||
          execute(
              c,
              "SELECT number + coalesce((to_jsonb(v)->>'additions')::INTEGER, 0) FROM version v"));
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

static const char session[] =
    "SET search_path = smalti; SET default_transaction_isolation = 'read committed';"
    "SET smalti.namespaces = on;" /* see schema.c */
    /* The server, too, must notice a replica that has vanished, or its locks would stay. */
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_user_timeout = 10000;"
    /* Every statement is written for an index. A plan that suits a table while it is small would
     * be kept while one upload makes it large. */
    "SET enable_seqscan = off; SET enable_sort = off; SET jit = off";

/* Any other would refuse some names. SQL_ASCII stores bytes as they come. */
static bool check_encoding(connection *c) {
    const char *name = PQparameterStatus(c->wire.handle, "server_encoding");
    if (!name || strcmp(name, "UTF8") == 0 || strcmp(name, "SQL_ASCII") == 0)
        return true;
    ((database *)c->base.database)->unfit = true;
    return sm_fail(c->base.error, SM_STORAGE_FAILED,
                   "the database's encoding is %.20s; make one in UTF8", name);
}

static bool connect_to(sm_connection *base) {
    connection *c = (connection *)base;
    if (!sm_wire_open(&c->wire, &((database *)base->database)->server))
        return refuse_as_away(base->error);
    return check_encoding(c) && execute(c, session) && migrate(c);
}

static void disconnect(sm_connection *base) {
    PQclear(((connection *)base)->row);
    sm_wire_close(&((connection *)base)->wire);
}

/* Transactions */

/* No writer pauses, so one that does is frozen and must lose its locks. */
static bool begin(sm_connection *base) {
    return execute((connection *)base,
                   base->writing ? "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'"
                                 : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
}

static bool end(sm_connection *base) {
    connection *c = (connection *)base;
    execute(c, settle(c) ? "COMMIT" : "ROLLBACK");
    return PQtransactionStatus(c->wire.handle) == PQTRANS_IDLE;
}

/* Statements */

static bool prepare(connection *c, const char *name, const sm_statement *s) {
    Oid types[SM_MOST_ARGUMENTS];
    char *text = strdup(s->sql);
    if (!text)
        return sm_fail_memory(c->base.error);
    for (char *mark = text; (mark = strchr(mark, '?'));)
        *mark = '$';
    for (int i = 0; i < s->count; i++)
        types[i] = s->data[i].type == 'l' ? INT8 : s->data[i].type == 't' ? TEXT : BYTEA;
    const bool sent = PQsendPrepare(c->wire.handle, name, text, s->count, types);
    free(text);
    return sent ? settle(c) : complain(c, NULL);
}

static bool send_statement(connection *c, const char *name, const sm_statement *s) {
    const char *values[SM_MOST_ARGUMENTS];
    uint64_t numbers[SM_MOST_ARGUMENTS];
    int sizes[SM_MOST_ARGUMENTS], binary[SM_MOST_ARGUMENTS];
    for (int i = 0; i < s->count; i++) {
        const sm_datum *d = &s->data[i];
        numbers[i] = htobe64(d->number);
        values[i] = d->type == 'l'  ? (char *)&numbers[i]
                    : d->bytes.data ? (char *)d->bytes.data
                                    : "";
        sizes[i] = (int)(d->type == 'l' ? sizeof *numbers : d->bytes.size);
        binary[i] = true;
    }
    return PQsendQueryPrepared(c->wire.handle, name, s->count, values, sizes, binary, true);
}

static bool post(connection *c, const char *name, const sm_statement *s) {
    if (!PQenterPipelineMode(c->wire.handle) || !send_statement(c, name, s) ||
        !PQpipelineSync(c->wire.handle))
        return false;
    if (++c->posted == MOST_POSTED)
        await_posted(c, MOST_POSTED / 2);
    return sm_wire_flush(&c->wire);
}

static bool start(sm_connection *base, const sm_statement *s) {
    connection *c = (connection *)base;
    const bool joins_pipeline = s->posted && !s->fresh && c->posted > 0;
    char name[16];
    snprintf(name, sizeof name, "s%d", s->slot);
    if ((!joins_pipeline && !settle(c)) || (s->fresh && !prepare(c, name, s)))
        return false;
    if (s->posted ? !post(c, name, s)
                  : !send_statement(c, name, s) || !PQsetSingleRowMode(c->wire.handle))
        complain(c, NULL);
    return true;
}

static bool step(sm_connection *base) {
    connection *c = (connection *)base;
    PGresult *result = sm_wire_next(&c->wire);
    if ((!result && sm_wire_is_open(&c->wire)) || !take(c, result))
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
    sm_wire *wire = &d->listener;
    if (heard)
        PQconsumeInput(wire->handle);
    else if (!wire->handle && sm_wire_open(wire, &d->server))
        PQclear(sm_wire_run(wire, "LISTEN smalti"));
    for (PGnotify *news; (news = PQnotifies(wire->handle));)
        PQfreemem(news);
    if (!sm_wire_is_open(wire))
        sm_wire_close(wire);
    return PQsocket(wire->handle);
}

static void close_database(sm_database *base) {
    sm_wire_close(&((database *)base)->listener);
}

sm_database *sm_postgres_database(const char *url) {
    static const sm_driver driver = {
        sizeof(connection), connect_to,     disconnect,    begin, end, start, step, number, bytes,
        has_changed,        listen_to_news, close_database};
    database *d = sm_database_new(&driver, sizeof *d, "the database", url);
    if (!d)
        return NULL;
    d->server.url = d->base.place;
    return &d->base;
}

bool sm_postgres_refuses(sm_database *base, sm_error *error) {
    database *d = (database *)base;
    if (d->server.failed_at > 0 && sm_wire_is_refused(&d->server)) {
        sm_error_set(error, SM_STORAGE_FAILED,
                     "PostgreSQL refuses the user, the password or the database's name");
        return true;
    }
    return d->unfit;
}

/* A password with a bare / or @ spills into the port or the host, which libpq's messages quote. */
static bool is_spilled(const PQconninfoOption *option) {
    const char *text = option->val;
    if (!text || !*text)
        return false;
    return strcmp(option->keyword, "port") == 0
               ? text[strspn(text, "0123456789,")] != '\0'
               : strcmp(option->keyword, "host") == 0 && *text != '/' && strchr(text + 1, '@');
}

bool sm_postgres_check(const char *url, sm_error *error) {
    PQconninfoOption *options = strstr(url, "://") ? PQconninfoParse(url, NULL) : NULL;
    bool ok = options;
    for (const PQconninfoOption *each = options; ok && each->keyword; each++)
        ok = !is_spilled(each);
    PQconninfoFree(options);
    return ok || sm_fail(error, SM_BAD_PARAMETER,
                         "database takes a URL such as postgresql://USER:PASSWORD@HOST/NAME; in "
                         "the password, write %%, / and @ as %%25, %%2F and %%40");
}

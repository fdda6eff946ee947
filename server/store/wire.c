#include "server/store/wire.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "kernels/base/common.h"
#include "server/base/log.h"

/* Milliseconds between attempts to connect, before asking after a silent connection, and of one
 * wait for a socket. */
enum { PAUSE = 250, SILENCE = 2000, GLANCE = 50 };

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

/* The URL comes last, so that it overrides the rest. */
static PGconn *connect_to(const char *url) {
    const char *const options[][2] = {
        {"connect_timeout", "3"},
        {"tcp_user_timeout", "10000"},
        {"keepalives_idle", "5"},
        {"keepalives_interval", "2"},
        {"target_session_attrs", "read-write"},
        {"fallback_application_name", "smaltid"},
        {"client_encoding", "UTF8"},
        {"dbname", url},
    };
    const char *names[SM_COUNT(options) + 1] = {0}, *values[SM_COUNT(options) + 1] = {0};
    for (int i = 0; i < SM_COUNT(options); i++) {
        names[i] = options[i][0];
        values[i] = options[i][1];
    }
    return PQconnectdbParams(names, values, true);
}

static void record_attempt(const sm_wire *wire) {
    const bool ok = sm_wire_is_open(wire),
               failed_before = atomic_exchange(&wire->server->failed_at, ok ? 0 : sm_now()) > 0;
    const char *why = PQerrorMessage(wire->handle);
    if (ok && failed_before)
        sm_log("PostgreSQL is back");
    if (!ok && !failed_before)
        sm_log("PostgreSQL cannot be reached: %.*s", (int)strcspn(why, "\n"), why);
}

static bool dial(sm_wire *wire, sm_wire_server *server) {
    const double failed_at = server->failed_at;
    *wire = (sm_wire){.server = server};
    if (failed_at > 0 && (sm_now() < failed_at + PAUSE || atomic_exchange(&server->dialling, true)))
        return false;
    wire->handle = connect_to(server->url);
    record_attempt(wire);
    if (failed_at > 0)
        server->dialling = false;
    PQsetNoticeProcessor(wire->handle, ignore_notice, NULL);
    if (PQsetnonblocking(wire->handle, true) != 0)
        sm_wire_close(wire);
    return sm_wire_is_open(wire);
}

/* Moves bytes in either direction; false if none could be for a while.
 *
 * libpq may take only half of a TLS record, which a proxy makes twice as long as PostgreSQL does.
 * The rest waits in the TLS library, where poll cannot see it. So libpq reads even from a silent
 * socket: at once, and after each glance. */
static bool transfer(sm_wire *wire, int milliseconds) {
    const double deadline = sm_now() + milliseconds;
    for (int patience = 0;; patience = GLANCE) {
        const int unsent = PQflush(wire->handle);
        struct pollfd socket = {PQsocket(wire->handle), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        const bool silent = unsent >= 0 && socket.fd >= 0 && poll(&socket, 1, patience) == 0;
        if (unsent < 0 || !PQconsumeInput(wire->handle))
            sm_wire_close(wire);
        if (!silent || !wire->handle || (!unsent && !PQisBusy(wire->handle)))
            return true;
        if (sm_now() >= deadline)
            return false;
    }
}

/* The number that a quick statement gives, or 0. */
static long ask(sm_wire *wire, const char *sql) {
    long number = 0;
    bool more = PQsendQuery(wire->handle, sql);
    while (more && wire->handle) {
        if (PQisBusy(wire->handle)) {
            if (!transfer(wire, SILENCE))
                sm_wire_close(wire);
            continue;
        }
        PGresult *result = PQgetResult(wire->handle);
        if (PQntuples(result) > 0)
            number = strtol(PQgetvalue(result, 0, 0), NULL, 10);
        more = result;
        PQclear(result);
    }
    return number;
}

static bool is_being_served(const sm_wire *wire) {
    char sql[128];
    sm_wire second;
    snprintf(sql, sizeof sql,
             "SELECT 1 FROM pg_stat_activity WHERE pid = %ld AND wait_event_type IS DISTINCT FROM "
             "'Client'",
             wire->process);
    const bool served = dial(&second, wire->server) && ask(&second, sql);
    sm_wire_close(&second);
    return served;
}

/* The answer may have come while the question was out. */
static void await(sm_wire *wire) {
    if (!transfer(wire, SILENCE) && !is_being_served(wire) && !transfer(wire, GLANCE))
        sm_wire_close(wire);
}

/* PQbackendPID would give a pooler's invention. */
bool sm_wire_open(sm_wire *wire, sm_wire_server *server) {
    if (dial(wire, server) && !(wire->process = ask(wire, "SELECT pg_backend_pid()")))
        sm_wire_close(wire);
    return sm_wire_is_open(wire);
}

void sm_wire_close(sm_wire *wire) {
    PQfinish(wire->handle);
    wire->handle = NULL;
}

/* A failure to connect shows its SQLSTATE only in a verbose message. */
bool sm_wire_is_refused(const sm_wire_server *server) {
    PGconn *handle = connect_to(server->url);
    PQsetErrorVerbosity(handle, PQERRORS_VERBOSE);
    if (PQstatus(handle) != CONNECTION_OK)
        PQreset(handle);
    const char *why = PQerrorMessage(handle);
    const bool refused = PQstatus(handle) != CONNECTION_OK &&
                         (PQconnectionNeedsPassword(handle) || strstr(why, " 28P01: ") ||
                          strstr(why, " 28000: ") || strstr(why, " 3D000: "));
    PQfinish(handle);
    return refused;
}

bool sm_wire_flush(sm_wire *wire) {
    while (wire->handle && PQflush(wire->handle) != 0)
        await(wire);
    return sm_wire_is_open(wire);
}

PGresult *sm_wire_next(sm_wire *wire) {
    sm_wire_flush(wire);
    while (PQisBusy(wire->handle))
        await(wire);
    return PQgetResult(wire->handle);
}

PGresult *sm_wire_run(sm_wire *wire, const char *sql) {
    PGresult *last = NULL;
    if (!PQsendQuery(wire->handle, sql))
        return NULL;
    for (PGresult *result; (result = sm_wire_next(wire)); last = result)
        PQclear(last);
    if (sm_wire_is_open(wire))
        return last;
    PQclear(last);
    return NULL;
}

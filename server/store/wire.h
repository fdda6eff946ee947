/* A connection to PostgreSQL on which nothing waits for ever.
 *
 * TCP's timers miss a server that is frozen, or that is behind a proxy, since a kernel answers for
 * it. A limit on statements would end honest ones, such as a wait for a long upload. So after a
 * silence a second connection asks whether the server is still at work for the first. Unless it
 * says so, the first is closed. Its handle is then NULL, which libpq takes as a lost connection. */
#pragma once

#include <libpq-fe.h>
#include <stdatomic.h>
#include <stdbool.h>

/* What all the wires to a server know of it. Zeros at first, apart from the URL. */
typedef struct {
    const char *url;
    _Atomic double failed_at; /* 0 while it can be reached */
    atomic_bool dialling;     /* while it cannot, one thread tries and the others fail at once */
} sm_wire_server;

typedef struct {
    sm_wire_server *server;
    PGconn *handle;
    long process; /* the server's for this connection; 0 until that is known */
} sm_wire;

/* Logs when the server goes and when it is back. */
bool sm_wire_open(sm_wire *wire, sm_wire_server *server);
void sm_wire_close(sm_wire *wire);

/* Tries to connect, and says whether the server turned down the user or the database's name. */
bool sm_wire_is_refused(const sm_wire_server *server);

/* These stand for PQflush until all is sent, PQgetResult and PQexec. */
bool sm_wire_flush(sm_wire *wire);
PGresult *sm_wire_next(sm_wire *wire);
PGresult *sm_wire_run(sm_wire *wire, const char *sql);

static inline bool sm_wire_is_open(const sm_wire *wire) {
    return PQstatus(wire->handle) == CONNECTION_OK;
}

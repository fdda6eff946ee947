/* The HTTP server: libmicrohttpd's threads, and the life of a request on one of them. They receive,
 * route and send; they never decode, compute or wait for a device. */
#pragma once

#include "server/http/exchange.h"

typedef struct sm_server sm_server;

sm_server *sm_server_open(const sm_settings *settings, sm_scheduler *scheduler, sm_store *store,
                          sm_error *error);

/* Takes over a connection that waits on a listening socket. The caller accepts it, not the
 * server's threads, since the first of those to wake would take a whole burst for itself. */
void sm_server_accept(sm_server *server, int listener);

/* Refuses new jobs from now on. Call it until it is true: every job has then ended, and slow
 * readers have had one timeout more. */
bool sm_server_drain(sm_server *server);

/* Only once it is drained, since stopping with a suspended connection aborts. */
void sm_server_close(sm_server *server);

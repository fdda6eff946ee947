/* The HTTP server: libmicrohttpd's threads, which receive, route and send. They never decode,
 * compute or wait for a device. These functions are for the main thread. */
#pragma once

#include "server/http/exchange.h"

typedef struct sm_server sm_server;

/* Takes a service with its settings, keys and application, and fills in the rest. */
sm_server *sm_server_open(sm_service *service, sm_error *error);

/* Takes over a connection that waits on a listening socket. The caller accepts it, not the
 * server's threads, since the first of those to wake would take a whole burst for itself. */
void sm_server_accept(sm_server *server, int listener);

/* Sees to clients that are slow, gone or hasty. Call it several times a second. */
void sm_server_patrol(sm_server *server);

/* Call only once the service has drained, since stopping with a suspended connection aborts. */
void sm_server_close(sm_server *server);

/* The HTTP server: libmicrohttpd's threads, which receive, route and send. They never decode,
 * compute or wait for a device. These functions are for the main thread. */
#pragma once

#include "server/http/exchange.h"
#include "server/http/tls.h"

typedef struct sm_server sm_server;

/* Takes a service with its settings, scheduler, stores and keys, and fills in the rest. */
sm_server *sm_server_open(sm_service *service, const sm_tls *tls, sm_error *error);

/* Takes over a connection that waits on a listening socket. The caller accepts it, not the
 * server's threads, since the first of those to wake would take a whole burst for itself. */
void sm_server_accept(sm_server *server, int listener);

/* Ends what has run out of time or lost its client. Call it several times a second. */
void sm_server_patrol(sm_server *server);

/* Refuses new jobs from now on. Call it until it is true: every job has then ended, and slow
 * readers have had one timeout more. Stored jobs that outlast a timeout go back to their queue. */
bool sm_server_drain(sm_server *server);

/* While draining: cuts every job short, with a 503 for those who wait. */
void sm_server_stop_work(sm_server *server);

/* Only once it is drained, since stopping with a suspended connection aborts. */
void sm_server_close(sm_server *server);

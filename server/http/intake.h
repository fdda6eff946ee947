/* The order in which an HTTP thread reads bodies.
 *
 * libmicrohttpd goes round a thread's connections and reads one piece from each. A caller with a
 * hundred uploads would so make every round a hundred times as long for the others. Therefore a
 * thread reads one body at a time for each account, and the rest wait suspended, in their order.
 *
 * Only a body whose next piece has already arrived keeps its turn, or waits for one. So a slow
 * sender holds up nobody, and the thread is never idle while a body waits. Chunked bodies take no
 * turns, since libmicrohttpd goes on through a buffer's chunks even after a suspension.
 *
 * Each thread has a list of its own, and every call is for the connection's thread. */
#pragma once

#include "server/http/exchange.h"

/* All zero, apart from the first two, to begin with. */
typedef struct sm_upload {
    sm_exchange *exchange;
    sm_client *client;
    size_t read;                    /* in this turn */
    struct sm_upload *next, **link; /* `link` is NULL while it is not listed */
} sm_upload;

/* Tells that `size` bytes have been read and `left` are to come. It may suspend the connection. */
void sm_intake_advance(sm_upload *upload, size_t size, size_t left);

/* Passes the turn on, if the upload has it. */
void sm_intake_leave(sm_upload *upload);

/* The life of a request on a connection's thread: its headers, its body, its handler, its reply.
 * The calls are false when the connection is to be closed. */
#pragma once

#include "server/http/intake.h"
#include "server/http/router.h"

/* A query must leave room for the headers and the reply in its connection's memory. */
enum { SM_MOST_ARGUMENTS = 256, SM_LONGEST_TARGET = 160 << 10 };

struct sm_request {
    sm_exchange exchange;
    sm_client *client;
    sm_upload upload;
    const sm_route *route; /* NULL if there is none */
    char method[8];        /* a copy, for the log */
    double began;
    size_t limit, announced, received;
    size_t in_memory, on_disk, on_trust; /* what its body counts for in the service */
    size_t reply_size;
    bool is_json, handled, sent;
    sm_request *next; /* among the hasty */
};

bool sm_request_begin(sm_request *r, const char *version);
bool sm_request_receive(sm_request *r, const char *data, size_t size);

/* When the body is whole, and again after a suspended connection is resumed. */
bool sm_request_respond(sm_request *r);

/* Sends the refusals that have been held back for long enough. For the main thread. */
void sm_release_refusals(sm_service *service);

/* Ends a request, however it has gone: tells the application, and frees what it holds. */
void sm_request_end(sm_request *r, bool timed_out);

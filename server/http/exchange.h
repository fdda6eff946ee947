/* One request and its reply, as a route sees them. libmicrohttpd stays behind this header. */
#pragma once

#include "server/base/accounts.h"
#include "server/base/keys.h"
#include "server/base/settings.h"
#include "server/base/spool.h"
#include "server/http/clients.h"
#include "server/http/head.h"
#include "server/http/reply.h"

typedef struct sm_api sm_api; /* what the routes work with, which means nothing here */
typedef struct sm_route sm_route;
typedef struct sm_request sm_request;
typedef struct sm_exchange sm_exchange;

/* All that the server knows of what it serves. */
typedef struct {
    const char *exposed_headers; /* that other origins' pages may read */

    /* Whether a request would find room, before its body is read. */
    bool (*has_room)(sm_api *api, const sm_caller *caller, sm_error *error);

    /* Whether a body will be parsed as JSON, which takes more memory. Its start is enough. */
    bool (*is_json)(const char *content_type, sm_bytes start);

    /* Tells of a change in the bytes of replies that have yet to be read. */
    void (*hold)(sm_api *api, ptrdiff_t change);

    /* May change any reply just before it is sent. */
    void (*reword)(sm_exchange *exchange);

    /* Tells of a request that has ended, however it has gone. */
    void (*finished)(sm_api *api, const sm_request *request, int status);
} sm_application;

/* What all exchanges share. */
typedef struct {
    const sm_settings *settings;
    sm_keys *keys; /* NULL if none is needed */
    const sm_application *application;
    sm_route *routes; /* the application's, which end with a NULL path */
    sm_api *api;

    sm_clients clients;
    sm_accounts accounts;
    sm_request *_Atomic hasty; /* a list of those whose refusals are held back */
    /* The stages of shutting down: the daemon says that it is not ready; it refuses new requests;
     * it refuses those that it awaited too. */
    _Atomic bool leaving, draining, closed;
    _Atomic int awaited;       /* requests that began before the drain, and have no reply yet */
    _Atomic int busy;          /* handlers that are running, and exchanges that are suspended */
    _Atomic int open, sending; /* requests that have begun, and those whose reply has */
    _Atomic size_t uploads, spooled; /* bytes of their bodies in memory, and on the disk */
    _Atomic size_t on_trust;         /* set aside for bytes of theirs that have yet to come */
    struct {
        _Atomic size_t uploads, spooled;
    } own[SM_MOST_ACCOUNTS];
} sm_service;

/* What new work is told while the service drains. */
extern const sm_error sm_draining;

enum { SM_MOST_SUBJECTS = 2, SM_LONGEST_SUBJECT = 500 };
enum { SM_TELLING_BYTES = 1024 }; /* at the start of a body, which show if it is JSON */

/* Called with the whole body. It fills in the reply, or calls sm_exchange_suspend. */
typedef void sm_handler(sm_exchange *exchange);

struct sm_exchange {
    sm_service *service;
    sm_api *api;
    const char *method, *path;
    const char *content_type, *accept; /* empty if there is none */
    sm_head head;                      /* empty in a stored job */
    /* What a route's stars stood for; cut short if too long. */
    char subjects[SM_MOST_SUBJECTS][SM_LONGEST_SUBJECT + 2];
    sm_spool body;
    sm_reply reply;
    char id[65];
    sm_caller caller;
    struct sm_store *store; /* its caller's libraries and collections, once it may wait for them */
    double work;            /* that its plan has shown, if it is to be stored */
    sm_cancel_token *cancel;
    const char *device; /* that its job went to, or NULL */
    size_t held;        /* of its reply, as the application knows */
    bool awaited;       /* it is counted as such */
    bool postpones;     /* it asks to be stored as an asynchronous job */
    bool urgent;        /* it may have one of a few places beyond max_queue */
    bool waits;         /* for room, as its route says, so it always gets a place */
    bool suspended;     /* at some time; only the thread that called the handler uses this */

    /* A stored job has the rest in place of a connection. */
    struct MHD_Connection *connection;
    sm_bytes stored_query; /* its names and values in turn, each with a zero after it */
    void (*resumed)(void *context);
    void *context;
};

/* Visits the query's arguments in order, until a visit fails. They last as long as the exchange. */
typedef bool sm_argument_visitor(void *context, const char *name, const char *value,
                                 sm_error *error);
bool sm_each_argument(const sm_exchange *exchange, sm_argument_visitor *visit, void *context,
                      sm_error *error);

/* A handler suspends before it lets another thread have the exchange. That thread fills in the
 * reply and resumes, once; from then on the exchange may be gone. */
void sm_exchange_suspend(sm_exchange *exchange);
void sm_exchange_resume(sm_exchange *exchange);

/* These count a change in what its caller has waiting in memory, and on the disk. */
void sm_count_upload(const sm_exchange *exchange, ptrdiff_t change);
void sm_count_spooled(const sm_exchange *exchange, ptrdiff_t change);

/* Whether its caller may have so much `more` waiting in memory; `slack` raises the limit. */
bool sm_may_upload(const sm_exchange *exchange, size_t more, size_t slack);

/* Fails while too much is waiting on the disk. */
bool sm_check_spooled(const sm_exchange *exchange, sm_error *error);

/* Counts its reply against the memory for jobs, until it is cleared. */
void sm_exchange_hold_reply(sm_exchange *exchange);

/* For the server: gives it its id and its usual headers, sends its reply, and frees what it holds.
 */
void sm_exchange_begin(sm_exchange *exchange);
bool sm_exchange_send(sm_exchange *exchange);
void sm_exchange_clear(sm_exchange *exchange);

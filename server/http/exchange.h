/* One request and its reply, as a route sees them. libmicrohttpd stays behind this header. */
#pragma once

#include "server/api/common/form.h"
#include "server/base/keys.h"
#include "server/http/clients.h"
#include "server/http/head.h"
#include "server/http/reply.h"
#include "server/scheduler/scheduler.h"
#include "server/store/stored_jobs.h"

typedef struct sm_metrics sm_metrics;
typedef struct sm_runner sm_runner;

/* What all exchanges share. */
typedef struct {
    const sm_settings *settings;
    sm_scheduler *scheduler;
    sm_store *store;
    const sm_stored_jobs *jobs;
    sm_keys *keys; /* NULL if none is needed */

    sm_thread_pool *storage; /* the threads that may wait for the stores */
    sm_runner *runner;
    sm_metrics *metrics;
    sm_clients clients;
    /* It says that it is not ready; refuses new requests too; and those that it awaited. */
    _Atomic bool leaving, draining, closed;
    _Atomic int awaited;       /* requests that began before the drain, and have no reply yet */
    _Atomic int busy;          /* handlers that are running, and exchanges that are suspended */
    _Atomic int open, sending; /* requests that have begun, and those whose reply has */
    _Atomic size_t uploads, spooled; /* bytes of their bodies in memory, and on the disk */
    _Atomic size_t on_trust;         /* set aside for bytes of theirs that have yet to come */
} sm_service;

/* What new work is told then. */
extern const sm_error sm_draining;

/* Fails while too much is waiting on the disk. */
bool sm_check_spooled(const sm_service *service, sm_error *error);

enum { SM_MOST_SUBJECTS = 2 };

typedef struct sm_exchange sm_exchange;

/* Called with the whole body. It fills in the reply, or calls sm_exchange_suspend. */
typedef void sm_handler(sm_exchange *exchange);

struct sm_exchange {
    sm_service *service;
    const char *method, *path;
    const char *content_type, *accept; /* empty if there is none */
    sm_head head;                      /* empty in a stored job */
    /* What a route's stars stood for; cut short if too long. */
    char subjects[SM_MOST_SUBJECTS][SM_LIBRARY_NAME + 2];
    sm_spool body;
    sm_reply reply;
    char id[65];
    sm_caller caller;
    sm_cancel_token *cancel;
    const char *device; /* that its job went to, or NULL */
    size_t held;        /* of its reply, as the scheduler knows */
    bool awaited;       /* it is counted as such */
    bool postpones;     /* it asks to be stored as an asynchronous job */
    bool urgent;        /* it may have one of a few places beyond max_queue */
    bool suspended;     /* at some time; only the thread that called the handler uses this */

    /* A stored job has the rest in place of a connection. */
    struct MHD_Connection *connection;
    sm_bytes stored_query;
    void (*resumed)(void *context);
    void *context;
};

/* Adds the query's parameters to a form, and gives it the exchange's cancel token. */
bool sm_exchange_query(const sm_exchange *exchange, sm_form *form, sm_error *error);

/* Adds advice to an error that came of a body that curl -d has altered. */
void sm_explain_mangling(const sm_exchange *exchange, sm_error *error);

/* A handler suspends before it lets another thread have the exchange. That thread fills in the
 * reply and resumes, once; from then on the exchange may be gone. */
void sm_exchange_suspend(sm_exchange *exchange);
void sm_exchange_resume(sm_exchange *exchange);

/* Counts its reply against the memory for jobs, until it is cleared. */
void sm_exchange_hold_reply(sm_exchange *exchange);

/* For the server: gives it its id and its usual headers, sends its reply, and frees what it holds.
 */
void sm_exchange_begin(sm_exchange *exchange);
bool sm_exchange_send(sm_exchange *exchange);
void sm_exchange_clear(sm_exchange *exchange);

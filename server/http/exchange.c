#include "server/http/exchange.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/random.h>

#include "kernels/base/bytes.h"
#include "server/http/fields.h"

const sm_error sm_draining = {SM_NOT_READY, "the daemon is shutting down; try again shortly"};

void sm_count_upload(const sm_exchange *exchange, ptrdiff_t change) {
    exchange->service->uploads += change;
    exchange->service->own[exchange->caller.account].uploads += change;
}

void sm_count_spooled(const sm_exchange *exchange, ptrdiff_t change) {
    exchange->service->spooled += change;
    exchange->service->own[exchange->caller.account].spooled += change;
}

bool sm_may_upload(const sm_exchange *exchange, size_t more, size_t slack) {
    const sm_service *s = exchange->service;
    const size_t limit = s->settings->max_memory / 2;
    return sm_is_within(limit + slack, sm_reserve_for(limit), s->uploads + more,
                        s->own[exchange->caller.account].uploads + more, more);
}

bool sm_check_spooled(const sm_exchange *exchange, sm_error *error) {
    enum { ARCHIVES = 4 }; /* of the largest size */
    const sm_service *s = exchange->service;
    const size_t limit = ARCHIVES * s->settings->max_archive;
    return sm_is_within(limit, sm_reserve_for(limit), s->spooled,
                        s->own[exchange->caller.account].spooled, 0) ||
           sm_fail(error, SM_OUT_OF_MEMORY,
                   "too many archives are on their way (max_archive); try again shortly");
}

typedef struct {
    sm_argument_visitor *visit;
    void *context;
    sm_error *error;
    bool ok;
} query;

static enum MHD_Result add_argument(void *context, enum MHD_ValueKind kind, const char *name,
                                    size_t name_size, const char *value, size_t size) {
    (void)kind;
    query *q = context;
    value = value ? value : "";
    if (name_size == 0 && !*value)
        return MHD_YES; /* as in `?&` */
    if (strlen(name) != name_size || strlen(value) != size)
        q->ok = sm_fail(q->error, SM_BAD_PARAMETER,
                        "`%.60s` has a broken %% escape or a zero byte in it", name);
    else
        q->ok = q->visit(q->context, name, value, q->error);
    return q->ok ? MHD_YES : MHD_NO;
}

bool sm_each_argument(const sm_exchange *exchange, sm_argument_visitor *visit, void *context,
                      sm_error *error) {
    query q = {visit, context, error, true};
    for (sm_bytes rest = exchange->stored_query; q.ok && rest.size > 0;) {
        const char *name = sm_take_string(&rest);
        q.ok = visit(context, name, sm_take_string(&rest), error);
    }
    if (exchange->connection)
        MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, add_argument, &q);
    return q.ok;
}

void sm_exchange_suspend(sm_exchange *exchange) {
    exchange->suspended = true;
    exchange->service->busy++;
    if (exchange->connection)
        MHD_suspend_connection(exchange->connection);
}

void sm_exchange_resume(sm_exchange *exchange) {
    if (exchange->body.filed) /* freeing a large file takes a while */
        sm_spool_clear(&exchange->body);
    sm_service *service = exchange->service;
    sm_exchange_hold_reply(exchange);
    if (exchange->connection)
        MHD_resume_connection(exchange->connection);
    else
        exchange->resumed(exchange->context);
    service->busy--;
}

static void hold(sm_exchange *exchange, size_t size) {
    if (size != exchange->held)
        exchange->service->application->hold(exchange->api, (ptrdiff_t)(size - exchange->held));
    exchange->held = size;
}

void sm_exchange_hold_reply(sm_exchange *exchange) {
    hold(exchange, exchange->reply.body.size);
}

static _Atomic uint64_t next_id;

static void seed_ids(void) {
    uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) > 0)
        next_id = seed;
}

/* A proxy's or a client's id is kept, if it is plain enough for a header and a log. */
static void name(sm_exchange *exchange) {
    static const char plain[] = "0123456789abcdefghijklmnopqrstuvwxyz"
                                "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_.:";
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, seed_ids);
    const char *given = sm_head_value(&exchange->head, SM_REQUEST_ID);
    const size_t length = strspn(given, plain);
    if (length > 0 && length < sizeof exchange->id && !given[length])
        memcpy(exchange->id, given, length + 1);
    else
        snprintf(exchange->id, sizeof exchange->id, "%016" PRIx64, atomic_fetch_add(&next_id, 1));
}

void sm_exchange_begin(sm_exchange *exchange) {
    exchange->postpones = strcmp(exchange->method, "POST") == 0 &&
                          sm_list_has(sm_head_value(&exchange->head, SM_PREFER), "respond-async");
    name(exchange);
    exchange->content_type = sm_head_value(&exchange->head, SM_CONTENT_TYPE);
    exchange->accept = sm_head_value(&exchange->head, SM_ACCEPT);
}

bool sm_exchange_send(sm_exchange *exchange) {
    sm_reply *reply = &exchange->reply;
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
        reply->body.size, reply->body.data, sm_host_free);
    if (!response)
        return false;
    reply->body = (sm_buffer){0};
    sm_spool_clear(&exchange->body);
    if (reply->content_type)
        MHD_add_response_header(response, "Content-Type", reply->content_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "X-Request-Id", exchange->id);
    for (int i = 0; i < reply->header_count; i++)
        MHD_add_response_header(response, reply->headers[i].name, reply->headers[i].value);
    if (exchange->service->leaving)
        MHD_add_response_header(response, "Connection", "close");
    const bool ok = MHD_queue_response(exchange->connection, reply->status, response) == MHD_YES;
    MHD_destroy_response(response);
    return ok;
}

void sm_exchange_clear(sm_exchange *exchange) {
    sm_spool_clear(&exchange->body);
    sm_reply_clear(&exchange->reply);
    sm_head_clear(&exchange->head);
    hold(exchange, 0);
}

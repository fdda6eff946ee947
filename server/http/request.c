#include "server/http/request.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "server/http/fields.h"
#include "server/http/guard.h"

enum {
    TRUSTED_SHARE = 8,        /* one part in so many of the host pool may wait for bodies */
    GROWTH = 16,              /* of a body's memory, where that share is taken */
    MOST_DISCARDED = 1 << 30, /* read past max_body, so that the sender sees its 413 */
    JSON_COPIES = 3,          /* of a body, while it is parsed */
    RETRY_AFTER = 1000,       /* milliseconds, as that header says */
};

static void repay_trust(sm_request *r, size_t size) {
    size = SM_MIN(size, r->on_trust);
    r->exchange.service->on_trust -= size;
    r->on_trust -= size;
}

static void drop_body(sm_request *r) {
    repay_trust(r, r->on_trust);
    sm_spool_clear(&r->exchange.body);
    sm_count_upload(&r->exchange, -(ptrdiff_t)r->in_memory);
    sm_count_spooled(&r->exchange, -(ptrdiff_t)r->on_disk);
    r->in_memory = r->on_disk = 0;
}

/* The request is counted first, so that a drain cannot overlook it. */
static bool await(sm_request *r) {
    sm_service *s = r->exchange.service;
    s->awaited++;
    r->exchange.awaited = !s->draining;
    s->awaited -= !r->exchange.awaited;
    return r->exchange.awaited;
}

static void stop_awaiting(sm_request *r) {
    r->exchange.service->awaited -= r->exchange.awaited;
    r->exchange.awaited = false;
}

static bool send_reply(sm_request *r) {
    r->exchange.service->application->reword(&r->exchange);
    r->sent = true;
    r->reply_size = r->exchange.reply.body.size;
    r->exchange.service->sending++;
    stop_awaiting(r);
    sm_exchange_hold_reply(&r->exchange);
    sm_client_enter(r->client, SM_SENDING, r->reply_size);
    drop_body(r);
    return sm_exchange_send(&r->exchange);
}

static bool check_size(const sm_request *r, size_t size, sm_error *error) {
    return size <= r->limit ||
           sm_fail(error, SM_BODY_TOO_LARGE,
                   "the body is larger than the %zu bytes allowed (%s); send a smaller file",
                   r->limit, r->route->takes_archives ? "max_archive" : "max_body");
}

/* Whether the uploads would fit with so much more. One that is alone always does. */
static bool check_uploads(const sm_request *r, size_t more, sm_error *error) {
    if (!sm_check_spooled(&r->exchange, error))
        return false;
    return sm_may_upload(&r->exchange, more, 0) || r->exchange.service->uploads <= r->in_memory ||
           sm_fail(error, SM_OUT_OF_MEMORY,
                   "too many large uploads are under way (max_memory); try again shortly");
}

/* What can be refused from the headers alone. */
static bool screen(sm_request *r, sm_error *error) {
    sm_service *s = r->exchange.service;
    sm_caller *caller = &r->exchange.caller;
    const bool spooled = r->route->takes_archives;
    stpcpy(caller->sender, *caller->owner ? caller->owner : r->client->peer);
    caller->account = sm_account_open(&s->accounts, caller->sender);
    r->limit = spooled ? s->settings->max_archive : s->settings->max_body;
    r->exchange.body.folder = spooled ? s->settings->spool_dir : NULL;
    if (!check_size(r, r->announced, error))
        return false;
    r->exchange.waits = r->route->waits;
    r->exchange.postpones &= !r->route->takes_plain_key; /* which would be stored with its query */
    const bool awaited = await(r);
    if (r->announced == 0)
        return true;
    *error = sm_draining;
    return awaited && (r->route->waits || (s->application->has_room(s->api, caller, error) &&
                                           check_uploads(r, spooled ? 0 : r->announced, error)));
}

static bool check_target(const sm_client *client, sm_error *error) {
    if (client->long_query)
        return sm_fail(error, SM_BAD_REQUEST,
                       "the query has over %d arguments or %d KiB; give each parameter once, and "
                       "send long ones in the body",
                       SM_MOST_ARGUMENTS, SM_LONGEST_TARGET >> 10);
    return !*client->bad_escape ||
           sm_fail(error, SM_BAD_REQUEST,
                   "the path cannot have `%s`; no name holds a slash or a zero byte, and a percent "
                   "sign is sent as %%25",
                   client->bad_escape);
}

/* Finds its route and lets it in, or fills in the reply. */
static void greet(sm_request *r) {
    sm_exchange *exchange = &r->exchange;
    sm_error error;
    if (sm_meet_origin(exchange))
        return;
    if (!check_target(r->client, &error) || ((r->route = sm_find_route(exchange)) &&
                                             sm_let_in(exchange, r->route) && !screen(r, &error)))
        sm_reply_problem(&exchange->reply, &error);
}

/* A reply that is known before the body has come still waits for it, since most clients read
 * nothing until they have sent everything. One that asked first is told at once, and so is one
 * whose head is unsound; libmicrohttpd then closes the connection. */
bool sm_request_begin(sm_request *r, const char *version) {
    sm_exchange *exchange = &r->exchange;
    sm_error error;
    const bool sound =
        sm_head_read(&exchange->head, exchange->connection, version, &exchange->path, &error);
    r->began = sm_now();
    r->upload = (sm_upload){exchange, .client = r->client};
    snprintf(r->method, sizeof r->method, "%s", exchange->method);
    r->limit = exchange->service->settings->max_body;
    r->announced = strtoull(sm_head_value(&exchange->head, SM_CONTENT_LENGTH), NULL, 10);
    exchange->service->open++;
    sm_client_enter(r->client, SM_RECEIVING, 0);
    sm_exchange_begin(exchange);
    if (sound)
        greet(r);
    else
        sm_reply_problem(&exchange->reply, &error);
    const bool asked = sm_list_has(sm_head_value(&exchange->head, SM_EXPECT), "100-continue");
    return !exchange->reply.status ||
           (sound && !asked && r->announced <= r->limit + MOST_DISCARDED) || send_reply(r);
}

static bool take_on_trust(sm_request *r) {
    sm_service *service = r->exchange.service;
    r->on_trust = r->announced - r->exchange.body.size;
    const size_t others = atomic_fetch_add(&service->on_trust, r->on_trust);
    if (others + r->on_trust > service->settings->host_pool / TRUSTED_SHARE)
        repay_trust(r, r->on_trust);
    return r->on_trust > 0;
}

/* A body gets all the room that it announced, and so is never moved, while few bytes are awaited.
 * Otherwise its room follows what has come, in steps that end at the announced size. */
static bool make_room(sm_request *r) {
    sm_spool *body = &r->exchange.body;
    if (body->folder || r->announced == 0 || r->received <= body->memory.capacity)
        return true;
    size_t room = r->announced;
    if (!take_on_trust(r))
        while (room / GROWTH >= r->received)
            room /= GROWTH;
    return sm_buffer_reserve(&body->memory, room);
}

/* JSON is parsed in memory, even from the disk, unless it is too large to be parsed at all. */
static size_t memory_for_body(const sm_request *r) {
    const sm_spool *body = &r->exchange.body;
    const size_t parsed = SM_MIN(body->size, r->exchange.service->settings->max_body);
    return body->memory.size + (r->is_json ? (JSON_COPIES - 1) * parsed : 0);
}

/* A request that waits for room does so with its body on the disk. */
static bool spill(sm_request *r, sm_error *error) {
    sm_service *service = r->exchange.service;
    sm_spool *body = &r->exchange.body;
    body->folder = service->settings->spool_dir;
    repay_trust(r, r->on_trust);
    sm_count_upload(&r->exchange, -(ptrdiff_t)r->in_memory);
    sm_count_spooled(&r->exchange, (ptrdiff_t)(body->size - r->on_disk));
    r->in_memory = 0;
    r->on_disk = body->size;
    return sm_spool_spill(body, error) && sm_check_spooled(&r->exchange, error);
}

static bool store_chunk(sm_request *r, const char *data, size_t size, sm_error *error) {
    sm_service *service = r->exchange.service;
    sm_spool *body = &r->exchange.body;
    if (!make_room(r))
        return sm_fail_memory(error);
    if (!sm_spool_append(body, data, size, error))
        return false;
    if (body->size - size <= SM_TELLING_BYTES)
        r->is_json = service->application->is_json(r->exchange.content_type, sm_spool_bytes(body));
    const size_t more = SM_MAX(memory_for_body(r), r->in_memory) - r->in_memory;
    const size_t filed = body->folder ? size : 0;
    repay_trust(r, size);
    r->in_memory += more;
    r->on_disk += filed;
    sm_count_upload(&r->exchange, (ptrdiff_t)more);
    sm_count_spooled(&r->exchange, (ptrdiff_t)filed);
    const bool fits = check_uploads(r, 0, error);
    return r->route->waits && (body->folder || !fits) ? spill(r, error) : fits;
}

bool sm_request_receive(sm_request *r, const char *data, size_t size) {
    sm_reply *reply = &r->exchange.reply;
    sm_error error;
    r->received += size;
    sm_client_hear(r->client, reply->status ? 0 : size);
    if (!reply->status &&
        !(check_size(r, r->received, &error) && store_chunk(r, data, size, &error)))
        sm_reply_problem(reply, &error);
    if (reply->status)
        drop_body(r);
    if (r->received > r->limit + MOST_DISCARDED)
        return false;
    sm_intake_advance(&r->upload, size, r->announced - SM_MIN(r->received, r->announced));
    return true;
}

static void list_as_hasty(sm_request *r) {
    sm_service *service = r->exchange.service;
    r->next = service->hasty;
    while (!atomic_compare_exchange_weak(&service->hasty, &r->next, r))
        continue;
}

/* A connection that finds no room, and asks again before Retry-After, waits until then for its next
 * refusal. Otherwise a flood of refused bodies would keep this thread from other connections. */
static bool answer(sm_request *r) {
    const sm_code problem = r->exchange.reply.problem;
    if (problem != SM_TOO_MANY_QUEUED && problem != SM_QUEUE_FULL && problem != SM_OUT_OF_MEMORY)
        return send_reply(r);
    const double now = sm_now(), before = r->client->refused_at;
    if (r->exchange.suspended || before == 0 || now >= before + RETRY_AFTER) {
        r->client->refused_at = now;
        return send_reply(r);
    }
    drop_body(r);
    sm_client_enter(r->client, SM_WORKING, 0);
    sm_exchange_suspend(&r->exchange);
    list_as_hasty(r);
    return true;
}

/* Connections that were refused together are spread over a further second, or they would all come
 * back at once. */
static double end_of_wait(const sm_client *client) {
    enum { STRIDE = 617 }; /* near the golden section of RETRY_AFTER, and coprime to it */
    return client->refused_at + RETRY_AFTER + client->socket % RETRY_AFTER * STRIDE % RETRY_AFTER;
}

void sm_release_refusals(sm_service *service) {
    const double now = sm_now();
    for (sm_request *r = atomic_exchange(&service->hasty, NULL), *next; r; r = next) {
        next = r->next;
        if (service->leaving || now >= end_of_wait(r->client))
            sm_exchange_resume(&r->exchange);
        else
            list_as_hasty(r);
    }
}

bool sm_request_respond(sm_request *r) {
    sm_exchange *exchange = &r->exchange;
    const sm_settings *settings = exchange->service->settings;
    sm_error error;
    if (r->handled || exchange->reply.status)
        return answer(r);
    r->handled = true;
    if (r->route->takes_archives)
        sm_cancel_after(exchange->cancel, (double)settings->job_timeout, "job_timeout");
    else
        sm_cancel_after(exchange->cancel, (double)settings->timeout, "timeout");
    sm_client_enter(r->client, SM_WORKING, 0);
    exchange->service->busy++;
    if (sm_spool_seal(&exchange->body, &error))
        r->route->handler(exchange);
    else
        sm_reply_problem(&exchange->reply, &error);
    exchange->service->busy--;
    return exchange->suspended || answer(r);
}

void sm_request_end(sm_request *r, bool timed_out) {
    sm_service *service = r->exchange.service;
    const int status = r->sent                                       ? r->exchange.reply.status
                       : timed_out || r->client->phase == SM_CUT_OFF ? 408
                                                                     : 499;
    sm_intake_leave(&r->upload);
    service->application->finished(service->api, r, status);
    sm_client_enter(r->client, SM_WAITING, 0);
    stop_awaiting(r);
    drop_body(r);
    sm_exchange_clear(&r->exchange);
    sm_account_close(&service->accounts, r->exchange.caller.account);
    service->sending -= r->sent;
    service->open--;
}

#include "server/http/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "server/http/routes.h"
#include "server/jobs/intake.h"

enum {
    CONNECTION_MEMORY = 192 << 10, /* holds the headers; half of it is the size of a read */
    ON_TRUST = 16 << 20,           /* set aside for a body before any of it has come */
    MOST_DISCARDED = 1 << 30,      /* read past max_body, so that the sender sees its 413 */
    SPARE_FILES = 256,
    MOST_THREADS = 16,
    UPLOAD_GRACE = 2000, /* milliseconds that draining waits for a body, only to refuse it */
};

struct sm_server {
    sm_service service;
    struct MHD_Daemon *daemon;
    atomic_int open, sending; /* requests that have begun, and those with a reply on its way */
    atomic_size_t buffered;   /* bytes of their bodies in memory */
    double idle_since;        /* when draining */
};

typedef struct {
    sm_exchange exchange;
    sm_server *server;
    const sm_route *route;
    size_t limit, announced, received, charged;
    bool handled, sent;
} request;

static void drop_body(request *r) {
    sm_spool_clear(&r->exchange.body);
    r->server->buffered -= r->charged;
    r->charged = 0;
}

static void refuse_size(request *r) {
    sm_error error;
    sm_error_set(&error, SM_BODY_TOO_LARGE,
                 "the body is larger than the %zu bytes allowed (%s); send a smaller file",
                 r->limit, r->route->takes_archives ? "max_archive" : "max_body");
    sm_reply_problem(&r->exchange.reply, &error);
}

static bool send_reply(request *r) {
    r->sent = true;
    r->server->sending++;
    drop_body(r);
    return sm_exchange_send(&r->exchange);
}

/* A reply that is known before the body has come still waits for it, since most clients read
 * nothing until they have sent everything. One that asked first is told at once. */
static bool begin(request *r) {
    sm_exchange *exchange = &r->exchange;
    const sm_settings *settings = exchange->service->settings;
    sm_exchange_begin(exchange);
    r->announced = strtoull(sm_exchange_header(exchange, "Content-Length"), NULL, 10);
    r->route = sm_find_route(exchange);
    const bool spooled = r->route && r->route->takes_archives;
    r->limit = spooled ? settings->max_archive : settings->max_body;
    exchange->body.folder = spooled ? settings->spool_dir : NULL;
    if (r->route && r->announced > r->limit)
        refuse_size(r);
    else if (spooled && exchange->service->draining)
        sm_reply_problem(&exchange->reply, &sm_draining);
    const bool asked = strcasecmp(sm_exchange_header(exchange, "Expect"), "100-continue") == 0;
    return !exchange->reply.status || (!asked && r->announced <= r->limit + MOST_DISCARDED) ||
           send_reply(r);
}

static bool store_chunk(request *r, const char *data, size_t size, sm_error *error) {
    const sm_settings *settings = r->server->service.settings;
    sm_spool *body = &r->exchange.body;
    const size_t room = r->received <= ON_TRUST ? SM_MIN(r->announced, ON_TRUST) : r->announced;
    if (!body->folder && !sm_buffer_reserve(&body->memory, room))
        return sm_fail_memory(error);
    if (!sm_spool_append(body, data, size, error))
        return false;
    const size_t more = SM_MAX(body->memory.size, r->charged) - r->charged;
    r->charged += more;
    return (r->server->buffered += more) <= SM_MAX(settings->max_memory / 2, settings->max_body) ||
           sm_fail(error, SM_OUT_OF_MEMORY,
                   "too many large uploads are under way (max_memory); try again shortly");
}

/* libmicrohttpd misses a hang-up that comes along with data, and would keep the body until its
 * timeout. */
static bool has_given_up(const request *r) {
    const int fd =
        MHD_get_connection_info(r->exchange.connection, MHD_CONNECTION_INFO_CONNECTION_FD)
            ->connect_fd;
    char byte;
    return r->received < r->announced && recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

static bool receive(request *r, const char *data, size_t size) {
    sm_reply *reply = &r->exchange.reply;
    sm_error error;
    r->received += size;
    if (!reply->status && r->received > r->limit)
        refuse_size(r);
    if (!reply->status && !store_chunk(r, data, size, &error))
        sm_reply_problem(reply, &error);
    if (reply->status)
        drop_body(r);
    return r->received <= r->limit + MOST_DISCARDED && !has_given_up(r);
}

/* Called when the body is whole, and again after a suspended connection is resumed. */
static bool respond(request *r) {
    sm_exchange *exchange = &r->exchange;
    sm_error error;
    if (r->handled || exchange->reply.status)
        return send_reply(r);
    r->handled = true;
    exchange->service->busy++;
    if (sm_spool_seal(&exchange->body, &error))
        r->route->handler(exchange);
    else
        sm_reply_problem(&exchange->reply, &error);
    exchange->service->busy--;
    return exchange->suspended || send_reply(r);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **slot) {
    (void)version;
    sm_server *server = context;
    request *r = *slot;
    bool ok;
    if (!r) {
        r = *slot = calloc(1, sizeof *r);
        if (!r)
            return MHD_NO;
        r->exchange = (sm_exchange){
            .service = &server->service, .method = method, .path = url, .connection = connection};
        r->server = server;
        server->open++;
        ok = begin(r);
    } else if (r->sent) {
        ok = true;
    } else {
        ok = *size ? receive(r, data, *size) : respond(r);
    }
    *size = 0;
    return ok ? MHD_YES : MHD_NO;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **slot,
                         enum MHD_RequestTerminationCode why) {
    (void)connection;
    (void)why;
    sm_server *server = context;
    request *r = *slot;
    if (!r)
        return;
    drop_body(r);
    server->sending -= r->sent;
    server->open--;
    sm_exchange_clear(&r->exchange);
    free(r);
    *slot = NULL;
}

/* As many as the process can have files for, after asking for all that it may. */
static unsigned connection_limit(const sm_settings *settings) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    const size_t wanted = SM_MAX(4096, 4 * settings->max_queue);
    return (unsigned)SM_MIN(wanted, SM_MAX(files.rlim_max, 2 * SPARE_FILES) - SPARE_FILES);
}

sm_server *sm_server_open(const sm_settings *settings, sm_scheduler *scheduler, sm_store *store,
                          sm_error *error) {
    sm_server *server = calloc(1, sizeof *server);
    sm_pool *storage = sm_pool_open("storage", SM_MOST_INTAKES + 1, (sm_pool_hooks){0}, error);
    if (server && storage) {
        server->service = (sm_service){
            .settings = settings, .scheduler = scheduler, .store = store, .storage = storage};
        server->daemon = MHD_start_daemon(
            MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0,
            NULL, NULL, on_request, server, //
            MHD_OPTION_THREAD_POOL_SIZE,
            (unsigned)SM_CLAMP(settings->threads / 2, 2, MOST_THREADS),                    //
            MHD_OPTION_CONNECTION_LIMIT, connection_limit(settings),                       //
            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,                 //
            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SM_CEIL_DIV(settings->timeout, 1000), //
            MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,                             //
            MHD_OPTION_END);
    }
    if (server && server->daemon)
        return server;
    sm_error_set(error, SM_INTERNAL, "cannot start the HTTP server");
    sm_pool_close(storage);
    free(server);
    return NULL;
}

void sm_server_accept(sm_server *server, int listener) {
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof peer;
    const int on = 1;
    const int fd =
        accept4(listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
            usleep(10000); /* the connection stays in the backlog, and would wake us at once */
        return;
    }
    if (peer.ss_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    MHD_add_connection(server->daemon, fd, (struct sockaddr *)&peer, length);
}

bool sm_server_drain(sm_server *server) {
    const bool begun = atomic_exchange(&server->service.draining, true),
               busy = server->service.busy > 0;
    if (!begun || busy)
        server->idle_since = sm_now();
    const double patience = server->sending ? (double)server->service.settings->timeout
                            : server->open  ? UPLOAD_GRACE
                                            : 0;
    return !busy && sm_now() >= server->idle_since + patience;
}

void sm_server_close(sm_server *server) {
    MHD_stop_daemon(server->daemon);
    sm_pool_close(server->service.storage);
    free(server);
}

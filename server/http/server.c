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

enum {
    CONNECTION_MEMORY = 192 << 10, /* holds the headers; half of it is the size of a read */
    ON_TRUST = 16 << 20,           /* set aside for a body before any of it has come */
    MOST_DISCARDED = 1 << 30,      /* read past max_body, so that the sender sees its 413 */
    SPARE_FILES = 256,
    MOST_THREADS = 16,
};

struct sm_server {
    sm_service service;
    struct MHD_Daemon *daemon;
    atomic_int sending; /* requests that have reached a handler and are not yet complete */
};

typedef struct {
    sm_exchange exchange;
    sm_handler *handler;
    size_t announced, received;
    bool handled, sent;
} request;

static void refuse_size(request *r) {
    sm_error error;
    sm_error_set(&error, SM_BODY_TOO_LARGE,
                 "the body is larger than the %zu bytes allowed (max_body); send a smaller file",
                 r->exchange.service->settings->max_body);
    sm_reply_problem(&r->exchange.reply, &error);
}

/* A reply that is known before the body has come still waits for it, since most clients read
 * nothing until they have sent everything. One that asked first is told at once. */
static bool begin(request *r) {
    sm_exchange *exchange = &r->exchange;
    const size_t max_body = exchange->service->settings->max_body;
    sm_exchange_name(exchange);
    r->announced = strtoull(sm_exchange_header(exchange, "Content-Length"), NULL, 10);
    r->handler = sm_route(exchange);
    if (r->handler && r->announced > max_body)
        refuse_size(r);
    const bool asked = strcasecmp(sm_exchange_header(exchange, "Expect"), "100-continue") == 0;
    if (!exchange->reply.status || (!asked && r->announced <= max_body + MOST_DISCARDED))
        return true;
    r->sent = true;
    return sm_exchange_send(exchange);
}

static bool receive(request *r, const char *data, size_t size) {
    sm_exchange *exchange = &r->exchange;
    const size_t max_body = exchange->service->settings->max_body;
    r->received += size;
    if (!exchange->reply.status && r->received > max_body)
        refuse_size(r);
    if (!exchange->reply.status) {
        sm_error error;
        const size_t room = r->received <= ON_TRUST ? SM_MIN(r->announced, ON_TRUST) : r->announced;
        if (!(sm_buffer_reserve(&exchange->body, room) &&
              sm_buffer_append(&exchange->body, data, size)) &&
            !sm_fail_memory(&error))
            sm_reply_problem(&exchange->reply, &error);
    }
    if (exchange->reply.status)
        sm_buffer_free(&exchange->body);
    return r->received <= max_body + MOST_DISCARDED;
}

/* Called when the body is whole, and again after a suspended connection is resumed. */
static bool respond(sm_server *server, request *r) {
    sm_exchange *exchange = &r->exchange;
    if (!r->handled && !exchange->reply.status) {
        r->handled = true;
        server->sending++;
        server->service.busy++;
        r->handler(exchange);
        server->service.busy--;
        if (exchange->suspended)
            return true;
    }
    r->sent = true;
    return sm_exchange_send(exchange);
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
        ok = begin(r);
    } else if (r->sent) {
        ok = true;
    } else {
        ok = *size ? receive(r, data, *size) : respond(server, r);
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
    server->sending -= r->handled;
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

sm_server *sm_server_open(const sm_settings *settings, sm_scheduler *scheduler, sm_error *error) {
    sm_server *server = calloc(1, sizeof *server);
    if (server) {
        server->service = (sm_service){.settings = settings, .scheduler = scheduler};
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

void sm_server_close(sm_server *server) {
    server->service.draining = true;
    /* Stopping with a suspended connection aborts, so every job is waited for. Slow readers get one
     * timeout more. */
    while (server->service.busy > 0)
        usleep(1000);
    const double deadline = sm_now() + (double)server->service.settings->timeout;
    while (server->sending > 0 && sm_now() < deadline)
        usleep(1000);
    MHD_stop_daemon(server->daemon);
    free(server);
}

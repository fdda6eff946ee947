#include "server/http/server.h"

#include <ctype.h>
#include <errno.h>
#include <microhttpd.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/http/request.h"
#include "server/http/tls.h"

enum {
    CONNECTION_MEMORY = 192 << 10, /* holds the headers; half of it is the size of a read */
    SPARE_FILES = 256,
    MOST_THREADS = 16,
};

struct sm_server {
    sm_service *service;
    struct MHD_Daemon *daemon;
    int connection_limit;
};

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode what) {
    sm_clients *clients = &((sm_service *)context)->clients;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        const int socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *slot = sm_clients_add(
            clients, socket,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    } else if (*slot) {
        sm_clients_remove(clients, *slot);
        *slot = NULL;
    }
}

static sm_client *client_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* Once decoded, %2F would part segments, and %00 or half an escape would end the path early, so
 * that it named something else. */
static void note_bad_escape(sm_client *client, const char *target) {
    const char *at = target + strcspn(target, "%?");
    while (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]) &&
           strncasecmp(at, "%2F", 3) != 0 && strncmp(at, "%00", 3) != 0)
        at += 1 + strcspn(at + 1, "%?");
    snprintf(client->bad_escape, sizeof client->bad_escape, "%.*s",
             (int)SM_MIN(strcspn(at, "?"), 3), at);
}

/* When a query's arguments outgrow the connection's memory, version 0.9.75 never answers. The
 * target lies in its read buffer, and it splits what we leave there. */
static void drop_long_query(sm_client *client, const char *target) {
    char *query = strchr(target, '?');
    int arguments = 0;
    for (const char *at = query; at; at = strchr(at + 1, '&'))
        arguments++;
    client->long_query =
        query && query[1] && (arguments > SM_MOST_ARGUMENTS || strlen(target) > SM_LONGEST_TARGET);
    if (client->long_query)
        query[1] = '\0';
}

/* The only sight of a target before libmicrohttpd splits and decodes it. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection) {
    (void)context;
    sm_client *client = client_of(connection);
    if (client && target) {
        note_bad_escape(client, target);
        drop_long_query(client, target);
    }
    return NULL;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **slot) {
    sm_service *service = context;
    sm_request *r = *slot;
    bool ok;
    if (!r) {
        sm_client *client = client_of(connection);
        if (!client || !(r = *slot = malloc(sizeof *r)))
            return MHD_NO;
        *r = (sm_request){{.service = service,
                           .api = service->api,
                           .method = method,
                           .path = url,
                           .connection = connection,
                           .cancel = &client->cancel},
                          .client = client};
        ok = sm_request_begin(r, version);
    } else {
        ok = r->sent || (*size ? sm_request_receive(r, data, *size) : sm_request_respond(r));
    }
    *size = 0;
    return ok ? MHD_YES : MHD_NO;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **slot,
                         enum MHD_RequestTerminationCode why) {
    (void)context, (void)connection;
    if (*slot)
        sm_request_end(*slot, why == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED);
    free(*slot);
    *slot = NULL;
}

/* As many as the process can have files for, after asking for all that it may. */
static int connection_limit(const sm_settings *settings) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    const size_t wanted = SM_MAX(4096, 4 * settings->max_queue);
    return (int)SM_MIN(wanted, SM_MAX(files.rlim_max, 2 * SPARE_FILES) - SPARE_FILES);
}

/* Its own timeout is for silence, and is later than the patrol's, which says why. Its own limit on
 * connections must never be reached: in version 0.9.75 its threads then hang. */
static struct MHD_Daemon *start_daemon(const sm_server *server) {
    sm_service *service = server->service;
    const sm_settings *settings = service->settings;
    const bool encrypted = service->clients.encrypted;
    const struct MHD_OptionItem secure[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, __extension__(void *) sm_tls_retrieve},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
            (encrypted ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_request, service,                                                  //
        MHD_OPTION_THREAD_POOL_SIZE, (unsigned)SM_CLAMP(settings->threads, 2, MOST_THREADS), //
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT32_MAX,                                    //
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,                       //
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SM_CEIL_DIV(settings->timeout, 1000) + 2,   //
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, service,                                //
        MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,                                        //
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,                                     //
        MHD_OPTION_ARRAY, encrypted ? secure : &secure[SM_COUNT(secure) - 1], MHD_OPTION_END);
}

sm_server *sm_server_open(sm_service *service, sm_error *error) {
    sm_server *server = malloc(sizeof *server);
    sm_error_set(error, SM_INTERNAL, "cannot start the HTTP server");
    if (!server)
        return NULL;
    *server = (sm_server){service, .connection_limit = connection_limit(service->settings)};
    service->clients =
        (sm_clients){(double)service->settings->timeout, *service->settings->tls_cert != '\0',
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    if (sm_check_routes(service->routes, error) && sm_check_problems(error) &&
        (server->daemon = start_daemon(server)))
        return server;
    sm_server_close(server);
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
    /* A new file gets the lowest free number, which unlike the count doesn't lag in a burst. */
    const int open = SM_MAX(server->service->clients.count, fd - SPARE_FILES / 2);
    if (open > server->connection_limit / 4 * 3)
        sm_clients_make_room(&server->service->clients);
    if (open >= server->connection_limit) {
        close(fd);
        return;
    }
    if (peer.ss_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    MHD_add_connection(server->daemon, fd, (struct sockaddr *)&peer, length);
}

void sm_server_patrol(sm_server *server) {
    sm_clients_patrol(&server->service->clients);
    sm_release_refusals(server->service);
}

void sm_server_close(sm_server *server) {
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    free(server);
}

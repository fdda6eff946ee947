#include "server/http/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define BEQUEST "SMALTID_INHERITED_SOCKET"

static const char *path_of(const sm_listener *l) {
    return l->address.ss_family == AF_UNIX ? ((const struct sockaddr_un *)&l->address)->sun_path
                                           : NULL;
}

static bool resolve_path(sm_listener *l, const char *path, sm_error *error) {
    struct sockaddr_un *address = (struct sockaddr_un *)&l->address;
    if (!*path || strlen(path) >= sizeof address->sun_path)
        return sm_fail(error, SM_BAD_PARAMETER, "listen: a socket's path takes 1 to %zu bytes",
                       sizeof address->sun_path - 1);
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, path, strlen(path) + 1);
    l->length = sizeof *address;
    return true;
}

static bool resolve_host(sm_listener *l, const char *text, sm_error *error) {
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : "";
    const size_t digits = strspn(port, "0123456789");
    const bool bracketed = colon && *text == '[' && colon[-1] == ']';
    if (digits == 0 || port[digits] || strtol(port, NULL, 10) > UINT16_MAX || colon == text ||
        (!bracketed && strchr(text, ':') != colon))
        return sm_fail(error, SM_BAD_PARAMETER,
                       "listen cannot be \"%.80s\"; it takes HOST:PORT, [IPV6]:PORT or unix:PATH",
                       text);
    char host[SM_SETTING_TEXT];
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * bracketed, text + bracketed);
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    const int status =
        getaddrinfo(strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, port, &hints, &found);
    if (status != 0)
        return sm_fail(error, SM_BAD_PARAMETER, "listen: cannot resolve \"%.80s\": %s", host,
                       gai_strerror(status));
    memcpy(&l->address, found->ai_addr, found->ai_addrlen);
    l->length = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

static bool is_local(const sm_listener *l) {
    if (l->address.ss_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)&l->address)->sin_addr.s_addr) >> 24 == 127;
    return l->address.ss_family == AF_UNIX ||
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)&l->address)->sin6_addr);
}

static void name(sm_listener *l) {
    char host[INET6_ADDRSTRLEN + 32] = "", port[8] = "";
    if (path_of(l)) {
        snprintf(l->url, sizeof l->url, "unix:%s", path_of(l));
        return;
    }
    getnameinfo((const struct sockaddr *)&l->address, l->length, host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(l->url, sizeof l->url, strchr(host, ':') ? "%s://[%s]:%s" : "%s://%s:%s",
             l->encrypted ? "https" : "http", host, port);
}

bool sm_listener_resolve(sm_listener *l, const sm_settings *settings, sm_error *error) {
    const char *text = settings->listen;
    *l = (sm_listener){.socket = -1, .encrypted = *settings->tls_cert};
    if (!(strncmp(text, "unix:", 5) == 0 ? resolve_path(l, text + 5, error)
                                         : resolve_host(l, text, error)))
        return false;
    name(l);
    return is_local(l) || settings->allow_anonymous || *settings->api_keys_file ||
           sm_fail(error, SM_BAD_PARAMETER,
                   "anyone who can reach %.80s could use the daemon; give it an --api-keys-file, "
                   "or add --allow-anonymous",
                   text);
}

/* Removes a socket that a daemon left behind; one in use, or any other file, stays. */
static void remove_stale(const sm_listener *l) {
    struct stat status;
    if (lstat(path_of(l), &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return;
    if (connect(probe, (const struct sockaddr *)&l->address, l->length) != 0 &&
        errno == ECONNREFUSED)
        unlink(path_of(l));
    close(probe);
}

void sm_listener_bequeath(const sm_listener *l) {
    enum { MARK_CLOEXEC = 4 };
    char number[16];
    snprintf(number, sizeof number, "%d", l->socket);
    setenv(BEQUEST, number, true);
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, MARK_CLOEXEC); /* in case a library has not */
    fcntl(l->socket, F_SETFD, 0);
}

static bool inherit(sm_listener *l) {
    const char *number = getenv(BEQUEST);
    const int fd = number ? (int)strtol(number, NULL, 10) : -1;
    socklen_t length = sizeof l->address;
    if (fd < 0 || getsockname(fd, (struct sockaddr *)&l->address, &length) != 0)
        return false;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    l->length = length;
    l->socket = fd;
    name(l);
    return true;
}

bool sm_listener_open(sm_listener *l, sm_error *error) {
    const int on = 1;
    if (inherit(l))
        return true;
    if (path_of(l))
        remove_stale(l);
    const int fd = socket(l->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd, (const struct sockaddr *)&l->address, l->length) != 0 ||
        listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&l->address, &l->length) != 0) {
        sm_error_set(error, SM_BAD_PARAMETER,
                     "cannot listen on %s: %s; --listen picks another place", l->url,
                     strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    l->socket = fd;
    name(l);
    return true;
}

void sm_listener_close(sm_listener *l) {
    if (l->socket < 0)
        return;
    close(l->socket);
    l->socket = -1;
    if (path_of(l))
        unlink(path_of(l));
}

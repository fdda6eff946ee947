#include "server/http/clients.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"

enum {
    LEAST_RATE = 256,  /* bytes a millisecond that a transfer must keep to, beyond the timeout */
    WORTH_ASKING = 50, /* milliseconds, after which it matters if the client has left */
    GRACE = 1000,      /* milliseconds beyond the timeout for which a body may pause */
    NEW = 1000,        /* milliseconds for which a connection is safe from being evicted */
};

sm_client *sm_clients_add(sm_clients *all, int socket, const struct sockaddr *peer) {
    sm_client *c = calloc(1, sizeof *c);
    if (!c)
        return NULL;
    c->socket = socket;
    if (peer->sa_family == AF_INET)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)peer)->sin_addr, c->peer, sizeof c->peer);
    if (peer->sa_family == AF_INET6)
        inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)peer)->sin6_addr, c->peer,
                  sizeof c->peer);
    sm_client_enter(c, SM_WAITING, 0);
    pthread_mutex_lock(&all->lock);
    c->link = &all->first;
    if ((c->next = all->first))
        c->next->link = &c->next;
    all->first = c;
    all->count++;
    pthread_mutex_unlock(&all->lock);
    return c;
}

void sm_clients_remove(sm_clients *all, sm_client *c) {
    pthread_mutex_lock(&all->lock);
    if ((*c->link = c->next))
        c->next->link = c->link;
    all->count--;
    pthread_mutex_unlock(&all->lock);
    free(c);
}

void sm_client_enter(sm_client *c, sm_phase phase, size_t bytes) {
    c->heard = c->since = sm_now();
    c->bytes = bytes;
    c->phase = phase;
}

void sm_client_hear(sm_client *c, size_t bytes) {
    c->heard = sm_now();
    c->bytes += bytes;
}

/* A client that has been cut off stays so. */
static void change_phase(sm_client *c, sm_phase from, sm_phase to) {
    atomic_compare_exchange_strong(&c->phase, &from, to);
}

void sm_client_pause(sm_client *c) {
    c->paused_at = sm_now();
    change_phase(c, SM_RECEIVING, SM_WORKING);
}

void sm_client_resume(sm_client *c) {
    c->heard = sm_now();
    c->since = c->since + (c->heard - c->paused_at);
    change_phase(c, SM_WORKING, SM_RECEIVING);
}

/* How many milliseconds it is behind the least rate. The order of the reads matters. */
static double lag_of(const sm_client *c, double now) {
    const double earned = (double)c->bytes / LEAST_RATE;
    return now - c->since - earned;
}

/* libmicrohttpd sends no reply in the middle of an upload, so this goes past it. */
static void say_too_slow(const sm_client *c) {
    static const char problem[] =
        "{\"type\":\"about:blank\",\"title\":\"Request Timeout\",\"status\":408,"
        "\"code\":\"upload_too_slow\","
        "\"detail\":\"the body did not arrive in time (timeout); send it faster\"}\n";
    char reply[512];
    const int size = snprintf(reply, sizeof reply,
                              "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: "
                              "application/problem+json\r\nContent-Length: %zu\r\n\r\n%s",
                              strlen(problem), problem);
    send(c->socket, reply, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Its own thread then finds it closed. Nothing is done if it has moved on meanwhile. */
static void cut_off(const sm_clients *all, sm_client *c, sm_phase phase) {
    if (!atomic_compare_exchange_strong(&c->phase, &phase, SM_CUT_OFF))
        return;
    if (phase == SM_RECEIVING && !all->encrypted)
        say_too_slow(c);
    shutdown(c->socket, SHUT_RDWR);
}

static bool has_left(const sm_client *c) {
    return poll(&(struct pollfd){.fd = c->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

/* libmicrohttpd misses a hang-up that comes along with data. It would keep the body, and hold up a
 * drain, until its timeout. */
static bool has_given_up(const sm_client *c) {
    char byte;
    return recv(c->socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

void sm_clients_patrol(sm_clients *all) {
    const double now = sm_now();
    pthread_mutex_lock(&all->lock);
    for (sm_client *c = all->first; c; c = c->next) {
        const sm_phase phase = c->phase;
        if (phase == SM_WORKING && lag_of(c, now) > WORTH_ASKING && has_left(c))
            sm_cancel_now(&c->cancel, SM_CLIENT_LEFT);
        if (phase == SM_RECEIVING && now > c->since + WORTH_ASKING && has_given_up(c))
            shutdown(c->socket, SHUT_RDWR);
        if ((phase != SM_WORKING && phase != SM_CUT_OFF && lag_of(c, now) > all->timeout) ||
            (phase == SM_RECEIVING && now - c->heard > all->timeout + GRACE))
            cut_off(all, c, phase);
    }
    pthread_mutex_unlock(&all->lock);
}

void sm_clients_make_room(sm_clients *all) {
    const double now = sm_now();
    sm_client *worst[SM_CUT_OFF] = {0};
    pthread_mutex_lock(&all->lock);
    for (sm_client *c = all->first; c; c = c->next) {
        const sm_phase phase = c->phase;
        if (phase != SM_WORKING && phase != SM_CUT_OFF &&
            lag_of(c, now) > (worst[phase] ? lag_of(worst[phase], now) : NEW))
            worst[phase] = c;
    }
    const sm_phase phase = worst[SM_WAITING]     ? SM_WAITING
                           : worst[SM_RECEIVING] ? SM_RECEIVING
                                                 : SM_SENDING;
    if (worst[phase])
        cut_off(all, worst[phase], phase);
    pthread_mutex_unlock(&all->lock);
}

void sm_clients_stop_work(sm_clients *all, sm_code why) {
    pthread_mutex_lock(&all->lock);
    for (sm_client *c = all->first; c; c = c->next)
        sm_cancel_now(&c->cancel, why);
    pthread_mutex_unlock(&all->lock);
}

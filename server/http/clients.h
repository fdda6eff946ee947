/* The open connections, and what libmicrohttpd doesn't notice about them: a client that trickles
 * its bytes for ever, and one that has left while its connection is suspended.
 *
 * A connection's thread changes its phase without the lock; the main thread patrols them all. */
#pragma once

#include <netinet/in.h>
#include <pthread.h>

#include "kernels/base/cancel.h"

typedef enum { SM_WAITING, SM_RECEIVING, SM_WORKING, SM_SENDING, SM_CUT_OFF } sm_phase;

typedef struct sm_client {
    int socket;
    char peer[INET6_ADDRSTRLEN];
    sm_cancel_token cancel; /* of its current request */
    char bad_escape[4];     /* in that request's path, as it was sent; empty if there is none */
    bool long_query;        /* that request's was too long, and has been dropped */
    double refused_at;      /* when it was last told that there is no room; 0 for never */
    double paused_at;
    _Atomic sm_phase phase;
    _Atomic double since;
    _Atomic double heard; /* when a body last grew, or began to be read */
    _Atomic size_t bytes; /* of this phase, which earn it more time */
    struct sm_client *next, **link;
} sm_client;

typedef struct {
    double timeout;
    bool encrypted;
    pthread_mutex_t lock;
    sm_client *first;
    _Atomic int count;
} sm_clients;

/* NULL without memory. Remove it before its socket is closed. */
sm_client *sm_clients_add(sm_clients *all, int socket, const struct sockaddr *peer);
void sm_clients_remove(sm_clients *all, sm_client *client);

void sm_client_enter(sm_client *client, sm_phase phase, size_t bytes);

/* More of a body has come. `bytes` of it are wanted, and earn the client time. */
void sm_client_hear(sm_client *client, size_t bytes);

/* Between these two the daemon reads nothing of a body, so the time is not held against its sender.
 */
void sm_client_pause(sm_client *client);
void sm_client_resume(sm_client *client);

void sm_clients_patrol(sm_clients *all);

/* Closes the connection that has waited longest for a request, or else the slowest transfer. */
void sm_clients_make_room(sm_clients *all);

void sm_clients_stop_work(sm_clients *all, sm_code why);

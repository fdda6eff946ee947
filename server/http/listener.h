/* The listening socket. */
#pragma once

#include <sys/socket.h>

#include "server/base/settings.h"

typedef struct {
    struct sockaddr_storage address;
    socklen_t length;
    int socket;
    bool encrypted;
    char url[160]; /* with the port that was picked; or unix:PATH */
} sm_listener;

/* Reads the `listen` setting, and refuses to go beyond loopback without leave. */
bool sm_listener_resolve(sm_listener *listener, const sm_settings *settings, sm_error *error);

/* From here on, connections wait until somebody accepts them. It takes over a bequeathed socket. */
bool sm_listener_open(sm_listener *listener, sm_error *error);
void sm_listener_close(sm_listener *listener);

/* Just before an exec: passes the socket on, and no other descriptor above standard error. */
void sm_listener_bequeath(const sm_listener *listener);

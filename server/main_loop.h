/* The main thread's work while the daemon serves: it accepts connections, keeps deadlines, and acts
 * on signals and on a device's fault. */
#pragma once

#include "server/api/api.h"
#include "server/http/listener.h"
#include "server/http/server.h"

typedef struct {
    sm_service *service;
    sm_api *api;
    sm_server *server;
    sm_listener *listener;
    int signals;
    char **argv;
} sm_main_loop;

/* A descriptor for `signals`, or -1. Call before any thread starts. */
int sm_catch_signals(void);

/* Opens the API's scheduler. A GPU can hang while it is opened, so SIGTERM and SIGINT end the
 * process meanwhile. */
bool sm_open_devices(const sm_main_loop *loop, sm_error *error);

/* Returns once the server has been told to stop and is drained. After a fault it never does: the
 * program starts afresh in this process, on the same listening socket. */
void sm_run_main_loop(const sm_main_loop *loop);

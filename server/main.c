/* smaltid: reads its settings, opens its devices, and serves until SIGTERM or SIGINT. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "kernels/base/machine.h"
#include "kernels/cpu/parallel.h"
#include "server/http/listener.h"
#include "server/http/server.h"
#include "server/log.h"
#include "server/version.h"

enum { FAILED = 1, BAD_SETTINGS = 2, HOST_POOL_MIB = 512 };

static void fill_in_auto(sm_settings *s) {
    if (!s->threads)
        s->threads = sm_machine_cores();
    if (!s->max_memory)
        s->max_memory = sm_machine_memory() / 2;
    if (!s->host_pool)
        s->host_pool = SM_MIN(HOST_POOL_MIB * SM_MIB, s->max_memory / 4);
}

/* A descriptor that becomes readable when it is time to stop. Call before any thread starts. */
static int watch_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static bool serve(const sm_settings *settings, sm_listener *listener, int stop, sm_error *error) {
    sm_scheduler *scheduler = sm_scheduler_open(settings, error);
    sm_server *server = scheduler ? sm_server_open(settings, scheduler, error) : NULL;
    if (server) {
        sm_log("listening on %s", listener->url);
        struct pollfd watched[] = {{.fd = stop, .events = POLLIN},
                                   {.fd = listener->socket, .events = POLLIN}};
        while (poll(watched, SM_COUNT(watched), -1) < 0 || !watched[0].revents)
            sm_server_accept(server, listener->socket);
        sm_log("finishing the jobs under way");
        sm_listener_close(listener);
        sm_server_close(server);
    }
    if (scheduler)
        sm_scheduler_close(scheduler);
    return server != NULL;
}

static bool run(sm_settings *settings, sm_listener *listener, sm_error *error) {
    const int stop = watch_signals();
    if (stop < 0)
        return sm_fail(error, SM_INTERNAL, "cannot watch for signals: %s", strerror(errno));
    json_object_seed(0);
    fill_in_auto(settings);
    sm_parallel_open((int)settings->threads);
    const bool ok = sm_listener_open(listener, error) && sm_host_open(settings->host_pool, error) &&
                    serve(settings, listener, stop, error);
    sm_listener_close(listener);
    sm_parallel_close();
    sm_host_close();
    close(stop);
    return ok;
}

static int complain(const sm_error *error, int status) {
    sm_log("%s", error->detail);
    return status;
}

int main(int argc, char **argv) {
    sm_settings settings;
    sm_intent intent;
    sm_listener listener;
    sm_error error;
    if (!sm_settings_load(&settings, &intent, argc, argv, &error))
        return complain(&error, BAD_SETTINGS);
    if (intent == SM_SHOW_HELP) {
        sm_settings_help(stdout);
    } else if (intent == SM_SHOW_VERSION) {
        printf("smaltid %s (%s)\n", SM_VERSION, sm_cuda_backend() ? "CUDA and CPU" : "CPU only");
    } else if (!sm_listener_resolve(&listener, &settings, &error) ||
               !sm_stations_check(&settings, &error)) {
        return complain(&error, BAD_SETTINGS);
    } else if (intent == SM_SERVE && !run(&settings, &listener, &error)) {
        return complain(&error, FAILED);
    }
    return 0;
}

/* smaltid: reads its settings, opens its devices, and serves until SIGTERM or SIGINT. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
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
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Accepts a connection, or returns a signal's number. */
static unsigned attend(sm_server *server, const sm_listener *listener, int signals,
                       int milliseconds) {
    struct pollfd watched[] = {{.fd = signals, .events = POLLIN},
                               {.fd = listener->socket, .events = POLLIN}};
    struct signalfd_siginfo signal = {0};
    if (poll(watched, SM_COUNT(watched), milliseconds) > 0 && watched[1].revents)
        sm_server_accept(server, listener->socket);
    return watched[0].revents && read(signals, &signal, sizeof signal) > 0 ? signal.ssi_signo : 0;
}

static bool serve(const sm_settings *settings, sm_listener *listener, sm_store *store, int signals,
                  sm_error *error) {
    sm_scheduler *scheduler = sm_scheduler_open(settings, error);
    sm_server *server = scheduler ? sm_server_open(settings, scheduler, store, error) : NULL;
    if (server) {
        sm_log("listening on %s", listener->url);
        while (!attend(server, listener, signals, -1))
            continue;
        sm_log("finishing the jobs under way; Ctrl-C stops at once");
        while (!sm_server_drain(server)) {
            if (attend(server, listener, signals, 2) == SIGINT) {
                sm_listener_close(listener);
                _exit(FAILED);
            }
        }
        sm_listener_close(listener);
        sm_server_close(server);
    }
    if (scheduler)
        sm_scheduler_close(scheduler);
    return server != NULL;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value == '/' ? value : NULL;
}

/* Without the default folder, as for a user without a home, everything but libraries still works.
 */
static sm_store *open_store(sm_settings *s, sm_error *error) {
    const bool chosen = strcmp(s->data_dir, "auto") != 0;
    const char *data = variable("XDG_DATA_HOME"), *home = variable("HOME"),
               *temporary = variable("TMPDIR");
    if (!chosen)
        snprintf(s->data_dir, sizeof s->data_dir, "%s/smalti",
                 data   ? data
                 : home ? home
                        : "/var/lib");
    if (!chosen && !data && home)
        snprintf(s->data_dir, sizeof s->data_dir, "%s/.local/share/smalti", home);
    sm_store *store = sm_sqlite_store(s->data_dir);
    sm_library none;
    sm_error why;
    if (!store) {
        (void)sm_fail_memory(error);
        return NULL;
    }
    const bool works = store->describe(store, "", &none, &why) || why.code == SM_NOT_FOUND;
    s->spool_dir = works ? s->data_dir : temporary ? temporary : "/tmp";
    sm_error_set(error, SM_STORAGE_FAILED, "no libraries in %.200s: %.280s", s->data_dir,
                 why.detail);
    if (!works && chosen && why.code != SM_STORAGE_FULL) {
        store->close(store);
        return NULL;
    }
    if (!works)
        sm_log("%s", error->detail);
    return store;
}

static bool run(sm_settings *settings, sm_listener *listener, sm_error *error) {
    const int stop = watch_signals();
    if (stop < 0)
        return sm_fail(error, SM_INTERNAL, "cannot watch for signals: %s", strerror(errno));
    json_object_seed(0);
    fill_in_auto(settings);
    sm_parallel_open((int)settings->threads);
    sm_store *store = open_store(settings, error);
    const bool ok = store && sm_listener_open(listener, error) &&
                    sm_host_open(settings->host_pool, error) &&
                    serve(settings, listener, store, stop, error);
    if (store)
        store->close(store);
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

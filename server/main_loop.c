#include "server/main_loop.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "server/base/log.h"

/* In milliseconds. After a fault the daemon stays long enough for probes to see it fail, and gives
 * the jobs of other devices that long too. */
enum { TICK = 50, SHORT_TICK = 2, LEAST_MOURNING = 1000, MOST_MOURNING = 10000 };

typedef struct {
    const sm_main_loop *loop;
    double patrolled, told_to_stop, faulted; /* the last two are 0 until then */
} state;

int sm_catch_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static _Noreturn void quit(const sm_main_loop *loop, int status) {
    sm_listener_close(loop->listener);
    sm_log_flush();
    _exit(status);
}

static void *quit_on_signal(void *loop) {
    sigset_t signals;
    int signal;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigwait(&signals, &signal);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    quit(loop, 0);
}

bool sm_open_devices(const sm_main_loop *loop, sm_error *error) {
    pthread_t waiter;
    if (pthread_create(&waiter, NULL, quit_on_signal, (void *)loop) != 0)
        return sm_fail(error, SM_OUT_OF_MEMORY, "cannot start a thread");
    loop->service->scheduler = sm_scheduler_open(loop->service->settings, error);
    pthread_cancel(waiter);
    pthread_join(waiter, NULL);
    return loop->service->scheduler != NULL;
}

/* Nothing short of a new process image clears a poisoned CUDA context. */
static _Noreturn void start_afresh(const sm_main_loop *loop) {
    sm_log("starting afresh");
    sm_log_flush();
    sm_listener_bequeath(loop->listener);
    execv("/proc/self/exe", loop->argv);
    sm_log("cannot start afresh: %s", strerror(errno));
    quit(loop, 1);
}

static void reload(const sm_service *service) {
    sm_error error;
    if (!service->keys)
        sm_log("SIGHUP: there is no api_keys_file to read again");
    else if (sm_keys_load(service->keys, service->settings->api_keys_file, &error))
        sm_log("read %d keys", sm_keys_count(service->keys));
    else
        sm_log("the keys stay as they were: %s", error.detail);
}

static void obey(state *s, unsigned signal) {
    if (signal == SIGHUP) {
        reload(s->loop->service);
    } else if (!s->told_to_stop) {
        sm_log("finishing the jobs under way; Ctrl-C stops at once");
        s->told_to_stop = sm_now();
        s->loop->service->leaving = true;
    } else if (signal == SIGINT) {
        quit(s->loop, 1);
    }
}

static void attend(state *s) {
    const sm_main_loop *loop = s->loop;
    struct pollfd watched[] = {{.fd = loop->signals, .events = POLLIN},
                               {.fd = loop->listener->socket, .events = POLLIN}};
    struct signalfd_siginfo signal;
    if (poll(watched, SM_COUNT(watched), loop->service->draining ? SHORT_TICK : TICK) > 0 &&
        watched[1].revents)
        sm_server_accept(loop->server, loop->listener->socket);
    if (watched[0].revents && read(loop->signals, &signal, sizeof signal) > 0)
        obey(s, signal.ssi_signo);
    if (sm_now() < s->patrolled + TICK)
        return;
    s->patrolled = sm_now();
    sm_server_patrol(loop->server);
    if (!s->faulted && sm_scheduler_has_failed(loop->service->scheduler))
        s->faulted = sm_now();
}

static void mourn(const state *s) {
    const bool drained = sm_server_drain(s->loop->server);
    const double since = sm_now() - s->faulted;
    if (since < LEAST_MOURNING)
        return;
    sm_server_stop_work(s->loop->server);
    if (!drained && since < MOST_MOURNING)
        return;
    if (s->told_to_stop)
        quit(s->loop, 0);
    start_afresh(s->loop);
}

void sm_run_main_loop(const sm_main_loop *loop) {
    const double delay = (double)loop->service->settings->drain_delay;
    for (state s = {.loop = loop};;) {
        attend(&s);
        if (s.faulted)
            mourn(&s);
        else if (s.told_to_stop && sm_now() >= s.told_to_stop + delay &&
                 sm_server_drain(loop->server))
            return;
    }
}

#include "server/main_loop.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "kernels/base/text.h"
#include "server/base/log.h"
#include "server/http/tls.h"

/* In milliseconds. After a fault the daemon stays long enough for probes to see it fail, and gives
 * the jobs of other devices that long too. */
enum { TICK = 50, SHORT_TICK = 2, SHORTEST_WIND_DOWN = 1000, LONGEST_WIND_DOWN = 10000 };

enum { UPLOAD_GRACE = 2000 }; /* milliseconds that draining waits for a body that it will refuse */

typedef struct {
    const sm_main_loop *loop;
    double patrolled, told_to_stop, faulted; /* the last two are 0 until then */
    double draining_since, idle_since;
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
    loop->api->scheduler = sm_scheduler_open(loop->service->settings, error);
    pthread_cancel(waiter);
    pthread_join(waiter, NULL);
    return loop->api->scheduler != NULL;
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

static void reload_keys(const sm_service *service) {
    sm_error error;
    if (sm_keys_load(service->keys, service->settings->api_keys_file, &error))
        sm_log("read %d key%s", sm_keys_count(service->keys),
               sm_plural(sm_keys_count(service->keys)));
    else
        sm_log("the keys stay as they were: %s", error.detail);
}

static void reload_certificate(const sm_settings *settings) {
    sm_error error;
    if (sm_tls_load(settings, &error))
        sm_log("read the certificate");
    else
        sm_log("the certificate stays as it was: %s", error.detail);
}

static void reload(const sm_service *service) {
    if (service->keys)
        reload_keys(service);
    if (service->clients.encrypted)
        reload_certificate(service->settings);
    if (!service->keys && !service->clients.encrypted)
        sm_log("SIGHUP: there is no api_keys_file or tls_cert to read again");
}

static void handle_signal(state *s, unsigned signal) {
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

static void run_once(state *s) {
    const sm_main_loop *loop = s->loop;
    struct pollfd watched[] = {{.fd = loop->signals, .events = POLLIN},
                               {.fd = loop->listener->socket, .events = POLLIN}};
    struct signalfd_siginfo signal;
    if (poll(watched, SM_COUNT(watched), loop->service->draining ? SHORT_TICK : TICK) > 0 &&
        watched[1].revents)
        sm_server_accept(loop->server, loop->listener->socket);
    if (watched[0].revents && read(loop->signals, &signal, sizeof signal) > 0)
        handle_signal(s, signal.ssi_signo);
    if (sm_now() < s->patrolled + TICK)
        return;
    s->patrolled = sm_now();
    sm_server_patrol(loop->server);
    sm_api_patrol(loop->api);
    if (!s->faulted && sm_scheduler_has_failed(loop->api->scheduler))
        s->faulted = sm_now();
}

/* Refuses new jobs from now on. It is true once every job has ended, and slow readers have had one
 * timeout more. Stored jobs that outlast a timeout go back to their queue. */
static bool drain(state *s) {
    sm_service *service = s->loop->service;
    const double timeout = (double)service->settings->timeout;
    if (!service->draining) {
        service->leaving = true;
        service->draining = true;
        s->draining_since = s->idle_since = sm_now();
    }
    const bool late = sm_now() > s->draining_since + timeout;
    if (late)
        sm_api_stop_stored_jobs(s->loop->api);
    if (late || service->awaited == 0)
        service->closed = true;
    /* What is refused, or needs no place, must not keep the daemon. */
    const bool working = !service->closed || !sm_api_is_idle(s->loop->api);
    const bool busy = working || service->busy > 0;
    if (working)
        s->idle_since = sm_now();
    const double grace = service->sending ? timeout : service->open ? UPLOAD_GRACE : 0;
    return !busy && sm_now() >= s->idle_since + grace;
}

/* Cuts every job short, with a 503 for those who wait. */
static void stop_work(const sm_main_loop *loop) {
    loop->service->closed = true;
    sm_clients_stop_work(&loop->service->clients, SM_NOT_READY);
    sm_api_stop_stored_jobs(loop->api);
}

static void wind_down(state *s) {
    const bool drained = drain(s);
    const double since = sm_now() - s->faulted;
    if (since < SHORTEST_WIND_DOWN)
        return;
    stop_work(s->loop);
    if (!drained && since < LONGEST_WIND_DOWN)
        return;
    if (s->told_to_stop)
        quit(s->loop, 0);
    start_afresh(s->loop);
}

void sm_run_main_loop(const sm_main_loop *loop) {
    const double delay = (double)loop->service->settings->drain_delay;
    for (state s = {.loop = loop};;) {
        run_once(&s);
        if (s.faulted)
            wind_down(&s);
        else if (s.told_to_stop && sm_now() >= s.told_to_stop + delay && drain(&s))
            return;
    }
}

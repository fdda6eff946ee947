#include "server/sandbox/sandbox.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "server/base/log.h"
#include "server/version.h"

#define PROGRAM "smaltid-codec"

enum { SPARES = 4, GREETING_MILLISECONDS = 10000, SLOW_NICENESS = 10, SOCKET_BUFFER = 1 << 20 };

/* Of address space: for the libraries, and for the stacks of a thread and its decoder's. */
enum { LIBRARIES_MIB = 384, EACH_THREAD_MIB = 8 };

static struct {
    const sm_settings *settings;
    sm_sandbox_state state;
    char path[PATH_MAX + 32];

    pthread_mutex_t lock;            /* for the rest */
    pid_t spawner;                   /* or 0 */
    int orders;                      /* its socket */
    int spares[SPARES], spare_count; /* the sockets of helpers that are made ahead, oldest first */
} box = {.lock = PTHREAD_MUTEX_INITIALIZER};

sm_sandbox_state sm_sandbox(void) {
    return box.state;
}

const sm_settings *sm_sandbox_settings(void) {
    return box.settings;
}

static int reap(pid_t child) {
    int status = 0;
    kill(child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

/* The spawner */

static bool find_program(void) {
    static const char *const places[] = {".", "../libexec/smalti"};
    char own[PATH_MAX] = "";
    const char *folder = readlink("/proc/self/exe", own, sizeof own - 1) > 0 ? dirname(own) : NULL;
    for (int i = 0; folder && i < SM_COUNT(places); i++) {
        snprintf(box.path, sizeof box.path, "%s/%s/" PROGRAM, folder, places[i]);
        if (access(box.path, X_OK) == 0)
            return true;
    }
    return false;
}

/* The daemon's own environment may hold a password. Huge pages spare a new helper most of its page
 * faults. */
static void list_environment(char **list) {
    static const char *const kept[] = {"LD_LIBRARY_PATH=", "LIBHEIF_PLUGIN_PATH="};
    *list++ = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1";
    for (int i = 0; i < SM_COUNT(kept); i++) {
        char **variable = environ;
        while (*variable && strncmp(*variable, kept[i], strlen(kept[i])) != 0)
            variable++;
        if (*variable)
            *list++ = *variable;
    }
}

/* These two give an errno, or 0. */
static int start_spawner(void) {
    char *arguments[] = {PROGRAM, box.settings->sandbox ? "confined" : "free", NULL};
    char *environment[4] = {0};
    posix_spawn_file_actions_t actions;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    list_environment(environment);
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (!failure)
        failure = posix_spawn(&box.spawner, box.path, &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    box.orders = ends[0];
    if (failure) {
        close(box.orders);
        box.spawner = 0;
    }
    return failure;
}

static void stop_spawner(void) {
    if (!box.spawner)
        return;
    close(box.orders);
    reap(box.spawner);
    box.spawner = 0;
}

/* A spawner that has died is replaced. */
static int order_spare(void) {
    int ends[2], failure = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER}, sizeof(int));
    if (!box.spawner || !sm_send_descriptor(box.orders, ends[1])) {
        stop_spawner();
        failure = start_spawner();
        if (!failure && !sm_send_descriptor(box.orders, ends[1]))
            failure = errno;
    }
    close(ends[1]);
    if (failure)
        close(ends[0]);
    else
        box.spares[box.spare_count++] = ends[0];
    return failure;
}

/* Helpers */

/* The oldest spare's socket, or -1 with the reason in errno. */
static int take_spare(void) {
    int socket = -1;
    pthread_mutex_lock(&box.lock);
    const int failure = box.spare_count == 0 ? order_spare() : 0;
    if (!failure) {
        socket = *box.spares;
        memmove(box.spares, box.spares + 1, --box.spare_count * sizeof *box.spares);
    }
    pthread_mutex_unlock(&box.lock);
    errno = failure;
    return socket;
}

static void replenish(void) {
    pthread_mutex_lock(&box.lock);
    while (box.state != SM_NO_HELPERS && box.spare_count < SPARES && order_spare() == 0)
        continue;
    pthread_mutex_unlock(&box.lock);
}

/* It takes no cancel token, since a helper whose pid is not known could not be reaped. */
static bool greet(sm_helper *helper, int socket, sm_greeting *greeting) {
    *helper = (sm_helper){.channel = {socket, .deadline = sm_now() + GREETING_MILLISECONDS}};
    if (sm_receive(&helper->channel, greeting, sizeof *greeting))
        helper->pid = greeting->pid;
    else
        close(socket);
    helper->channel.deadline = 0;
    return helper->pid != 0;
}

/* A spare may have been killed while it waited. */
static bool take(sm_helper *helper, sm_greeting *greeting, sm_error *error) {
    const double start = sm_now();
    const char *cause = "it ends at once";
    for (int i = 0; i < 2 * SPARES + 2 && sm_now() < start + GREETING_MILLISECONDS; i++) {
        const int socket = take_spare();
        if (socket < 0) {
            cause = strerror(errno);
            break;
        }
        if (!greet(helper, socket, greeting))
            continue;
        if (strncmp(greeting->version, SM_VERSION, sizeof greeting->version) != 0)
            cause = "it is of another version";
        else if (greeting->refusal && box.state == SM_HELPERS_CONFINED)
            cause = strerror(greeting->refusal);
        else if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, 0) == 0)
            return true;
        sm_helper_end(helper);
    }
    return sm_fail(error, SM_OUT_OF_MEMORY, "the server cannot start " PROGRAM " (%s)", cause);
}

bool sm_helper_take(sm_helper *helper, const sm_cancel_token *cancel, sm_error *error) {
    sm_greeting greeting;
    *helper = (sm_helper){0};
    const bool taken = take(helper, &greeting, error);
    helper->channel.cancel = cancel;
    if (!taken)
        sm_error_append(error, "; try again later");
    return taken;
}

/* Only the soft limit is set, so that it can be raised again. The filter keeps a helper from that.
 * Sanitizers map terabytes. */
void sm_helper_allow(const sm_helper *helper, size_t memory, bool slow) {
    struct rlimit limit;
    memory += (LIBRARIES_MIB + EACH_THREAD_MIB * box.settings->threads) * SM_MIB;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    memory = RLIM_INFINITY;
#endif
    if (prlimit(helper->pid, RLIMIT_AS, NULL, &limit) == 0) {
        limit.rlim_cur = SM_MIN(memory, limit.rlim_max);
        prlimit(helper->pid, RLIMIT_AS, &limit, NULL);
    }
    if (slow)
        setpriority(PRIO_PROCESS, helper->pid, getpriority(PRIO_PROCESS, 0) + SLOW_NICENESS);
}

int sm_helper_end(sm_helper *helper) {
    if (!helper->pid)
        return 0;
    const int status = reap(helper->pid);
    close(helper->channel.socket);
    helper->pid = 0;
    replenish(); /* only now, so that making the next one has not slowed this one */
    return status;
}

void sm_sandbox_open(const sm_settings *settings) {
    sm_error why = {SM_NOT_FOUND, PROGRAM " is neither beside smaltid nor in ../libexec/smalti"};
    sm_greeting greeting;
    sm_helper first;
    box.settings = settings;
    while (waitpid(-1, NULL, WNOHANG) > 0) /* helpers from before the daemon started afresh */
        continue;
    if (!find_program() || !take(&first, &greeting, &why)) {
        sm_sandbox_close();
        sm_log("there is no sandbox, so HEIC, AVIF and JPEG XL are refused: %s", why.detail);
        return;
    }
    box.state = !settings->sandbox ? SM_HELPERS_FREE
                : greeting.refusal ? SM_HELPERS_REFUSED
                                   : SM_HELPERS_CONFINED;
    sm_helper_end(&first);
    if (greeting.refusal)
        sm_log("the kernel refuses the sandbox's filter (%s), so HEIC, AVIF and JPEG XL are not "
               "read; sandbox=off would read them without it",
               strerror(greeting.refusal));
}

void sm_sandbox_close(void) {
    box.state = SM_NO_HELPERS;
    stop_spawner();
    while (box.spare_count > 0) {
        sm_helper spare;
        if (greet(&spare, box.spares[--box.spare_count], &(sm_greeting){0}))
            sm_helper_end(&spare);
    }
}

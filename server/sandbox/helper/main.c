/* smaltid-codec, which only smaltid starts: the spawner of sandbox.h, and the helpers that it
 * makes.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/sandbox/helper/filter.h"
#include "server/sandbox/helper/serve.h"
#include "server/version.h"

enum { THREAD_STACK = 2 << 20 };

/* What a helper prints would go to the daemon's log. A sanitizer's report should. */
static void fall_silent(void) {
    const int nothing = open("/dev/null", O_WRONLY);
    dup2(nothing, STDOUT_FILENO);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    dup2(nothing, STDERR_FILENO);
#endif
    closefrom(STDERR_FILENO + 1);
}

/* Helpers inherit all of this. When memory runs out, the kernel is to kill them before the daemon.
 */
static void prepare(void) {
    pthread_attr_t attributes;
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_setattr_default_np(&attributes);
    sm_load_codecs();
    fall_silent();
}

/* Its socket takes the place of the spawner's. */
static _Noreturn void be_helper(int socket, const sm_call_filter *filter) {
    const sm_channel channel = {.socket = STDIN_FILENO};
    dup2(socket, channel.socket);
    close(socket);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const sm_greeting greeting = {getpid(), filter ? sm_confine(filter) : 0, SM_VERSION};
    if (sm_send(&channel, &greeting, sizeof greeting))
        sm_serve(&channel);
    _exit(0);
}

int main(int argc, char **argv) {
    static sm_call_filter filter;
    const bool confined = argc == 2 && strcmp(argv[1], "confined") == 0;
    if (!confined && (argc != 2 || strcmp(argv[1], "free") != 0)) {
        fputs("smaltid-codec reads files for smaltid, which starts it itself.\n", stderr);
        return 2;
    }
    sm_compile_filter(&filter);
    prepare();
    for (int socket; (socket = sm_receive_descriptor(STDIN_FILENO)) >= 0; close(socket))
        if (syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) == 0)
            be_helper(socket, confined ? &filter : NULL);
    _exit(0);
}

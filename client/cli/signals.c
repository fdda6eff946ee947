#include "client/cli/signals.h"

#include <signal.h>
#include <stdatomic.h>

#include "client/cli/list.h"

static atomic_int caught;

static void on_signal(int number) {
    caught = number;
}

void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* nohup */
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead, and its draft is removed */
}

bool interrupted(void) {
    return caught != 0;
}

void pass_signal_on(void) {
    if (caught)
        raise(caught);
}

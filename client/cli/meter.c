#include "client/cli/meter.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "client/cli/signals.h"
#include "client/cli/terminal.h"
#include "client/include/smalti.h"

enum { BAR = 24, FRAMES_A_SECOND = 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool enabled;
    size_t done, total, sending;
    int stage;
    long long frame;
} meter;

void meter_enable(void) {
    meter.enabled = isatty(STDERR_FILENO) && !same(getenv("TERM"), "dumb");
}

static char *describe(int stage, double done, double total) {
    switch (stage) {
    case SMALTI_SENDING:
        return text_of("sending %.1f of %.1f MB", done / 1e6, total / 1e6);
    case SMALTI_RECEIVING:
        return text_of("receiving %.1f MB", done / 1e6);
    case SMALTI_RETRYING:
        return text_of("the server is busy or away; retrying in %.0f s", total - done);
    case SMALTI_RUNNING:
        return text_of("running");
    default:
        return text_of("waiting for the server");
    }
}

static void draw(double fraction, const char *count, const char *activity) {
    fraction = fraction > 1 ? 1 : fraction;
    char *line = text_of("[%-*.*s] %3d%%  %s%s", BAR, (int)(BAR * fraction),
                         "########################", (int)(100 * fraction), count, activity);
    show_status(line);
    free(line);
}

static void draw_count(double part, const char *activity) {
    char *count = text_of("%zu of %zu files  ", meter.done, meter.total);
    draw(((double)meter.done + part * (double)meter.sending) / (double)meter.total, count,
         activity);
    free(count);
}

static void draw_stage(int stage, double done, double total) {
    const double part = stage == SMALTI_WAITING                 ? 1
                        : stage != SMALTI_RETRYING && total > 0 ? done / total
                                                                : 0;
    char *activity = describe(stage, done, total);
    if (meter.total > 1)
        draw_count(part, meter.sending > 0 || stage == SMALTI_RETRYING ? activity : "");
    else
        draw(part, "", activity);
    free(activity);
}

/* A new stage of a lone request is shown at once, since the next report may be a second away. */
static bool is_due(int stage) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const long long frame = (now.tv_sec * 1000LL + now.tv_nsec / 1000000) * FRAMES_A_SECOND / 1000;
    const bool lone = meter.total <= 1 || meter.sending > 0;
    const bool due = frame != meter.frame || (lone && stage != meter.stage);
    meter.frame = frame;
    meter.stage = stage;
    return due;
}

void meter_count(size_t done, size_t total, size_t sending) {
    pthread_mutex_lock(&lock);
    meter.done = done;
    meter.total = total;
    meter.sending = sending;
    meter.frame = done == 0 ? 0 : meter.frame;
    pthread_mutex_unlock(&lock);
}

int meter_report(void *context, int stage, double done, double total) {
    (void)context;
    pthread_mutex_lock(&lock);
    if (meter.enabled && is_due(stage))
        draw_stage(stage, done, total);
    pthread_mutex_unlock(&lock);
    return interrupted();
}

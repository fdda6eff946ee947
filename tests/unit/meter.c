#include "tests/unit/meter.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "server/sandbox/sandbox.h"
#include "tests/support/rig.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    sm_lane *lane;
    const sm_backend *real;
    sm_backend counting;
    bool on_cpu;
    double start, looked, longest_gap, found_over;
    pid_t child; /* in which a codec works, or 0 */
    size_t resident, childs_resident, held, most_held;
    struct {
        void *data;
        size_t size;
    } blocks[SM_LANE_BLOCKS];
} m;

/* In bytes; 0 for a process that has ended. */
static size_t status_field(pid_t process, const char *name) {
    char line[256];
    size_t kib = 0;
    snprintf(line, sizeof line, "/proc/%d/status", process);
    FILE *status = fopen(line, "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, name, strlen(name)) == 0)
            kib = strtoul(line + strlen(name), NULL, 10);
    if (status)
        fclose(status);
    return kib * SM_KIB;
}

/* Checks of the cancel token */

static double now(void) {
    struct timespec t;
    if (!m.on_cpu)
        return sm_now();
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return (double)t.tv_sec * 1e3 + (double)t.tv_nsec * 1e-6;
}

static bool look(const sm_cancel_token *cancel, bool over) {
    pthread_mutex_lock(&lock);
    if (cancel && m.lane && !m.found_over) {
        const double at = now();
        const size_t childs = m.child && m.on_cpu ? status_field(m.child, "RssAnon:") : 0;
        m.childs_resident = SM_MAX(m.childs_resident, childs);
        m.longest_gap = SM_MAX(m.longest_gap, at - m.looked);
        m.looked = at;
        m.found_over = over ? at : 0;
    }
    pthread_mutex_unlock(&lock);
    return over;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
bool __real_sm_is_cancelled(const sm_cancel_token *cancel);
bool __real_sm_cancel_check(const sm_cancel_token *cancel, sm_error *error);
__typeof__(sm_helper_take) __real_sm_helper_take;

bool __wrap_sm_helper_take(sm_helper *helper, const sm_cancel_token *cancel, sm_error *error) {
    const bool taken = __real_sm_helper_take(helper, cancel, error);
    m.child = helper->pid;
    return taken;
}

bool __wrap_sm_is_cancelled(const sm_cancel_token *cancel) {
    return look(cancel, __real_sm_is_cancelled(cancel));
}

bool __wrap_sm_cancel_check(const sm_cancel_token *cancel, sm_error *error) {
    return !look(cancel, !__real_sm_cancel_check(cancel, error));
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Memory */

static size_t reset_resident_peak(void) {
    mallopt(M_MMAP_THRESHOLD, 128 << 10); /* so that what is freed leaves at once */
    malloc_trim(0);
    FILE *file = fopen("/proc/self/clear_refs", "we");
    if (!file || fputs("5", file) < 0 || fclose(file) != 0)
        rig_die("cannot reset the peak of resident memory");
    return status_field(getpid(), "VmHWM:");
}

static int slot_of(const void *data) {
    int slot = 0;
    while (m.blocks[slot].data != data)
        slot++;
    return slot;
}

static void *allocate(sm_lane *lane, size_t size) {
    const int slot = slot_of(NULL);
    m.blocks[slot].size = size;
    m.held += (m.blocks[slot].data = m.real->alloc(lane, size)) ? size : 0;
    m.most_held = SM_MAX(m.most_held, m.held);
    return m.blocks[slot].data;
}

static void release(sm_lane *lane, void *block) {
    const int slot = slot_of(block);
    m.held -= m.blocks[slot].size;
    m.blocks[slot].data = NULL;
    m.real->free(lane, block);
}

void meter_start(sm_lane *lane, bool on_cpu) {
    const pid_t child = m.child; /* which may have read the header, and be waiting */
    memset(&m, 0, sizeof m);
    m.child = child;
    m.on_cpu = on_cpu;
    m.counting = *(m.real = lane->backend);
    m.counting.alloc = allocate;
    m.counting.free = release;
    lane->backend = m.real->uses_host_memory ? m.real : &m.counting;
    m.resident = on_cpu ? reset_resident_peak() : 0;
    m.start = m.looked = now();
    m.lane = lane;
}

reading meter_stop(void) {
    const double end = now();
    m.lane->backend = m.real;
    m.lane = NULL;
    const size_t peak = m.on_cpu ? status_field(getpid(), "VmHWM:") : 0;
    return (reading){
        {SM_MAX(peak, m.resident) - m.resident + m.childs_resident, m.most_held},
        end - m.start,
        m.found_over ? m.longest_gap + end - m.found_over : SM_MAX(m.longest_gap, end - m.looked),
    };
}

/* A lane: ordered work on one device, and the memory it uses.
 *
 * Calls only queue their work; it is done when sm_lane_wait returns. The first failure sticks in
 * `error` and turns later launches into no-ops, so a run of calls needs one check at its end. Only
 * allocations must be checked at once. */
#pragma once

#include "kernels/base/cancel.h"
#include "kernels/runtime/backend.h"
#include "kernels/runtime/image.h"

SM_BEGIN_C

/* A job holds a block for each picture that has a name, and an operation up to 96 more. */
enum { SM_MOST_NAMES = 64, SM_LANE_BLOCKS = SM_MOST_NAMES + 96, SM_LANE_STAMPS = 4 };

/* Host memory that kernels write to directly, for small answers that then need no copy. */
typedef struct {
    uint64_t declined[SM_MOST_NAMES]; /* one for each file that is being decoded */
    uint64_t encoded_size;
    int count;
} sm_mailbox;

struct sm_lane {
    const sm_backend *backend;
    const sm_device *device;
    void *state;         /* the back end's */
    sm_mailbox *mailbox; /* with device codecs */
    sm_error error;
    sm_cancel_token *cancel; /* of the job; may be NULL */
    unsigned paces;

    /* The work since the last wait, and its limit: some tens of milliseconds on the fastest GPU,
     * and a second or two on the slowest. Longer launches are split, so that deadlines are kept and
     * a slow device is not taken for a hung one. */
    double queued, most_queued;

    uint64_t calls; /* counts entries into the device's driver and exits: odd while it is inside */
    struct {
        uint64_t call;
        double at, blocked;
    } sighting; /* the watchdog's */
    struct sm_lane_block {
        void *data;
        uint64_t serial;
    } blocks[SM_LANE_BLOCKS]; /* oldest first */
    int block_count;
    uint64_t serial;
    struct sm_staged *staged;
};

/* Call on the thread that will drive the lane. `arena` is device memory set aside for this lane
 * alone; what doesn't fit there comes from a pool that the device's lanes share. */
bool sm_lane_open(sm_lane *lane, const sm_device *device, size_t arena);
void sm_lane_close(sm_lane *lane);

static inline bool sm_lane_ok(const sm_lane *lane) {
    return lane->error.code == SM_OK;
}

/* While it is idle: whether its next work should let that of other lanes go first. */
void sm_lane_set_low_priority(sm_lane *lane, bool low_priority);

/* Dirty memory on the device, or NULL. It may be freed while queued work still uses it. */
void *sm_lane_alloc(sm_lane *lane, size_t size);
bool sm_lane_image(sm_lane *lane, sm_image *image, sm_shape shape);

/* Dirty host memory that lasts until the lane is reset, for queued copies; or NULL. */
void *sm_lane_staging(sm_lane *lane, size_t size);

/* Ignores a block that isn't the lane's. */
void sm_lane_free(sm_lane *lane, const void *block);

/* sm_lane_release frees all that was allocated since the sm_lane_mark. */
uint64_t sm_lane_mark(const sm_lane *lane);
void sm_lane_release(sm_lane *lane, uint64_t mark);

/* After a wait: frees everything and forgets the error and the cancel token, for the next job. */
void sm_lane_reset(sm_lane *lane);

/* Either side may be host memory, which must then last until the next wait. */
void sm_lane_copy(sm_lane *lane, void *to, const void *from, size_t size);
void sm_lane_fill(sm_lane *lane, void *to, int byte, size_t size);

/* A device copy of host bytes, or NULL. They must last until the next wait. */
void *sm_lane_upload(sm_lane *lane, const void *from, size_t size);

/* Makes a host image usable on the lane, as a copy or as itself. It must outlive that use. */
bool sm_lane_import(sm_lane *lane, sm_image *image, const sm_image *host);

/* Gives `host`, after the next wait, the pixels of an image with the tight stride. The lane may
 * lose the image; the caller frees `host`. */
bool sm_lane_export(sm_lane *lane, sm_image *host, const sm_image *image);

/* Sleeps until the queued work is done; false if any of it failed. */
bool sm_lane_wait(sm_lane *lane);

/* Waits, and returns a number that the lane has worked out; 0 if it has failed. */
int sm_lane_read_count(sm_lane *lane, const int *count);

/* For loops that can be long: fails the lane once its cancel token has fired, and keeps the host
 * from queueing far ahead of the device. False if the lane has failed. */
bool sm_lane_go_on(sm_lane *lane);

/* Call before queueing `work`, which is roughly the bytes passed over. If more than `most_queued`
 * would be waiting, it waits and checks the cancel token first. False if the lane has failed. */
bool sm_lane_pace(sm_lane *lane, double work);

/* Whether the lane's cancel token has fired. Any thread may ask. Work that is cut short by this
 * must be followed by sm_lane_go_on. */
bool sm_lane_is_late(const sm_lane *lane);

/* sm_lane_is_late for a tight loop, which adds each turn's work to its own `spent`: it checks the
 * cancel token only every few milliseconds' worth. */
static inline bool sm_lane_is_late_after(const sm_lane *lane, size_t *spent, size_t work) {
    if ((*spent += work) < 4 * SM_MIB || sm_lane_is_late(lane))
        return *spent >= 4 * SM_MIB;
    *spent = 0;
    return false;
}

/* A back end brackets each call that a hung device could block with these two. The second never
 * returns if the lane has been abandoned meanwhile. */
void sm_lane_enter_driver(sm_lane *lane);
void sm_lane_leave_driver(sm_lane *lane);

/* For one other thread, which asks again and again: the milliseconds for which it has seen the lane
 * stay inside one such call. */
double sm_lane_time_blocked(sm_lane *lane);

/* For that thread, if the lane is still in that call: makes the lane's own thread sleep for ever,
 * so that whatever it was working for is now the caller's. */
bool sm_lane_abandon(sm_lane *lane);

/* Notes when the work queued so far finishes. After a wait, sm_lane_between gives the
 * milliseconds between two stamps. */
void sm_lane_stamp(sm_lane *lane, int index);
double sm_lane_between(sm_lane *lane, int first, int second);

SM_END_C

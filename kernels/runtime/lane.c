#include "kernels/runtime/lane.h"

#include <string.h>
#include <unistd.h>

#include "kernels/base/clock.h"
#include "kernels/base/host.h"

enum { PACES_AHEAD = 16 };

/* A longer gap between two sightings means that the whole process was stopped. */
enum { LONGEST_GAP = 250 };

#define ABANDONED (UINT64_MAX - 1)

bool sm_lane_open(sm_lane *lane, const sm_device *device, size_t arena) {
    *lane = (sm_lane){.backend = device->backend, .device = device, .most_queued = 0x1p36};
    return lane->backend->open_lane(lane, arena);
}

void sm_lane_close(sm_lane *lane) {
    if (!lane->state)
        return;
    sm_lane_reset(lane);
    lane->backend->close_lane(lane);
    lane->state = NULL;
}

void sm_lane_set_low_priority(sm_lane *lane, bool low_priority) {
    if (lane->backend->set_low_priority)
        lane->backend->set_low_priority(lane, low_priority);
}

void *sm_lane_alloc(sm_lane *lane, size_t size) {
    if (!sm_lane_ok(lane))
        return NULL;
    if (lane->block_count == SM_LANE_BLOCKS) {
        sm_error_set(&lane->error, SM_INTERNAL, "a job holds too many blocks of memory");
        return NULL;
    }
    void *data = lane->backend->alloc(lane, SM_MAX(size, 1));
    if (data)
        lane->blocks[lane->block_count++] = (struct sm_lane_block){data, lane->serial++};
    return data;
}

bool sm_lane_image(sm_lane *lane, sm_image *image, sm_shape shape) {
    *image = (sm_image){shape, sm_tight_stride(shape), sm_lane_alloc(lane, sm_image_size(shape))};
    return image->data != NULL;
}

struct sm_staged {
    struct sm_staged *next;
    max_align_t data[];
};

void *sm_lane_staging(sm_lane *lane, size_t size) {
    if (!sm_lane_ok(lane))
        return NULL;
    struct sm_staged *block = sm_host_alloc(sizeof *block + size);
    if (!block) {
        (void)sm_fail_memory(&lane->error);
        return NULL;
    }
    block->next = lane->staged;
    lane->staged = block;
    return block->data;
}

/* Takes a block off the lane's list without freeing it. */
static bool disown(sm_lane *lane, const void *block) {
    for (int i = 0; i < lane->block_count; i++) {
        if (lane->blocks[i].data == block) {
            memmove(lane->blocks + i, lane->blocks + i + 1,
                    (--lane->block_count - i) * sizeof *lane->blocks);
            return true;
        }
    }
    return false;
}

void sm_lane_free(sm_lane *lane, const void *block) {
    if (disown(lane, block))
        lane->backend->free(lane, (void *)block);
}

uint64_t sm_lane_mark(const sm_lane *lane) {
    return lane->serial;
}

void sm_lane_release(sm_lane *lane, uint64_t mark) {
    while (lane->block_count > 0 && lane->blocks[lane->block_count - 1].serial >= mark)
        lane->backend->free(lane, lane->blocks[--lane->block_count].data);
}

void sm_lane_reset(sm_lane *lane) {
    sm_lane_release(lane, 0);
    for (struct sm_staged *block; (block = lane->staged);) {
        lane->staged = block->next;
        sm_host_free(block);
    }
    lane->error.code = SM_OK;
    lane->cancel = NULL;
}

void sm_lane_copy(sm_lane *lane, void *to, const void *from, size_t size) {
    if (sm_lane_ok(lane) && size > 0)
        lane->backend->copy(lane, to, from, size);
}

void sm_lane_fill(sm_lane *lane, void *to, int byte, size_t size) {
    if (sm_lane_ok(lane) && size > 0)
        lane->backend->fill(lane, to, byte, size);
}

void *sm_lane_upload(sm_lane *lane, const void *from, size_t size) {
    void *to = sm_lane_alloc(lane, size);
    sm_lane_copy(lane, to, from, size);
    return to;
}

bool sm_lane_import(sm_lane *lane, sm_image *image, const sm_image *host) {
    *image = *host;
    if (!lane->backend->uses_host_memory)
        image->data = sm_lane_upload(lane, host->data, host->stride * host->shape.height);
    return sm_lane_ok(lane);
}

bool sm_lane_export(sm_lane *lane, sm_image *host, const sm_image *image) {
    if (!sm_lane_ok(lane))
        return false;
    if (lane->backend->uses_host_memory && disown(lane, image->data))
        *host = *image;
    else if (sm_image_alloc(host, image->shape, &lane->error))
        sm_lane_copy(lane, host->data, image->data, sm_image_size(image->shape));
    return sm_lane_ok(lane);
}

bool sm_lane_wait(sm_lane *lane) {
    /* Even after a failure: queued copies may still touch host memory that is about to be freed. */
    lane->backend->wait(lane);
    lane->paces = 0;
    lane->queued = 0;
    return sm_lane_ok(lane);
}

int sm_lane_read_count(sm_lane *lane, const int *count) {
    int own = 0,
        *to = lane->mailbox ? &lane->mailbox->count : &own; /* a copy to the stack would spin */
    sm_lane_copy(lane, to, count, sizeof *to);
    return sm_lane_wait(lane) ? *to : 0;
}

bool sm_lane_is_late(const sm_lane *lane) {
    return sm_is_cancelled(lane->cancel);
}

bool sm_lane_go_on(sm_lane *lane) {
    if (lane->cancel && ++lane->paces > PACES_AHEAD)
        sm_lane_wait(lane);
    return sm_lane_ok(lane) && sm_cancel_check(lane->cancel, &lane->error);
}

bool sm_lane_pace(sm_lane *lane, double work) {
    if (lane->cancel && lane->queued > 0 && lane->queued + work > lane->most_queued &&
        sm_lane_wait(lane))
        sm_cancel_check(lane->cancel, &lane->error);
    lane->queued += work;
    return sm_lane_ok(lane);
}

void sm_lane_enter_driver(sm_lane *lane) {
    __atomic_fetch_add(&lane->calls, 1, __ATOMIC_RELEASE);
}

void sm_lane_leave_driver(sm_lane *lane) {
    if (__atomic_fetch_add(&lane->calls, 1, __ATOMIC_ACQUIRE) != ABANDONED)
        return;
    __atomic_store_n(&lane->calls, ABANDONED, __ATOMIC_RELAXED);
    for (;;)
        pause();
}

double sm_lane_time_blocked(sm_lane *lane) {
    const uint64_t call = __atomic_load_n(&lane->calls, __ATOMIC_RELAXED);
    const double now = sm_now(), gap = SM_MIN(now - lane->sighting.at, LONGEST_GAP);
    const bool same = call % 2 == 1 && call == lane->sighting.call;
    lane->sighting.call = call;
    lane->sighting.at = now;
    return lane->sighting.blocked = same ? lane->sighting.blocked + gap : 0;
}

bool sm_lane_abandon(sm_lane *lane) {
    uint64_t call = lane->sighting.call;
    return __atomic_compare_exchange_n(&lane->calls, &call, ABANDONED, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED);
}

void sm_lane_stamp(sm_lane *lane, int index) {
    lane->backend->stamp(lane, index);
}

double sm_lane_between(sm_lane *lane, int first, int second) {
    return lane->backend->between(lane, first, second);
}

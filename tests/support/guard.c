#include "tests/support/guard.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/rig.h"

enum { GUARD = 256, PATTERN = 0xa5, MOST_BLOCKS = 2 * SM_LANE_BLOCKS };

guard_report guarded;

static sm_backend watched[SM_BACKEND_COUNT];
static const sm_backend *real[SM_BACKEND_COUNT];
static size_t margin;
static struct {
    uint8_t *data;
    size_t size;
} blocks[MOST_BLOCKS];

static int slot_of(const void *data) {
    for (int i = 0; i < MOST_BLOCKS; i++)
        if (blocks[i].data == data)
            return i;
    rig_die("a block is freed that was never allocated");
}

static void *allocate(sm_lane *lane, size_t size) {
    const sm_backend *backend = real[lane->backend->id];
    uint8_t *start = backend->alloc(lane, size + 2 * margin), *contents = malloc(size + 2 * margin);
    if (!start || !contents)
        rig_die("cannot allocate %zu bytes", size);
    memset(contents, PATTERN, size + 2 * margin);
    /* All zeros and all ones are the poisons that win a minimum or a maximum. */
    const int poison = rig_between(0, 2);
    if (poison == 2)
        rig_noise(contents + margin, size);
    else
        memset(contents + margin, -poison, size);
    backend->copy(lane, start, contents, size + 2 * margin);
    backend->wait(lane);
    free(contents);

    const int slot = slot_of(NULL);
    blocks[slot].data = start + margin;
    blocks[slot].size = size;
    guarded.held += size;
    guarded.peak = SM_MAX(guarded.peak, guarded.held);
    return start + margin;
}

static void release(sm_lane *lane, void *block) {
    const sm_backend *backend = real[lane->backend->id];
    const int slot = slot_of(block);
    uint8_t guards[2 * GUARD] = {0}, *start = (uint8_t *)block - margin;
    if (margin) {
        backend->copy(lane, guards, start, margin);
        backend->copy(lane, guards + margin, start + margin + blocks[slot].size, margin);
        backend->wait(lane);
    }
    for (size_t i = 0; i < 2 * margin; i++)
        guarded.breached |= guards[i] != PATTERN;
    guarded.held -= blocks[slot].size;
    blocks[slot].data = NULL;
    backend->free(lane, start);
}

void guard_lane(sm_lane *lane) {
    const sm_backend_id id = lane->backend->id;
    margin = rig_setting("SMALTI_TEST_GUARD", 1) ? GUARD : 0;
    real[id] = lane->backend;
    watched[id] = *lane->backend;
    watched[id].alloc = allocate;
    watched[id].free = release;
    lane->backend = &watched[id];
}

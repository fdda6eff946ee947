/* The CPU back end: a lane is its own thread, and its memory is the host pool. */
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "kernels/base/host.h"
#include "kernels/base/machine.h"
#include "kernels/runtime/lane.h"

static int count(sm_error *why) {
    (void)why;
    return 1;
}

static bool open_device(sm_device *device, sm_error *error) {
    (void)error;
    sm_machine_cpu_name(device->name, sizeof device->name);
    device->memory_total = device->memory_free = sm_machine_memory();
    device->processors = sm_machine_cores();
    return true;
}

static void close_device(sm_device *device) {
    (void)device;
}

static bool open_lane(sm_lane *lane, size_t arena) {
    (void)arena;
    lane->state = calloc(SM_LANE_STAMPS, sizeof(double));
    return lane->state || sm_fail_memory(&lane->error);
}

static void close_lane(sm_lane *lane) {
    free(lane->state);
}

static void *allocate(sm_lane *lane, size_t size) {
    void *block = sm_host_alloc(size);
    if (!block)
        (void)sm_fail_memory(&lane->error);
    return block;
}

static void release(sm_lane *lane, void *block) {
    (void)lane;
    sm_host_free(block);
}

static void *keep(sm_lane *lane, size_t size) {
    void *block = sm_lane_ok(lane) ? malloc(size) : NULL;
    if (!block && sm_lane_ok(lane))
        (void)sm_fail_memory(&lane->error);
    return block;
}

static void discard(sm_lane *lane, const sm_device *device, void *kept) {
    (void)lane, (void)device;
    free(kept);
}

/* Touching gigabytes for the first time takes seconds, so it is done in pieces. */
#define PIECE (16 * SM_MIB)

static void copy(sm_lane *lane, void *to, const void *from, size_t size) {
    for (size_t at = 0; at < size && (at == 0 || sm_lane_go_on(lane)); at += PIECE)
        memcpy((uint8_t *)to + at, (const uint8_t *)from + at, SM_MIN(PIECE, size - at));
}

static void fill(sm_lane *lane, void *to, int byte, size_t size) {
    for (size_t at = 0; at < size && (at == 0 || sm_lane_go_on(lane)); at += PIECE)
        memset((uint8_t *)to + at, byte, SM_MIN(PIECE, size - at));
}

static void wait_for(sm_lane *lane) {
    (void)lane;
}

static void stamp(sm_lane *lane, int index) {
    double *stamps = lane->state;
    stamps[index] = sm_now();
}

static double between(sm_lane *lane, int first, int second) {
    const double *stamps = lane->state;
    return stamps[second] - stamps[first];
}

const sm_backend sm_cpu_backend = {
    .id = SM_CPU,
    .name = "cpu",
    .uses_host_memory = true,
    .count = count,
    .open = open_device,
    .close = close_device,
    .open_lane = open_lane,
    .close_lane = close_lane,
    .alloc = allocate,
    .free = release,
    .keep = keep,
    .discard = discard,
    .copy = copy,
    .fill = fill,
    .wait = wait_for,
    .stamp = stamp,
    .between = between,
};

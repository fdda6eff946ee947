#include "tests/support/rig.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void rig_open(rig *r, const sm_backend *backend, size_t arena) {
    sm_error error = {SM_OK, "this build has no CUDA"};
    if (!backend || backend->count(&error) == 0) {
        printf("no GPU: %s\n", error.detail);
        exit(RIG_SKIPPED);
    }
    if (!sm_device_open(&r->device, backend, 0, &error))
        rig_die("%s", error.detail);
    if (!sm_lane_open(&r->lane, &r->device, arena))
        rig_die("%s", r->lane.error.detail);
}

void rig_close(rig *r) {
    sm_lane_close(&r->lane);
    sm_device_close(&r->device);
}

static double time_batch(sm_lane *lane, void (*work)(void *context), void *context, int count) {
    sm_lane_stamp(lane, 0);
    for (int i = 0; i < count; i++)
        work(context);
    sm_lane_stamp(lane, 1);
    if (!sm_lane_wait(lane))
        rig_die("%s", lane->error.detail);
    return sm_lane_between(lane, 0, 1) / count;
}

double rig_time(sm_lane *lane, void (*work)(void *context), void *context) {
    time_batch(lane, work, context, 1);
    const double wanted = 10 / time_batch(lane, work, context, 1);
    const int count = (int)SM_CLAMP(wanted, 1, 50);
    double t[3];
    for (int i = 0; i < SM_COUNT(t); i++)
        t[i] = time_batch(lane, work, context, count);
    return SM_CLAMP(t[2], SM_MIN(t[0], t[1]), SM_MAX(t[0], t[1]));
}

_Noreturn void rig_die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _Exit(1);
}

int rig_setting(const char *name, int fallback) {
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : fallback;
}

static uint64_t state;

void rig_seed(uint64_t seed) {
    state = seed;
}

void rig_seed_by_name(const char *name, int number) {
    state = rig_scrambled(rig_setting("SMALTI_TEST_SEED", 1)) + number;
    for (; *name; name++)
        state = rig_scrambled(state) + *name;
}

uint64_t rig_scrambled(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* SplitMix64. */
uint64_t rig_random(void) {
    return rig_scrambled(state += 0x9e3779b97f4a7c15);
}

double rig_fraction(void) {
    return (double)(rig_random() >> 11) * 0x1p-53;
}

int rig_between(int low, int high) {
    return low + (int)(rig_random() % (uint64_t)(high - low + 1));
}

int rig_any_scale(int low, int high) {
    const int limit = 1 << rig_between(1, (int)log2(high - low + 1) + 1);
    return rig_between(low, SM_MIN(high, low + limit));
}

void rig_noise(void *to, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        const uint64_t bits = rig_random();
        memcpy((uint8_t *)to + at, &bits, SM_MIN(sizeof bits, size - at));
    }
}

sm_bytes rig_read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    uint8_t *data = size > 0 ? malloc(size) : NULL;
    if (!data || fseek(file, 0, SEEK_SET) != 0 || fread(data, size, 1, file) != 1)
        rig_die("cannot read %s", path);
    fclose(file);
    return (sm_bytes){data, size};
}

void rig_stretches(uint8_t *bytes, int size) {
    const int longest = 1 << rig_between(2, 17);
    for (int at = 0; at < size;) {
        const int length = rig_between(1, longest), end = SM_MIN(size, at + length);
        const int kind = rig_between(0, 3), value = rig_between(0, 255);
        const int distance = rig_between(1, 1 << rig_between(0, 14));
        for (; at < end; at++) {
            if (kind == 0)
                bytes[at] = (uint8_t)rig_random();
            else if (kind == 1)
                bytes[at] = (uint8_t)__builtin_ctzll(rig_random() | 1ULL << 40);
            else
                bytes[at] = kind == 2 || distance > at ? (uint8_t)value : bytes[at - distance];
        }
    }
}

/* A device context is an open device with its workers, each of which drives one lane. */
#pragma once

#include "kernels/runtime/lane.h"
#include "server/base/settings.h"
#include "server/base/thread_pool.h"

enum { SM_MAX_DEVICES = 64 };

typedef struct {
    sm_lane lane;
    void *job; /* the scheduler's note of what it last began, for the watchdog */
    _Atomic bool low_priority;
} sm_worker;

typedef struct {
    char id[24]; /* cpu, cuda:0, and for a device listed again cuda:0#2 */
    sm_device device;
    bool optional;     /* `auto` chose it, and can do without it */
    size_t max_memory; /* on the device, for jobs: what the arenas and the cache leave */
    size_t arena;
    int lane_count;
    sm_worker *workers;
    sm_thread_pool *threads; /* one for each worker */
} sm_device_context;

/* GPUs that could not be used, or that were there before a fresh start and are gone. */
typedef struct {
    int count;
    sm_error cause; /* of the last */
} sm_missing_gpus;

typedef struct {
    sm_device_context *contexts[SM_MAX_DEVICES];
    int count;
    size_t host_memory; /* that GPUs which share it have set aside */
    sm_missing_gpus missing;
} sm_device_contexts;

/* Checks the spelling of the `devices` setting, without touching any. */
bool sm_device_contexts_check(const sm_settings *settings, sm_error *error);

/* Opens and warms the devices that the settings name. Close them even after a failure. */
bool sm_device_contexts_open(sm_device_contexts *all, const sm_settings *settings, sm_error *error);
void sm_device_contexts_close(sm_device_contexts *all);

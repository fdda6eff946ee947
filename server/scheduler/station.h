/* A station is an open device with its workers, each of which drives one lane. */
#pragma once

#include "kernels/runtime/lane.h"
#include "server/base/pool.h"
#include "server/base/settings.h"

enum { SM_MAX_STATIONS = 64 };

typedef struct {
    sm_lane lane;
    void *job; /* the scheduler's note of what it last began, for the watchdog */
    _Atomic bool lengthy;
} sm_worker;

typedef struct {
    char id[24]; /* cpu, cuda:0, and for a device listed again cuda:0#2 */
    sm_device device;
    bool optional;     /* `auto` chose it, and can do without it */
    size_t max_memory; /* on the device, for jobs: what the arenas and the cache leave */
    size_t arena;
    int lane_count;
    sm_worker *workers;
    sm_pool *threads; /* one for each worker */
} sm_station;

/* GPUs that could not be used, or that were there before a fresh start and are gone. */
typedef struct {
    int count;
    sm_error cause; /* of the last */
} sm_missing_gpus;

typedef struct {
    sm_station *stations[SM_MAX_STATIONS];
    int count;
    size_t host_memory; /* that GPUs which share it have set aside */
    sm_missing_gpus missing;
} sm_stations;

/* Checks the spelling of the `devices` setting, without touching any. */
bool sm_stations_check(const sm_settings *settings, sm_error *error);

/* Opens and warms the devices that the settings name. Close them even after a failure. */
bool sm_stations_open(sm_stations *all, const sm_settings *settings, sm_error *error);
void sm_stations_close(sm_stations *all);

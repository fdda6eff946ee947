#include "server/jobs/station.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/cache.h"
#include "server/jobs/warm.h"
#include "server/log.h"

enum { GPU_LANES = 16, ARENA_MIB = 192, CACHE_MIB = 1024, EVERY = -1 };

/* One entry of the `devices` setting. */
typedef struct {
    bool cuda, or_cpu;
    int ordinal;
} wish;

static bool parse_wish(const char *word, wish *w) {
    *w = (wish){.cuda = strcasecmp(word, "cpu") != 0, .or_cpu = strcasecmp(word, "auto") == 0};
    if (!w->cuda || w->or_cpu || strcasecmp(word, "cuda") == 0) {
        w->ordinal = w->cuda ? EVERY : 0;
        return true;
    }
    if (strncasecmp(word, "cuda:", 5) != 0)
        return false;
    const size_t digits = strspn(word + 5, "0123456789");
    w->ordinal = (int)strtol(word + 5, NULL, 10);
    return digits >= 1 && digits <= 4 && !word[5 + digits];
}

static int parse_wishes(const sm_settings *settings, wish *wishes, sm_error *error) {
    char list[SM_SETTING_TEXT], *rest;
    int count = 0;
    memcpy(list, settings->devices, sizeof list);
    for (char *word = strtok_r(list, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        if (count == SM_MAX_STATIONS || !parse_wish(word, &wishes[count++])) {
            count = 0;
            break;
        }
    }
    if (count == 0)
        sm_error_set(error, SM_BAD_PARAMETER,
                     "devices cannot be \"%.80s\"; it takes auto, cpu, cuda, or a list of up to %d "
                     "such as cuda:0,cuda:1",
                     settings->devices, SM_MAX_STATIONS);
    return count;
}

bool sm_stations_check(const sm_settings *settings, sm_error *error) {
    wish wishes[SM_MAX_STATIONS];
    return parse_wishes(settings, wishes, error) > 0;
}

static bool same_device(const sm_station *a, const sm_station *b) {
    return a->device.backend == b->device.backend && a->device.ordinal == b->device.ordinal;
}

static bool add(sm_stations *all, const sm_backend *backend, int ordinal, sm_error *error) {
    if (all->count == SM_MAX_STATIONS)
        return sm_fail(error, SM_BAD_PARAMETER, "there are over %d devices", SM_MAX_STATIONS);
    sm_station *s = &all->stations[all->count];
    if (!sm_device_open(&s->device, backend, ordinal, error))
        return false;
    int listed = 0;
    for (int i = 0; i <= all->count; i++)
        listed += same_device(s, &all->stations[i]);
    const int length = backend->id == SM_CPU
                           ? snprintf(s->id, sizeof s->id, "%s", backend->name)
                           : snprintf(s->id, sizeof s->id, "%s:%d", backend->name, ordinal);
    if (listed > 1)
        snprintf(s->id + length, sizeof s->id - length, "#%d", listed);
    all->count++;
    return true;
}

static bool grant(sm_stations *all, wish w, sm_error *error) {
    if (!w.cuda)
        return add(all, &sm_cpu_backend, 0, error);
    const sm_backend *cuda = sm_cuda_backend();
    sm_error why = {SM_DEVICE_FAULT, "this build has no CUDA"};
    const int present = cuda ? cuda->count(&why) : 0, before = all->count;
    if (w.ordinal != EVERY && present > 0)
        return w.ordinal < present
                   ? add(all, cuda, w.ordinal, error)
                   : sm_fail(error, SM_DEVICE_FAULT, "there is no cuda:%d; the last GPU is cuda:%d",
                             w.ordinal, present - 1);
    for (int i = 0; i < present; i++) {
        if (add(all, cuda, i, &why))
            continue;
        if (!w.or_cpu)
            return sm_fail(error, why.code, "cannot use cuda:%d: %.400s", i, why.detail);
        sm_log("leaving out cuda:%d: %s", i, why.detail);
    }
    if (all->count > before)
        return true;
    if (!w.or_cpu)
        return sm_fail(error, SM_DEVICE_FAULT,
                       "no GPU can be used: %.400s; --devices cpu runs without one", why.detail);
    sm_log("using the CPU: %s", why.detail);
    return add(all, &sm_cpu_backend, 0, error);
}

static bool begin_worker(void *context, int worker, sm_error *error) {
    const sm_station *s = context;
    sm_lane *lane = &s->lanes[worker];
    if (sm_lane_open(lane, &s->device, s->arena) &&
        (s->device.backend->uses_host_memory || sm_warm(lane, worker == 0)))
        return true;
    return sm_fail(error, lane->error.code, "cannot start %s: %.400s", s->id, lane->error.detail);
}

static void end_worker(void *context, int worker) {
    sm_lane_close(&((sm_station *)context)->lanes[worker]);
}

static bool staff(sm_station *s, const sm_stations *all, const sm_settings *settings,
                  sm_error *error) {
    const bool host = s->device.backend->uses_host_memory;
    int sharers = 0;
    for (int i = 0; i < all->count; i++)
        sharers += same_device(s, &all->stations[i]);
    s->max_memory = host ? settings->max_memory
                    : settings->max_device_memory
                        ? settings->max_device_memory / SM_MAX(sharers, 1)
                        : s->device.memory_free / 5 * 4 / SM_MAX(sharers, 1);
    s->lane_count = (int)(settings->streams ? settings->streams
                          : host            ? SM_MAX(2, settings->threads)
                                            : SM_CLAMP(s->device.processors, 2, GPU_LANES));
    const size_t cache = SM_MIN(
        settings->library_cache ? settings->library_cache : CACHE_MIB * SM_MIB, s->max_memory / 8);
    sm_cache_set_limit(s->device.cache, cache);
    s->arena = host ? 0 : SM_MIN(ARENA_MIB * SM_MIB, s->max_memory / 8 / s->lane_count);
    s->max_memory -= host ? 0 : cache + s->arena * s->lane_count;
    s->lanes = calloc(s->lane_count, sizeof *s->lanes);
    if (!s->lanes)
        return sm_fail_memory(error);
    s->workers =
        sm_pool_open(s->id, s->lane_count, (sm_pool_hooks){begin_worker, end_worker, s}, error);
    if (s->workers)
        sm_log("%s: %s, %d streams", s->id, s->device.name, s->lane_count);
    return s->workers != NULL;
}

bool sm_stations_open(sm_stations *all, const sm_settings *settings, sm_error *error) {
    wish wishes[SM_MAX_STATIONS];
    const int count = parse_wishes(settings, wishes, error);
    bool ok = count > 0;
    for (int i = 0; ok && i < count; i++)
        ok = grant(all, wishes[i], error);
    for (int i = 0; ok && i < all->count; i++)
        ok = staff(&all->stations[i], all, settings, error);
    return ok;
}

void sm_stations_close(sm_stations *all) {
    for (int i = 0; i < all->count; i++)
        sm_pool_close(all->stations[i].workers);
    for (int i = 0; i < all->count; i++) {
        free(all->stations[i].lanes);
        sm_device_close(&all->stations[i].device);
    }
    all->count = 0;
}

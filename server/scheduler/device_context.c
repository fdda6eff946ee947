#include "server/scheduler/device_context.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/base/text.h"
#include "kernels/runtime/cache.h"
#include "server/base/log.h"
#include "server/scheduler/warm.h"

enum { ARENA_MIB = 192, ALL_ARENAS_MIB = 3072, CACHE_MIB = 1024, EVERY = -1 };

/* Carries the number of GPUs across a fresh start. */
#define GPUS_BEFORE "SMALTID_GPUS_BEFORE"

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
        if (count == SM_MAX_DEVICES || !parse_wish(word, &wishes[count++])) {
            count = 0;
            break;
        }
    }
    if (count == 0)
        sm_error_set(error, SM_BAD_PARAMETER,
                     "devices cannot be \"%.80s\"; it takes auto, cpu, cuda, or a list of up to %d "
                     "such as cuda:0,cuda:1",
                     settings->devices, SM_MAX_DEVICES);
    return count;
}

bool sm_device_contexts_check(const sm_settings *settings, sm_error *error) {
    wish wishes[SM_MAX_DEVICES];
    return parse_wishes(settings, wishes, error) > 0;
}

static bool same_device(const sm_device_context *a, const sm_device_context *b) {
    return a->device.backend == b->device.backend && a->device.ordinal == b->device.ordinal;
}

static bool add(sm_device_contexts *all, const sm_backend *backend, int ordinal, bool optional,
                sm_error *error) {
    if (all->count == SM_MAX_DEVICES)
        return sm_fail(error, SM_BAD_PARAMETER, "there are over %d devices", SM_MAX_DEVICES);
    sm_device_context *s = calloc(1, sizeof *s);
    if (!(s ? sm_device_open(&s->device, backend, ordinal, error) : sm_fail_memory(error))) {
        free(s);
        return false;
    }
    all->contexts[all->count++] = s;
    s->optional = optional;
    int listed = 0;
    for (int i = 0; i < all->count; i++)
        listed += same_device(s, all->contexts[i]);
    const int length = backend->id == SM_CPU
                           ? snprintf(s->id, sizeof s->id, "%s", backend->name)
                           : snprintf(s->id, sizeof s->id, "%s:%d", backend->name, ordinal);
    if (listed > 1)
        snprintf(s->id + length, sizeof s->id - length, "#%d", listed);
    if (*s->device.remark)
        sm_log("%s: %s", s->id, s->device.remark);
    return true;
}

static void leave_out(sm_device_contexts *all, int ordinal, const sm_error *why) {
    all->missing.count++;
    sm_error_set(&all->missing.cause, why->code, "leaving out cuda:%d: %.480s", ordinal,
                 why->detail);
    sm_log("%s", all->missing.cause.detail);
}

/* A GPU may drop off the bus when it fails, and then looks as if it had never been there. */
static void miss_lost_gpus(sm_device_contexts *all, int present, const sm_error *why) {
    const char *text = getenv(GPUS_BEFORE);
    const int before = text ? (int)strtol(text, NULL, 10) : 0;
    char number[16];
    snprintf(number, sizeof number, "%d", SM_MAX(before, present));
    setenv(GPUS_BEFORE, number, true);
    if (before <= present)
        return;
    all->missing.count += before - present;
    sm_error_set(&all->missing.cause, SM_DEVICE_FAULT,
                 "%d of %d GPUs did not come back after a fault%s%.400s", before - present, before,
                 present ? "" : ": ", present ? "" : why->detail);
    sm_log("%s", all->missing.cause.detail);
}

/* Leaves in `why` the reason for finding no GPU. */
static bool grant(sm_device_contexts *all, wish w, sm_error *why, sm_error *error) {
    if (!w.cuda)
        return add(all, &sm_cpu_backend, 0, false, error);
    const sm_backend *cuda = sm_cuda_backend();
    const int present = cuda ? cuda->count(why) : 0;
    if (w.ordinal != EVERY && present > 0)
        return w.ordinal < present
                   ? add(all, cuda, w.ordinal, false, error)
                   : sm_fail(error, SM_DEVICE_FAULT, "there is no cuda:%d; the last GPU is cuda:%d",
                             w.ordinal, present - 1);
    if (present > 0 || w.or_cpu)
        miss_lost_gpus(all, present, why);
    for (int i = 0; i < present; i++) {
        if (add(all, cuda, i, w.or_cpu, why))
            continue;
        if (!w.or_cpu)
            return sm_fail(error, why->code, "cannot use cuda:%d: %.400s", i, why->detail);
        leave_out(all, i, why);
    }
    return present > 0 || w.or_cpu ||
           sm_fail(error, SM_DEVICE_FAULT,
                   "no GPU can be used: %.400s; --devices cpu runs without one", why->detail);
}

static bool begin_worker(void *context, int worker, sm_error *error) {
    const sm_device_context *s = context;
    sm_lane *lane = &s->workers[worker].lane;
    if (sm_lane_open(lane, &s->device, s->arena) &&
        (s->device.backend->uses_host_memory || sm_warm(lane, worker == 0)))
        return true;
    return sm_fail(error, lane->error.code, "cannot start %s: %.400s", s->id, lane->error.detail);
}

static void end_worker(void *context, int worker) {
    sm_lane_close(&((sm_device_context *)context)->workers[worker].lane);
}

static size_t memory_of(const sm_device_context *s, const sm_device_contexts *all,
                        const sm_settings *settings) {
    if (s->device.backend->uses_host_memory)
        return settings->max_memory;
    size_t sharers = 0, size = settings->max_device_memory;
    for (int i = 0; i < all->count; i++)
        sharers += same_device(s, all->contexts[i]);
    size = size ? size : s->device.memory_free / 5 * 4;
    return (s->device.integrated ? SM_MIN(size, settings->max_memory) : size) / SM_MAX(sharers, 1);
}

/* Many kernels are a few blocks that wait on their own results, so a large GPU needs more lanes. */
static size_t lanes_for(const sm_device *gpu) {
    return gpu->processors >= 100 ? 32 : SM_CLAMP(gpu->processors, 2, 16);
}

static bool staff(sm_device_context *s, sm_device_contexts *all, const sm_settings *settings,
                  sm_error *error) {
    const bool host = s->device.backend->uses_host_memory;
    const size_t memory = memory_of(s, all, settings);
    s->lane_count = (int)(settings->streams ? settings->streams
                          : host            ? SM_MAX(2, settings->threads)
                                            : lanes_for(&s->device));
    const size_t cache =
        SM_MIN(settings->library_cache ? settings->library_cache : CACHE_MIB * SM_MIB, memory / 8);
    sm_cache_set_limit(s->device.cache, cache);
    const size_t arenas = SM_MIN(ALL_ARENAS_MIB * SM_MIB, memory / 8);
    s->arena = host ? 0 : SM_MIN(ARENA_MIB * SM_MIB, arenas / s->lane_count);
    const size_t set_aside = host ? 0 : cache + s->arena * s->lane_count;
    s->max_memory = memory - set_aside;
    if (!(s->workers = calloc(s->lane_count, sizeof *s->workers)))
        return sm_fail_memory(error);
    s->threads = sm_thread_pool_open(s->id, s->lane_count,
                                     (sm_thread_pool_hooks){begin_worker, end_worker, s}, error);
    if (!s->threads)
        return false;
    all->host_memory += s->device.integrated ? set_aside : 0;
    sm_log("%s: %s, %d stream%s", s->id, s->device.name, s->lane_count, sm_plural(s->lane_count));
    return true;
}

/* Its threads must have ended. */
static void remove_context(sm_device_contexts *all, int index) {
    sm_device_context *s = all->contexts[index];
    for (all->count--; index < all->count; index++)
        all->contexts[index] = all->contexts[index + 1];
    free(s->workers);
    sm_device_close(&s->device);
    free(s);
}

static bool staff_all(sm_device_contexts *all, const sm_settings *settings, sm_error *why) {
    for (int i = 0; i < all->count;) {
        sm_device_context *s = all->contexts[i];
        if (s->threads || staff(s, all, settings, why)) {
            i++;
        } else if (s->optional) {
            leave_out(all, s->device.ordinal, why);
            remove_context(all, i);
        } else {
            return false;
        }
    }
    return true;
}

static bool has_optional(const sm_device_contexts *all) {
    for (int i = 0; i < all->count; i++)
        if (all->contexts[i]->optional)
            return true;
    return false;
}

bool sm_device_contexts_open(sm_device_contexts *all, const sm_settings *settings,
                             sm_error *error) {
    wish wishes[SM_MAX_DEVICES];
    sm_error why = {SM_DEVICE_FAULT, "this build has no CUDA"};
    const int count = parse_wishes(settings, wishes, error);
    bool ok = count > 0;
    for (int i = 0; ok && i < count; i++)
        ok = grant(all, wishes[i], &why, error);
    ok = ok && staff_all(all, settings, error);
    for (int i = 0; ok && i < count; i++) {
        if (!wishes[i].or_cpu || has_optional(all))
            continue;
        sm_log("using the CPU: %s", all->missing.count ? "no GPU is left" : why.detail);
        ok = add(all, &sm_cpu_backend, 0, false, error) && staff_all(all, settings, error);
    }
    return ok;
}

void sm_device_contexts_close(sm_device_contexts *all) {
    for (int i = 0; i < all->count; i++)
        sm_thread_pool_close(all->contexts[i]->threads);
    while (all->count > 0)
        remove_context(all, all->count - 1);
}

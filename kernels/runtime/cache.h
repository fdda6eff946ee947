/* Memory on a device that outlasts a job. The least recently used goes first once there is more
 * than its limit; what is in use stays until it is given back. Thread-safe. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* An owner of 0 marks what is not worth keeping. A new version replaces an owner's older ones. */
typedef struct {
    uint64_t owner, version, variant;
} sm_cache_key;

/* The key for what is made of another key's entry, with one more setting. */
sm_cache_key sm_derive_key(sm_cache_key key, double setting);

typedef struct sm_cached {
    void *data; /* on the device */
    void *host; /* whatever goes with it, from malloc */

    /* The rest is the cache's. */
    sm_cache_key key;
    size_t size;
    int users;
    bool filled;
    struct sm_cached *next;
} sm_cached;

sm_cache *sm_cache_open(const sm_device *device);
void sm_cache_close(sm_cache *cache);
void sm_cache_set_limit(sm_cache *cache, size_t limit); /* before it is used */
size_t sm_cache_limit(const sm_cache *cache);
size_t sm_cache_size(sm_cache *cache);

/* Finds an entry in the lane's device's cache, or has `fill` queue the work that makes it, while
 * others who want it wait. NULL if the lane has failed. */
sm_cached *sm_cache_take(sm_lane *lane, sm_cache_key key, size_t size,
                         void (*fill)(sm_cached *entry, void *context), void *context);

/* The same for an entry that is there; NULL if there is none. */
sm_cached *sm_cache_find(sm_lane *lane, sm_cache_key key);

/* Waits for the lane first. Takes NULL. */
void sm_cache_give(sm_lane *lane, sm_cached *entry);

SM_END_C

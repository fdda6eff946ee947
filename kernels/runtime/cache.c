#include "kernels/runtime/cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/wait.h"

struct sm_cache {
    const sm_device *device;
    pthread_mutex_t lock;
    pthread_cond_t filled;
    sm_cached *first; /* the most recently used */
    size_t size, limit;
};

/* Mixes as SplitMix64 does. */
sm_cache_key sm_derive_key(sm_cache_key key, double setting) {
    uint64_t bits;
    memcpy(&bits, &setting, sizeof bits);
    bits ^= key.variant + 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    key.variant = bits ^ bits >> 31;
    return key;
}

sm_cache *sm_cache_open(const sm_device *device) {
    sm_cache *cache = calloc(1, sizeof *cache);
    if (cache) {
        cache->device = device;
        pthread_mutex_init(&cache->lock, NULL);
        pthread_cond_init(&cache->filled, NULL);
    }
    return cache;
}

static uint64_t newest_version(const sm_cache *cache, uint64_t owner) {
    uint64_t newest = 0;
    for (const sm_cached *e = cache->first; e; e = e->next)
        if (e->key.owner == owner)
            newest = SM_MAX(newest, e->key.version);
    return newest;
}

/* Takes the entries that are to go off the list, and returns them. Only those of the `owner` that
 * was last used can have become outdated. Called with the lock held. */
static sm_cached *evict(sm_cache *cache, uint64_t owner) {
    sm_cached *evicted = NULL;
    size_t kept = 0;
    const uint64_t newest = newest_version(cache, owner);
    for (sm_cached **link = &cache->first, *e; (e = *link);) {
        const bool outdated = e->key.owner == owner && (owner == 0 || e->key.version < newest);
        if (e->users > 0 || (kept + e->size <= cache->limit && !outdated)) {
            kept += e->size;
            link = &e->next;
            continue;
        }
        *link = e->next;
        e->next = evicted;
        evicted = e;
    }
    cache->size = kept;
    return evicted;
}

/* Called without the lock, since a hung device would keep it. */
static void discard(const sm_cache *cache, sm_lane *lane, sm_cached *list) {
    for (sm_cached *e; (e = list); free(e)) {
        list = e->next;
        if (e->data)
            cache->device->backend->discard(lane, cache->device, e->data);
        free(e->host);
    }
}

void sm_cache_close(sm_cache *cache) {
    if (!cache)
        return;
    cache->limit = 0;
    discard(cache, NULL, evict(cache, 0));
    pthread_cond_destroy(&cache->filled);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

void sm_cache_set_limit(sm_cache *cache, size_t limit) {
    cache->limit = limit;
}

size_t sm_cache_limit(const sm_cache *cache) {
    return cache->limit;
}

size_t sm_cache_size(sm_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    const size_t size = cache->size;
    pthread_mutex_unlock(&cache->lock);
    return size;
}

/* Takes the entry for a key off the list, once nobody is filling it; or fails the lane, if its
 * cancel token has fired before that. Called with the lock held. */
static sm_cached *unlink_entry(sm_cache *cache, sm_cache_key key, sm_lane *lane) {
    for (sm_cached **link = &cache->first, *e; key.owner && (e = *link);) {
        if (e->key.owner != key.owner || e->key.version != key.version ||
            e->key.variant != key.variant) {
            link = &e->next;
        } else if (e->filled) {
            *link = e->next;
            return e;
        } else if (sm_cancel_check(lane->cancel, &lane->error)) {
            sm_wait_briefly(&cache->filled, &cache->lock);
            link = &cache->first;
        } else {
            break;
        }
    }
    return NULL;
}

sm_cached *sm_cache_take(sm_lane *lane, sm_cache_key key, size_t size,
                         void (*fill)(sm_cached *entry, void *context), void *context) {
    sm_cache *cache = lane->device->cache;
    pthread_mutex_lock(&cache->lock);
    sm_cached *found = unlink_entry(cache, key, lane);
    sm_cached *e = found || !fill || !sm_lane_ok(lane) ? found : calloc(1, sizeof *e);
    if (e) {
        if (!found)
            *e = (sm_cached){.key = key, .size = size};
        e->users++;
        e->next = cache->first;
        cache->first = e;
        cache->size += found ? 0 : size;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!e && fill && sm_lane_ok(lane))
        (void)sm_fail_memory(&lane->error);
    if (found || !e)
        return e;

    e->data = lane->backend->keep(lane, size);
    if (e->data)
        fill(e, context);
    const bool ok = sm_lane_wait(lane);
    pthread_mutex_lock(&cache->lock);
    e->filled = true;
    e->key.owner = ok ? key.owner : 0;
    pthread_cond_broadcast(&cache->filled);
    pthread_mutex_unlock(&cache->lock);
    if (ok)
        return e;
    sm_cache_give(lane, e);
    return NULL;
}

sm_cached *sm_cache_find(sm_lane *lane, sm_cache_key key) {
    return sm_cache_take(lane, key, 0, NULL, NULL);
}

void sm_cache_give(sm_lane *lane, sm_cached *entry) {
    sm_cache *cache = lane->device->cache;
    if (!entry)
        return;
    sm_lane_wait(lane);
    pthread_mutex_lock(&cache->lock);
    entry->users--;
    sm_cached *evicted = evict(cache, entry->key.owner);
    pthread_mutex_unlock(&cache->lock);
    discard(cache, lane, evicted);
}

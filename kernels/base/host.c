#include "kernels/base/host.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "kernels/base/heap.h"

static sm_heap pool;
static _Atomic bool reuse_stopped;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool sm_host_open(size_t size, sm_error *error) {
#ifdef __SANITIZE_ADDRESS__
    size = 0; /* the sanitizer can only watch the edges of blocks that it made */
#endif
    size = SM_ROUND_UP(size, 2 * SM_MIB);
    if (size == 0)
        return true;
    void *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return sm_fail(error, SM_OUT_OF_MEMORY, "cannot map %zu MiB for the host pool",
                       size / SM_MIB);
    madvise(base, size, MADV_HUGEPAGE);
    pool = (sm_heap){.base = base, .size = size};
    return true;
}

void sm_host_close(void) {
    if (pool.base)
        munmap(pool.base, pool.size);
    sm_heap_clear(&pool);
}

sm_bytes sm_host_range(void) {
    return (sm_bytes){pool.base, pool.size};
}

static bool is_pooled(const void *block) {
    return sm_heap_owns(&pool, block);
}

void sm_host_shrink(size_t size) {
    munmap(pool.base + size, pool.size - size);
    pool.size = size;
}

void sm_host_stop_reuse(void) {
    reuse_stopped = true;
}

/* Gigabytes of small pages take the kernel tenths of a second to free, which would keep a cancelled
 * job's worker that long. */
static void *from_system(size_t size) {
    enum { HUGE_PAGE = 2 << 20, WORTH_HUGE_PAGES = 64 << 20 };
    uint8_t *block = malloc(SM_MAX(size, 16));
    if (block && size >= WORTH_HUGE_PAGES) {
        const size_t lead = -(uintptr_t)block % HUGE_PAGE;
        madvise(block + lead, (size - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
    return block;
}

void *sm_host_alloc(size_t size) {
    pthread_mutex_lock(&lock);
    void *block = sm_heap_take(&pool, size);
    pthread_mutex_unlock(&lock);
    return block ? block : from_system(size);
}

void sm_host_free(void *block) {
    if (reuse_stopped)
        return;
    if (!is_pooled(block)) {
        free(block);
        return;
    }
    pthread_mutex_lock(&lock);
    sm_heap_give(&pool, block);
    pthread_mutex_unlock(&lock);
}

bool sm_buffer_reserve(sm_buffer *buffer, size_t capacity) {
    if (buffer->data && capacity <= buffer->capacity)
        return true;
    uint8_t *data = sm_host_alloc(capacity);
    if (!data)
        return false;
    if (buffer->data) {
        memcpy(data, buffer->data, buffer->size);
        sm_host_free(buffer->data);
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

static void *copy_uncached(void *target, const void *source, size_t size) {
    uint8_t *to = target;
    const uint8_t *from = source;
    size_t at = 0;
#ifdef __SSE2__
    enum { LINE = 64, SHORTEST = 4096 };
    if (size >= SHORTEST) {
        memcpy(to, from, at = -(uintptr_t)to % LINE);
        for (const size_t end = size - (size - at) % LINE; at < end; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
        _mm_sfence();
    }
#endif
    memcpy(to + at, from + at, size - at);
    return to;
}

static bool append(sm_buffer *buffer, const void *data, size_t size, __typeof__(memcpy) *copy) {
    if (size == 0)
        return true;
    const size_t needed = buffer->size + size;
    if (needed > buffer->capacity &&
        !sm_buffer_reserve(buffer, SM_MAX(needed, 2 * buffer->capacity)))
        return false;
    copy(buffer->data + buffer->size, data, size);
    buffer->size = needed;
    return true;
}

bool sm_buffer_append(sm_buffer *buffer, const void *data, size_t size) {
    return append(buffer, data, size, memcpy);
}

bool sm_buffer_append_uncached(sm_buffer *buffer, const void *data, size_t size) {
    return append(buffer, data, size, copy_uncached);
}

void sm_buffer_trim(sm_buffer *buffer) {
    if (!is_pooled(buffer->data))
        return;
    pthread_mutex_lock(&lock);
    sm_heap_shrink(&pool, buffer->data, buffer->size);
    pthread_mutex_unlock(&lock);
    buffer->capacity = buffer->size;
}

void sm_buffer_free(sm_buffer *buffer) {
    sm_host_free(buffer->data);
    *buffer = (sm_buffer){0};
}

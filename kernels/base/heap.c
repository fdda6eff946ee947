#include "kernels/base/heap.h"

#include <stdlib.h>
#include <string.h>

struct sm_span {
    size_t begin, end;
};

static size_t padded(size_t size) {
    return SM_ROUND_UP(SM_MAX(size, 1), SM_HEAP_ALIGN);
}

static bool make_room(sm_heap *heap) {
    if (heap->count < heap->capacity)
        return true;
    const int capacity = SM_MAX(64, 2 * heap->capacity);
    struct sm_span *spans = realloc(heap->spans, capacity * sizeof *spans);
    if (!spans)
        return false;
    heap->spans = spans;
    heap->capacity = capacity;
    return true;
}

void *sm_heap_take(sm_heap *heap, size_t size) {
    if (!heap->base || size > heap->size || !make_room(heap))
        return NULL;
    size = padded(size);
    size_t begin = 0;
    int at = 0;
    while (at < heap->count && heap->spans[at].begin - begin < size)
        begin = heap->spans[at++].end;
    if (heap->size - begin < size)
        return NULL;
    memmove(heap->spans + at + 1, heap->spans + at, (heap->count++ - at) * sizeof *heap->spans);
    heap->spans[at] = (struct sm_span){begin, begin + size};
    return heap->base + begin;
}

static struct sm_span *span_of(const sm_heap *heap, const void *block) {
    const size_t begin = (const uint8_t *)block - heap->base;
    int low = 0, high = heap->count - 1;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (heap->spans[middle].begin < begin)
            low = middle + 1;
        else
            high = middle;
    }
    return heap->spans + low;
}

void sm_heap_shrink(sm_heap *heap, void *block, size_t size) {
    struct sm_span *span = span_of(heap, block);
    span->end = SM_MIN(span->end, span->begin + padded(size));
}

void sm_heap_give(sm_heap *heap, void *block) {
    struct sm_span *span = span_of(heap, block);
    memmove(span, span + 1, (heap->spans + --heap->count - span) * sizeof *span);
}

void sm_heap_clear(sm_heap *heap) {
    free(heap->spans);
    *heap = (sm_heap){0};
}

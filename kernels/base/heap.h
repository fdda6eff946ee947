/* A first-fit allocator over one fixed range. Its books are kept apart from the range, so the
 * range may be device memory. Not thread-safe. */
#pragma once

#include "kernels/base/common.h"

SM_BEGIN_C

enum { SM_HEAP_ALIGN = 256 };

typedef struct {
    uint8_t *base;
    size_t size;
    struct sm_span *spans; /* what is taken, in address order */
    int count, capacity;
} sm_heap;

/* NULL when no gap is large enough. */
void *sm_heap_take(sm_heap *heap, size_t size);

/* Keeps only the first `size` bytes of a block. */
void sm_heap_shrink(sm_heap *heap, void *block, size_t size);

void sm_heap_give(sm_heap *heap, void *block);

/* Frees the books; the range is the caller's. */
void sm_heap_clear(sm_heap *heap);

static inline bool sm_heap_owns(const sm_heap *heap, const void *block) {
    return (uintptr_t)block - (uintptr_t)heap->base < heap->size;
}

SM_END_C

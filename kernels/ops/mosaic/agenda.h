/* A priority queue of items by cost, for costs that never fall below the one that was last taken.
 *
 * Items wait in buckets, whose widths grow with their costs, and only the current bucket is kept in
 * a heap. So an item that is put off to a later one takes a step, where one heap would take a
 * dozen. */
#pragma once

#include "kernels/ops/mosaic/parts.h"

typedef struct {
    uint64_t *heap; /* cost << 32 | item */
    int heap_size;
    int *due;
    int bucket;  /* the current one */
    int *firsts; /* by bucket: an item plus 1, or 0 */
    int *nexts;  /* by item: likewise */
} sm_agenda;

size_t sm_agenda_memory(size_t items);

/* Close it even if that fails. */
bool sm_agenda_open(sm_agenda *a, const sm_mosaic *m, int items);
void sm_agenda_close(sm_agenda *a);

/* The item must not be on it. */
void sm_agenda_add(sm_agenda *a, int item, uint32_t cost);

/* Once the heap is empty: moves on to the next bucket that has items, takes them off into `due`,
 * and returns how many there are. Those that are added again at their cost go into the heap. After
 * 0, any cost may be added. */
int sm_agenda_advance(sm_agenda *a);

/* Takes the heap's cheapest item, and of equal ones the lowest. False if it is empty. */
bool sm_agenda_take(sm_agenda *a, int *item, uint32_t *cost);

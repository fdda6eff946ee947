#include "kernels/ops/mosaic/agenda.h"

enum { FINE_BITS = 8, BUCKETS = (33 - FINE_BITS) << FINE_BITS }; /* 256 for each doubling */

static int bucket_of(uint32_t cost) {
    const int shift = 31 - __builtin_clz(cost | 1 << FINE_BITS) - FINE_BITS;
    return (shift << FINE_BITS) + (int)(cost >> shift);
}

size_t sm_agenda_memory(size_t items) {
    return items * (sizeof(uint64_t) + 2 * sizeof(int)) + BUCKETS * sizeof(int);
}

bool sm_agenda_open(sm_agenda *a, const sm_mosaic *m, int items) {
    *a = (sm_agenda){sm_mosaic_array(m, items, sizeof *a->heap), .bucket = -1};
    a->firsts = sm_mosaic_array(m, BUCKETS, sizeof *a->firsts);
    a->due = sm_mosaic_array(m, items, sizeof *a->due);
    a->nexts = sm_mosaic_array(m, items, sizeof *a->nexts);
    return a->nexts != NULL;
}

void sm_agenda_close(sm_agenda *a) {
    sm_host_free(a->heap);
    sm_host_free(a->firsts);
    sm_host_free(a->due);
    sm_host_free(a->nexts);
}

static void push(sm_agenda *a, int item, uint32_t cost) {
    const uint64_t key = (uint64_t)cost << 32 | (uint32_t)item;
    int at = a->heap_size++;
    for (; at > 0 && a->heap[(at - 1) / 2] > key; at = (at - 1) / 2)
        a->heap[at] = a->heap[(at - 1) / 2];
    a->heap[at] = key;
}

static uint64_t pop(sm_agenda *a) {
    uint64_t *heap = a->heap;
    const int count = --a->heap_size;
    const uint64_t top = heap[0], key = heap[count];
    int at = 0;
    for (int child = 1; child < count; at = child, child = 2 * at + 1) {
        child += heap[child + 1] < heap[child]; /* past the end lies `key` itself */
        if (heap[child] >= key)
            break;
        heap[at] = heap[child];
    }
    heap[at] = key;
    return top;
}

void sm_agenda_add(sm_agenda *a, int item, uint32_t cost) {
    const int bucket = bucket_of(cost);
    if (bucket <= a->bucket) {
        push(a, item, cost);
        return;
    }
    a->nexts[item] = a->firsts[bucket];
    a->firsts[bucket] = item + 1;
}

int sm_agenda_advance(sm_agenda *a) {
    int count = 0;
    while (count == 0 && ++a->bucket < BUCKETS) {
        for (int next = a->firsts[a->bucket]; next; next = a->nexts[next - 1])
            a->due[count++] = next - 1;
        a->firsts[a->bucket] = 0;
    }
    a->bucket = count ? a->bucket : -1;
    return count;
}

bool sm_agenda_take(sm_agenda *a, int *item, uint32_t *cost) {
    if (a->heap_size == 0)
        return false;
    const uint64_t key = pop(a);
    *item = (int)(uint32_t)key;
    *cost = (uint32_t)(key >> 32);
    return true;
}

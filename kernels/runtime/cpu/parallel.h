/* Spreads a loop over the cores.
 *
 * The caller works through its own loop and the idle threads of a pool join in, so many callers can
 * share the pool and none ever waits for one to become free. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* Lets loops use up to `threads` threads, their caller included. Before this they use one. */
void sm_parallel_open(int threads);
void sm_parallel_close(void);

/* How many threads can work on a loop of `count` items at once. */
int sm_parallel_slots(int count);

/* Calls body(context, item, slot) for each item below `count`, and returns when all have. No two
 * calls at the same time have the same slot, which is below sm_parallel_slots(count). */
void sm_parallel(int count, void (*body)(void *context, int item, int slot), void *context);

/* sm_parallel for rows: calls body(context, first, end) on bands that are worth a thread's while.
 */
void sm_parallel_rows(int rows, size_t row_size, void (*body)(void *context, int first, int end),
                      void *context);

/* sm_parallel and sm_parallel_rows as a lane's work, which is how operations use them. They do
 * nothing on a lane that has failed; and they begin no item once its cancel token has fired, but
 * fail it. An item should take a few milliseconds at most, or ask sm_lane_is_late itself. */
void sm_lane_parallel(sm_lane *lane, int count, void (*body)(void *context, int item, int slot),
                      void *context);
void sm_lane_rows(sm_lane *lane, int rows, size_t row_size,
                  void (*body)(void *context, int first, int end), void *context);

/* The rows in each such band; it doesn't depend on the number of threads. */
static inline int sm_band_rows(size_t row_size) {
    return (int)SM_MAX(1, 256 * SM_KIB / row_size);
}

SM_END_C

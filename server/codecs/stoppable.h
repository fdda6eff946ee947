/* The ways in which a codec's work stops when its watch is over. What it was making is then
 * unfinished, so whoever began the work looks at the watch afterwards. */
#pragma once

#include "kernels/base/watch.h"

/* As sm_parallel_rows. */
void sm_watched_rows(const sm_watch *watch, int rows, size_t row_size,
                     void (*body)(void *context, int first, int end), void *context);

/* For a library's call that has no way to be stopped: a timer's signal jumps out of `body`. So that
 * may only compute. It takes no lock and allocates nothing, except under the shield. */
void sm_run_stoppable(const sm_watch *watch, void (*body)(void *context), void *context);
void sm_shield(bool raised);

/* The ways in which a codec's work stops when its cancel token has fired. What it was making is
 * then unfinished, so whoever began the work checks the cancel token afterwards. */
#pragma once

#include "kernels/base/cancel.h"

/* As sm_parallel_rows. */
void sm_cancellable_rows(const sm_cancel_token *cancel, int rows, size_t row_size,
                         void (*body)(void *context, int first, int end), void *context);

/* For a library's call that has no way to be stopped: a timer's signal jumps out of `body`. So that
 * may only compute. It takes no lock and allocates nothing, except under the shield. */
void sm_run_stoppable(const sm_cancel_token *cancel, void (*body)(void *context), void *context);
void sm_shield(bool raised);

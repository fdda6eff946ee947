/* The log, on standard error. Once it is open a thread of its own does the writing, so a reader
 * that stalls holds up no request; past a few MiB, lines are dropped. Thread-safe. */
#pragma once

#include "kernels/base/common.h"

/* A line for people. Control characters in it become '?'. */
void sm_log(const char *format, ...) SM_PRINTF(1, 2);

/* A whole line as it is, written along with others a little later. */
void sm_log_record(sm_bytes line);

void sm_log_open(void);

/* Waits up to a second for what is still unwritten. */
void sm_log_flush(void);

uint64_t sm_log_dropped(void);

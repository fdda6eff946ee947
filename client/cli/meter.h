/* The progress bar. It follows one transfer or job, or counts files. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Shows it from now on, if stderr is a terminal that can erase a line. */
void meter_enable(void);

/* `sending` files are in the one request under way; 0 if there are several requests. */
void meter_count(size_t done, size_t total, size_t sending);

/* A smalti_progress callback, which also ends the call on Ctrl-C. */
int meter_report(void *context, int stage, double done, double total);

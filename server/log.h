#pragma once

#include "kernels/base/common.h"

/* Writes one line to standard error. Control characters in it become '?'. Thread-safe. */
void sm_log(const char *format, ...) SM_PRINTF(1, 2);

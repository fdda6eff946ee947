#pragma once

#include "kernels/base/common.h"

/* Says what a file is that no codec reads, such as "a PDF document". */
const char *sm_describe_foreign(sm_bytes file);

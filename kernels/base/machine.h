/* What this process may use of its machine. */
#pragma once

#include "kernels/base/common.h"

/* Cores, by its affinity and its cgroup's quota. */
int sm_machine_cores(void);

/* Bytes of memory, by the machine's size and its cgroup's limit. */
size_t sm_machine_memory(void);

void sm_machine_cpu_name(char *name, size_t size);

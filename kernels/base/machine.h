/* What this process may use of its machine. */
#pragma once

#include "kernels/base/common.h"

/* The tightest limits of its cgroups and their parents, in version 1 or 2. Infinity for none. */
typedef struct {
    double cores, memory;
} sm_cgroup_limits;

/* `root` is the folder that holds proc and sys: empty, but for tests. */
sm_cgroup_limits sm_read_cgroups(const char *root);

/* Cores, by its affinity and its cgroup's quota. */
int sm_machine_cores(void);

/* Bytes of memory, by the machine's size and its cgroup's limit. */
size_t sm_machine_memory(void);

void sm_machine_cpu_name(char *name, size_t size);

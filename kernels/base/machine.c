#include "kernels/base/machine.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Finds the first line of a file that starts with `prefix`. */
static bool read_line(const char *path, const char *prefix, char *line, int size) {
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, size, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    if (file)
        fclose(file);
    if (found)
        line[strcspn(line, "\n")] = '\0';
    return found;
}

/* The first line of one of this process's cgroup files. A container sees its own at the root. */
static bool read_cgroup(const char *name, char *line, int size) {
    char group[512], path[640];
    if (read_line("/proc/self/cgroup", "0::", group, sizeof group)) {
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group + 3, name);
        if (read_line(path, "", line, size))
            return true;
    }
    snprintf(path, sizeof path, "/sys/fs/cgroup/%s", name);
    return read_line(path, "", line, size);
}

int sm_machine_cores(void) {
    cpu_set_t set;
    long cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    char line[64], *rest;
    if (read_cgroup("cpu.max", line, sizeof line)) {
        const long quota = strtol(line, &rest, 10), period = strtol(rest, NULL, 10);
        if (quota > 0 && period > 0)
            cores = SM_MIN(cores, SM_CEIL_DIV(quota, period));
    }
    return (int)SM_MAX(cores, 1);
}

size_t sm_machine_memory(void) {
    const size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    char line[64];
    const size_t limit =
        read_cgroup("memory.max", line, sizeof line) ? strtoull(line, NULL, 10) : 0;
    return limit > 0 ? SM_MIN(memory, limit) : memory;
}

void sm_machine_cpu_name(char *name, size_t size) {
    char line[256];
    const char *colon =
        read_line("/proc/cpuinfo", "model name", line, sizeof line) ? strchr(line, ':') : NULL;
    snprintf(name, size, "%s", colon && colon[1] ? colon + 2 : "CPU");
}

#include "kernels/base/machine.h"

#include <limits.h>
#include <math.h>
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

/* The number after `prefix` in a group's file, and maybe a second. Infinity if it sets no limit. */
static double read_limit(const char *folder, const char *name, const char *prefix, double *second) {
    char path[2 * PATH_MAX], line[128], *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (!read_line(path, prefix, line, sizeof line))
        return INFINITY;
    const double limit = strtod(line + strlen(prefix), &rest);
    if (second)
        *second = strtod(rest, NULL);
    return limit > 0 ? limit : INFINITY;
}

/* A group has the files of one version. Version 1 also tells of parents that are out of sight. */
static void tighten(sm_cgroup_limits *limits, const char *folder) {
    static const char *const memory[][2] = {{"memory.max", ""},
                                            {"memory.high", ""},
                                            {"memory.limit_in_bytes", ""},
                                            {"memory.stat", "hierarchical_memory_limit "}};
    for (int i = 0; i < SM_COUNT(memory); i++)
        limits->memory = fmin(limits->memory, read_limit(folder, memory[i][0], memory[i][1], NULL));
    double period = read_limit(folder, "cpu.cfs_period_us", "", NULL);
    const double quota = fmin(read_limit(folder, "cpu.cfs_quota_us", "", NULL),
                              read_limit(folder, "cpu.max", "", &period));
    if (quota / period > 0)
        limits->cores = fmin(limits->cores, quota / period);
}

/* A container may see its own group at the top, and none of the path that names it. */
static void climb(sm_cgroup_limits *limits, const char *root, const char *controller,
                  const char *group) {
    char top[PATH_MAX / 2], folder[PATH_MAX];
    snprintf(top, sizeof top, "%s/sys/fs/cgroup/%s", root, controller);
    snprintf(folder, sizeof folder, "%s%.2000s/", top, group);
    for (char *slash; (slash = strrchr(folder + strlen(top), '/'));) {
        *slash = '\0';
        tighten(limits, folder);
    }
}

/* A line is ID:CONTROLLERS:GROUP, and version 2 has an empty list. */
static void follow(sm_cgroup_limits *limits, const char *root, char *line) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    const char *group = strsep(&line, "\n");
    for (const char *each; group && (each = strsep(&controllers, ","));)
        if (!*each || strcmp(each, "cpu") == 0 || strcmp(each, "memory") == 0)
            climb(limits, root, each, group);
}

sm_cgroup_limits sm_read_cgroups(const char *root) {
    sm_cgroup_limits limits = {INFINITY, INFINITY};
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file))
        follow(&limits, root, line);
    if (file)
        fclose(file);
    return limits;
}

int sm_machine_cores(void) {
    cpu_set_t set;
    const long cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                                   : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(fmin((double)cores, ceil(sm_read_cgroups("").cores)), 1);
}

size_t sm_machine_memory(void) {
    const double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(memory, sm_read_cgroups("").memory);
}

void sm_machine_cpu_name(char *name, size_t size) {
    char line[256];
    const char *colon =
        read_line("/proc/cpuinfo", "model name", line, sizeof line) ? strchr(line, ':') : NULL;
    snprintf(name, size, "%s", colon && colon[1] ? colon + 2 : "CPU");
}

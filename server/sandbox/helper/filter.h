/* The seccomp filter that shuts a helper in. It may compute, take memory, start threads and use the
 * descriptors that it has. Every other call fails. */
#pragma once

#include <linux/filter.h>

typedef struct {
    struct sock_filter code[512];
    int length; /* 0 if it could not be made */
} sm_call_filter;

void sm_compile_filter(sm_call_filter *filter);

/* Applies it to this process for good. Returns 0, or the errno of the kernel's refusal. */
int sm_confine(const sm_call_filter *filter);

#include "server/sandbox/helper/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "kernels/base/common.h"

/* clang-format off */
static const int harmless[] = {
    SCMP_SYS(recvfrom), SCMP_SYS(sendto), SCMP_SYS(write), SCMP_SYS(poll), SCMP_SYS(ppoll),
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap),
    SCMP_SYS(futex), SCMP_SYS(set_robust_list), SCMP_SYS(rseq), SCMP_SYS(sched_yield),
    SCMP_SYS(sched_getaffinity), SCMP_SYS(getpid), SCMP_SYS(gettid),
    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigreturn), SCMP_SYS(sigaltstack),
    SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(clock_nanosleep), SCMP_SYS(nanosleep),
    SCMP_SYS(getrandom), SCMP_SYS(restart_syscall), SCMP_SYS(exit), SCMP_SYS(exit_group),
};
/* clang-format on */

/* Allowed where an argument's bits under the mask have the value. */
static const struct {
    int call;
    unsigned argument;
    scmp_datum_t mask, value;
} conditional[] = {
    {SCMP_SYS(mmap), 2, PROT_EXEC, 0},
    {SCMP_SYS(mprotect), 2, PROT_EXEC, 0},
    {SCMP_SYS(madvise), 2, UINT32_MAX, MADV_DONTNEED},
    {SCMP_SYS(madvise), 2, UINT32_MAX, MADV_HUGEPAGE},
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
};

/* A call is refused and not punished, since libraries try harmless ones, such as to count the
 * cores, that differ from one version to the next. A filter cannot read clone3's flags, and ENOSYS
 * makes the C library use clone. */
static bool add_rules(scmp_filter_ctx rules) {
    int failure = seccomp_rule_add(rules, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    for (int i = 0; i < SM_COUNT(harmless); i++)
        failure |= seccomp_rule_add(rules, SCMP_ACT_ALLOW, harmless[i], 0);
    for (int i = 0; i < SM_COUNT(conditional); i++)
        failure |= seccomp_rule_add(rules, SCMP_ACT_ALLOW, conditional[i].call, 1,
                                    SCMP_CMP(conditional[i].argument, SCMP_CMP_MASKED_EQ,
                                             conditional[i].mask, conditional[i].value));
    return !failure;
}

void sm_compile_filter(sm_call_filter *filter) {
    scmp_filter_ctx rules = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int ends[2];
    ssize_t size = 0;
    if (rules && add_rules(rules) && pipe(ends) == 0) {
        if (seccomp_export_bpf(rules, ends[1]) == 0)
            size = read(ends[0], filter->code, sizeof filter->code);
        close(ends[0]);
        close(ends[1]);
    }
    seccomp_release(rules);
    filter->length = (size_t)size < sizeof filter->code ? (int)(size / sizeof *filter->code) : 0;
}

int sm_confine(const sm_call_filter *filter) {
    const struct sock_fprog program = {(unsigned short)filter->length,
                                       (struct sock_filter *)filter->code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                   prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0
               ? 0
               : errno;
}

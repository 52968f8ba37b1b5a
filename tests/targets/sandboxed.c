/* sandboxed HOW [PROGRAM]: trims, installs a seccomp filter, prints, trims and runs the program.
 * HOW is prctl, syscall or library for a filter that kills all but what a plain C program needs;
 * strict for that mode; refused for one that the kernel does not take; or lenient for one that
 * kills only mount, and refuses one ioctl. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int NEEDED[] = {SYS_read,       SYS_write,           SYS_brk,
                             SYS_mmap,       SYS_munmap,          SYS_mprotect,
                             SYS_madvise,    SYS_newfstatat,      SYS_getrandom,
                             SYS_exit_group, SYS_execve,          SYS_access,
                             SYS_openat,     SYS_close,           SYS_pread64,
                             SYS_arch_prctl, SYS_set_tid_address, SYS_set_robust_list,
                             SYS_rseq,       SYS_prlimit64};
#define COUNT (sizeof NEEDED / sizeof *NEEDED)

static int with_library(int lenient)
{
    scmp_filter_ctx filter = seccomp_init(lenient ? SCMP_ACT_ALLOW : SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; i < COUNT && !lenient; i++)
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, NEEDED[i], 0);
    if (lenient) {
        seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SYS_mount, 0);
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(1), SYS_ioctl, 1, SCMP_A1(SCMP_CMP_EQ, TIOCSTI));
    }
    return seccomp_load(filter);
}

static long confine(const char *how)
{
    struct sock_filter rules[COUNT + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    for (size_t i = 0; i < COUNT; i++)
        rules[1 + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NEEDED[i], COUNT - i, 0);
    rules[COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    rules[COUNT + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {COUNT + 3, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (!strcmp(how, "prctl"))
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    if (!strcmp(how, "syscall"))
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
    if (!strcmp(how, "refused")) /* for its flags */
        return !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1 << 30, &program);
    if (!strcmp(how, "strict"))
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    return with_library(!strcmp(how, "lenient"));
}

int main(int argc, char **argv)
{
    puts("before");
    malloc_trim(0);
    if (argc < 2 || confine(argv[1]))
        return 2;
    puts("confined");
    malloc_trim(0);
    fflush(stdout);
    if (argc > 2)
        execv(argv[2], argv + 2);
    if (!strcmp(argv[1], "strict"))
        syscall(SYS_exit, 0);
    return 0;
}

/* The one way out for the shim's system calls. */
#ifndef COMMON_SHIM_SYSCALL_H
#define COMMON_SHIM_SYSCALL_H

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define LAST_ERROR 4095 /* lower results are addresses */

/* How many seccomp filters that forbid them have been installed, or are about to be. */
extern atomic_int confined __attribute__((visibility("hidden")));

/* Like syscall, which the shim hooks and so cannot call, except that it fails with EPERM once the
 * program has confined itself. */
static inline long shim_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long result = -EPERM;
    if (!confined) {
#if defined(__clang_analyzer__) /* which does not see that the assembly fills buffers */
        result = syscall(number, a, b, c, d, e, f);
#elif defined(__x86_64__)
        register long r10 __asm__("r10") = d;
        register long r8 __asm__("r8") = e;
        register long r9 __asm__("r9") = f;
        __asm__ volatile("syscall"
                         : "=a"(result)
                         : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                         : "rcx", "r11", "memory");
#else
        register long x8 __asm__("x8") = number;
        register long x0 __asm__("x0") = a;
        register long x1 __asm__("x1") = b;
        register long x2 __asm__("x2") = c;
        register long x3 __asm__("x3") = d;
        register long x4 __asm__("x4") = e;
        register long x5 __asm__("x5") = f;
        __asm__ volatile("svc 0"
                         : "+r"(x0)
                         : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                         : "memory");
        result = x0;
#endif
    }
    if (result >= 0 || result < -LAST_ERROR)
        return result;
    errno = (int)-result;
    return -1;
}

#endif

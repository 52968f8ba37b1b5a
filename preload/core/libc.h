/* The functions of libc that the shim stands in front of, and those of libdl, which it does not
 * import: that would tie it to the glibc that it was built on. */
#ifndef PRELOAD_CORE_LIBC_H
#define PRELOAD_CORE_LIBC_H

#include <stdbool.h>

// clang-format off
#define LIBC_FUNCTIONS(X)                                                                 \
    X(malloc_trim) X(setvbuf) X(setbuf) X(setbuffer) X(isatty) X(dup2)                    \
    X(fopen) X(fopen64) X(fdopen) X(freopen) X(freopen64)                                 \
    X(fork) X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) X(execveat) X(system)      \
    X(popen) X(posix_spawn) X(posix_spawnp) X(pidfd_spawn) X(pidfd_spawnp) X(pidfd_getpid) \
    X(ioctl) X(tcgetattr) X(tcsetattr) X(tcgetpgrp) X(tcsetpgrp) X(tcgetsid) X(tcflush)   \
    X(ttyname) X(ttyname_r) X(syscall) X(prctl)                                           \
    X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)                                 \
    X(sigaction) X(signal) X(__sysv_signal) X(sysv_signal) X(sigaltstack) X(sigprocmask)  \
    X(pthread_sigmask) X(pthread_create) X(pthread_key_create) X(pthread_setspecific)     \
    X(dlsym) X(dladdr) X(dlopen) X(dlclose) X(dlerror)
// clang-format on

#define LIBC_ID(name) LIBC_##name,
enum libc_function { LIBC_FUNCTIONS(LIBC_ID) LIBC_FUNCTION_COUNT };

/* What the program would have reached without the shim: libc, or another preloaded library. It is
 * never NULL. In the place of a function that they lack comes its twin, such as fopen for fopen64,
 * or else one that fails with ENOSYS. */
void *libc_next(enum libc_function function);

/* Whether libc_next gives a function that works. */
bool libc_has(enum libc_function function);

#define NEXT(name) ((__typeof__(&(name)))libc_next(LIBC_##name))

#endif

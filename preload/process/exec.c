/* Announces each fork, exec and spawn. After the last two the launcher expects a load record from
 * the new program, and so learns of one that the shim cannot enter, however short its life. */

#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/sys.h"
#include "preload/buffering/buffering.h"
#include "preload/buffering/tee.h"
#include "preload/core/channel.h"
#include "preload/core/identity.h"
#include "preload/core/libc.h"
#include "preload/core/parts.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"
#include "preload/process/process.h"

enum path_kind { PATH_EXACT, PATH_SEARCHED };

/* Through the page and not the pipe, so that it adds no system call to a fork. */
EXPORT pid_t fork(void)
{
    pid_t child = NEXT(fork)();
    if (child == 0) {
        identity_forget();
        if (heap_after_fork)
            heap_after_fork();
        buffering_after_fork();
        if (profile_after_fork)
            profile_after_fork();
    }
    struct wire_page *page = child > 0 ? channel_page() : NULL;
    if (page) {
        page->forks.pids[child % WIRE_FORKS] = child;
        page->forks.any = true;
    }
    return child;
}

static bool has_slash(const char *path)
{
    while (*path && *path != '/')
        path++;
    return *path == '/';
}

/* The path is made absolute because the launcher may look at the file after the process has
 * gone. A bare name that is searched for stays as it is. Inlined to save stack. */
static inline __attribute__((always_inline)) void announce(struct wire_record *record,
                                                           const char *path, enum path_kind kind,
                                                           char *const *environment)
{
    int saved_errno = errno;
    bool relative = path[0] && path[0] != '/' && (kind == PATH_EXACT || has_slash(path));
    /* Another library's exec may lead back here, with the environment in the scratch memory. */
    relative = relative && (!environment || (const void *)environment != self_scratch(0));
    char *full = relative ? self_scratch(WIRE_TEXT_MAX) : NULL;
    long with_nul = full ? sys_call(SYS_getcwd, full, WIRE_TEXT_MAX) : 0;
    if (with_nul > 0) {
        string_append(full, string_append(full, (size_t)with_nul - 1, WIRE_TEXT_MAX, "/"),
                      WIRE_TEXT_MAX, path);
        path = full;
    }
    if (!channel_survives(environment))
        record->flags |= WIRE_ENV_LOST;
    channel_send(record, path);
    errno = saved_errno;
}

/* Not inlined, so that its record is off the stack again during the exec. */
static __attribute__((noinline)) void announce_exec(const char *path, enum path_kind kind,
                                                    char *const *argv, char *const *environment)
{
    const char *volatile maybe_null = path; /* declared non-null, but some callers pass NULL */
    if (!maybe_null || !channel_page())
        return;
    tee_announce(path);
    struct wire_record record = channel_record(WIRE_EXEC);
    record.result = sys_call(SYS_getppid);
    record.flags = environment_runs_only_loader(argv, environment) ? WIRE_LOADER_ONLY : 0;
    announce(&record, path, kind, environment);
}

static void before_exec(const char *path, enum path_kind kind, char *const *argv,
                        char *const *environment)
{
    channel_check_folder();
    announce_exec(path, kind, argv, environment);
}

static __attribute__((noinline)) int after_exec(int result)
{
    if (channel_page()) {
        struct wire_record record = channel_record(WIRE_EXEC_FAILED);
        channel_send(&record, NULL);
    }
    return result;
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    before_exec(path, PATH_EXACT, argv, envp);
    return after_exec(NEXT(execve)(path, argv, environment_for_exec(argv, envp, true)));
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    before_exec(file, PATH_SEARCHED, argv, envp);
    return after_exec(NEXT(execvpe)(file, argv, environment_for_exec(argv, envp, true)));
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    before_exec("", PATH_EXACT, argv, envp);
    return after_exec(NEXT(fexecve)(fd, argv, environment_for_exec(argv, envp, true)));
}

/* Functions that an older libc lacks are exported under their version only. So a program that looks
 * for one, by dlsym or a weak reference, finds it only if libc has it. */
#define EXPORT_SINCE(name, version) __asm__(".symver hidden_" #name ", " #name "@" version)

/* A path from another folder than the current one is announced as not known. */
static const char *path_at(int folder, const char *path)
{
    return !path || folder == AT_FDCWD || path[0] == '/' ? path : "";
}

EXPORT int hidden_execveat(int folder, const char *path, char *const argv[], char *const envp[],
                           int flags)
{
    __typeof__(hidden_execveat) *real = libc_next(LIBC_execveat);
    before_exec(path_at(folder, path), PATH_EXACT, argv, envp);
    return after_exec(real(folder, path, argv, environment_for_exec(argv, envp, true), flags));
}
EXPORT_SINCE(execveat, "GLIBC_2.34");

long exec_by_syscall(long number, const long arguments[6])
{
    bool at = number == SYS_execveat; /* which has the folder first, and flags last */
    const long *rest = arguments + at;
    char *const *envp = (char *const *)rest[2];
    before_exec(path_at(at ? (int)arguments[0] : AT_FDCWD, (const char *)rest[0]), PATH_EXACT,
                (char *const *)rest[1], envp);
    envp = environment_for_exec((char *const *)rest[1], envp, true);
    return after_exec(
        (int)(at ? NEXT(syscall)(number, arguments[0], rest[0], rest[1], envp, rest[3])
                 : NEXT(syscall)(number, rest[0], rest[1], envp)));
}

/* These two go on under their own names where they can, as another library may have hooked them. */
EXPORT int execv(const char *path, char *const argv[])
{
    before_exec(path, PATH_EXACT, argv, environ);
    char *const *changed = environment_for_exec(argv, environ, true);
    return after_exec(changed == environ ? NEXT(execv)(path, argv)
                                         : NEXT(execve)(path, argv, changed));
}

EXPORT int execvp(const char *file, char *const argv[])
{
    before_exec(file, PATH_SEARCHED, argv, environ);
    char *const *changed = environment_for_exec(argv, environ, true);
    return after_exec(changed == environ ? NEXT(execvp)(file, argv)
                                         : NEXT(execvpe)(file, argv, changed));
}

enum list_form { LIST_PLAIN, LIST_SEARCHED, LIST_WITH_ENVIRONMENT };

static int exec_list(enum list_form form, const char *path, const char *first, va_list rest)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    while (va_arg(counted, const char *))
        count++;
    va_end(counted);

    char *argv[count + 1];
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    if (form == LIST_SEARCHED)
        return execvp(path, argv);
    return execve(path, argv, form == LIST_PLAIN ? environ : va_arg(rest, char *const *));
}

#define DEFINE_EXEC_LIST(name, form)                        \
    EXPORT int name(const char *path, const char *arg, ...) \
    {                                                       \
        va_list rest;                                       \
        va_start(rest, arg);                                \
        int result = exec_list(form, path, arg, rest);      \
        va_end(rest);                                       \
        return result;                                      \
    }

DEFINE_EXEC_LIST(execl, LIST_PLAIN)
DEFINE_EXEC_LIST(execlp, LIST_SEARCHED)
DEFINE_EXEC_LIST(execle, LIST_WITH_ENVIRONMENT)

#define SPAWN_PARAMETERS                                                     \
    pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, \
        const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]

/* `pid_of` is for the forms that leave a descriptor of the child in `*pid`. */
static int spawn(__typeof__(posix_spawn) *real, enum path_kind kind, pid_t (*pid_of)(int),
                 SPAWN_PARAMETERS)
{
    pid_t unused = 0;
    pid_t *child = pid || pid_of ? pid : &unused;
    channel_check_folder();
    int64_t began_ns = channel_page() ? sys_now() : 0;
    int error =
        real(child, path, actions, attributes, argv, environment_for_exec(argv, envp, !actions));
    if (!error && child && channel_page()) {
        struct wire_record record = channel_record(WIRE_SPAWN);
        record.start_ns = record.end_ns = began_ns;
        record.result = record.pid;
        record.flags = environment_runs_only_loader(argv, envp) ? WIRE_LOADER_ONLY : 0;
        int saved_errno = errno;
        record.pid = pid_of ? pid_of(*child) : *child;
        errno = saved_errno;
        if (record.pid > 0)
            announce(&record, path, kind, envp);
    }
    return error;
}

#define DEFINE_SPAWN(symbol, kind, real, pid_of)                                      \
    EXPORT int symbol(SPAWN_PARAMETERS)                                               \
    {                                                                                 \
        return spawn(real, kind, pid_of, pid, path, actions, attributes, argv, envp); \
    }

#if defined(__x86_64__)
/* glibc has two versions of each: the older gives a script without #! to the shell. */
#define DEFINE_VERSIONS(name, kind)                                                         \
    DEFINE_SPAWN(hidden_##name, kind, NEXT(name), NULL)                                     \
    DEFINE_SPAWN(hidden_old_##name, kind, symbols_next(#name, "GLIBC_2.2.5").address, NULL) \
    __asm__(".symver hidden_" #name ", " #name "@@GLIBC_2.15\n"                             \
            ".symver hidden_old_" #name ", " #name "@GLIBC_2.2.5");
#else
#define DEFINE_VERSIONS(name, kind) DEFINE_SPAWN(name, kind, NEXT(name), NULL)
#endif

DEFINE_VERSIONS(posix_spawn, PATH_EXACT)
DEFINE_VERSIONS(posix_spawnp, PATH_SEARCHED)
DEFINE_SPAWN(hidden_pidfd_spawn, PATH_EXACT, libc_next(LIBC_pidfd_spawn),
             libc_next(LIBC_pidfd_getpid))
DEFINE_SPAWN(hidden_pidfd_spawnp, PATH_SEARCHED, libc_next(LIBC_pidfd_spawnp),
             libc_next(LIBC_pidfd_getpid))
EXPORT_SINCE(pidfd_spawn, "GLIBC_2.39");
EXPORT_SINCE(pidfd_spawnp, "GLIBC_2.39");

/* libc starts this shell past the hooks and keeps its pid to itself. Normally the shell
 * sends a load record of its own. */
static void before_shell(const char *command)
{
    if (!command || !channel_page())
        return;
    channel_check_folder();
    if (channel_survives(environ))
        return;
    struct wire_record record = channel_record(WIRE_BLIND_SPOT);
    channel_send(&record, "any function, by a shell command with a cleared environment,");
}

EXPORT int system(const char *command)
{
    before_shell(command);
    return NEXT(system)(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    before_shell(command);
    return NEXT(popen)(command, mode);
}

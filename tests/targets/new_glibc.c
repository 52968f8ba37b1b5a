/* Stands for the functions of glibc 2.39 that start a child and return a descriptor of it. */
#include <dlfcn.h>
#include <spawn.h>
#include <unistd.h>

static pid_t child;

int pidfd_spawn(int *fd, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
    /* Past the shim's hooks, as inside libc. */
    __typeof__(posix_spawn) *spawn = dlsym(dlopen("libc.so.6", RTLD_NOW), "posix_spawn");
    *fd = dup(STDIN_FILENO);
    return spawn(&child, path, actions, attributes, argv, envp);
}

pid_t pidfd_getpid(int fd)
{
    return fd < 0 ? -1 : child;
}

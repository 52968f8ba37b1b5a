/* What the hooks for execs, terminals and seccomp filters need from each other and from the
 * start-up. */
#ifndef PRELOAD_PROCESS_PROCESS_H
#define PRELOAD_PROCESS_PROCESS_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>

/* Gives the real terminal to a program whose stdin is the launcher's pty, as after `<&2`. */
void terminal_start(void);

/* Makes the system call execve or execveat, and announces it. */
long exec_by_syscall(long number, const long arguments[6]);

/* Makes the last changes to a new program's environment, which depend on the state at its exec.
 * Returns the environment itself if it needs none, or else a copy in the thread's scratch memory.
 * `same_streams` says that the program will have this process's stdin and stdout. Preserves errno.
 */
char *const *environment_for_exec(char *const *argv, char *const *environment, bool same_streams);

/* Whether the dynamic loader is only to describe a program or itself, and will run nothing. */
bool environment_runs_only_loader(char *const *argv, char *const *environment);

/* Whether a filter that is about to be installed lets all of the shim's system calls through. True
 * for NULL, which the kernel refuses. */
bool seccomp_allows_shim(const struct sock_fprog *filter);

/* Whether it kills for none of those with which a stack is copied and the heap is read. */
bool seccomp_allows_extras(const struct sock_fprog *filter);

/* Those of --profile. */
bool seccomp_allows_sampling(const struct sock_fprog *filter);

#endif

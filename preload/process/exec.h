/* For execs that do not go through libc's functions for them. */
#ifndef PRELOAD_PROCESS_EXEC_H
#define PRELOAD_PROCESS_EXEC_H

/* Makes the system call execve or execveat, and announces it. */
long exec_by_syscall(long number, const long arguments[6]);

#endif

/* Judges a seccomp filter before it is installed. */
#ifndef PRELOAD_PROCESS_SECCOMP_H
#define PRELOAD_PROCESS_SECCOMP_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>

/* Whether it lets all of the shim's system calls through. True for NULL, which the kernel refuses.
 */
bool seccomp_allows_shim(const struct sock_fprog *filter);

/* Whether it kills for none of those with which a stack is copied and a thread is started. */
bool seccomp_allows_extras(const struct sock_fprog *filter);

/* Those of --profile. */
bool seccomp_allows_sampling(const struct sock_fprog *filter);

#endif

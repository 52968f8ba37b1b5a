/* What the shim tells its optional parts. Each part brings hooks that an ordinary run must not
 * have, so it is linked only into a variant of the shim (see the Makefile). In the others, these
 * functions are NULL. All of them preserve errno. */
#ifndef PRELOAD_CORE_PARTS_H
#define PRELOAD_CORE_PARTS_H

#include <stdbool.h>

#define OPTIONAL __attribute__((weak, visibility("hidden")))

/* --profile. */
OPTIONAL void profile_start(void);
OPTIONAL void profile_after_fork(void);
OPTIONAL void profile_stop(const char *why);

/* --heap. heap_stop comes before a seccomp filter that ends the readings. */
OPTIONAL void heap_start(bool malloc_is_glibcs);
OPTIONAL void heap_after_fork(void);
OPTIONAL void heap_stop(void);
OPTIONAL void heap_before_exit(void);

#endif

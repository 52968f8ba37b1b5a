/* What the shim tells its optional parts. Each part brings hooks that an ordinary run must not
 * have, so it is linked only into a variant of the shim (see the Makefile). In the others, these
 * functions are NULL. All of them preserve errno. */
#ifndef PRELOAD_CORE_PARTS_H
#define PRELOAD_CORE_PARTS_H

#define OPTIONAL __attribute__((weak, visibility("hidden")))

/* --profile. */
OPTIONAL void profile_start(void);
OPTIONAL void profile_after_fork(void);
OPTIONAL void profile_stop(const char *why);

#endif

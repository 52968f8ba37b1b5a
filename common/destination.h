/* Where a program's stdout leads, which decides whether it is line-buffered. The shim and the
 * tracer go by the same rule. These functions may change errno. */
#ifndef COMMON_DESTINATION_H
#define COMMON_DESTINATION_H

#include <sys/stat.h>

#include "common/wire.h"

enum destination {
    DESTINATION_RECORDED,
    DESTINATION_OWN_PIPE, /* a pipe or a socket of the job's own */
    DESTINATION_OWN_FILE,
    DESTINATION_NONE, /* a device, or a closed descriptor */
};

/* The files whose lines reach the timeline. */
struct recorded_files {
    struct wire_identity streams[WIRE_STREAMS]; /* benchline's own stdout and stderr */
    const char *logs;                           /* as in WIRE_ENV_FOLLOW, or NULL */
    const struct wire_page *page;               /* for the pipes into a tee, or NULL */
};

enum destination destination_of(const struct stat *file, const struct recorded_files *recorded);

/* Whether the file is one in `logs`, a list as in WIRE_ENV_FOLLOW. */
bool destination_is_log(const struct stat *file, const char *logs);

/* `everywhere` stands for -b all. */
static inline bool destination_gets_lines(enum destination destination, bool everywhere)
{
    return destination == DESTINATION_RECORDED || (everywhere && destination != DESTINATION_NONE);
}

#endif

/* The memory of a tree at one moment. */
#ifndef INSPECT_DIAGNOSE_FOOTPRINT_H
#define INSPECT_DIAGNOSE_FOOTPRINT_H

#include <sys/types.h>

#include "base/core.h"

/* Sizes that could not be read are ABSENT. */
struct footprint {
    int64_t processes;
    int64_t rss_bytes;
    int64_t peak_rss_bytes; /* the highest that any one of them has had */
    int64_t swap_bytes;
};

/* Of a process and its descendants, apart from benchline's own. */
struct footprint footprint_read(pid_t root);

#endif

/* The files that the job keeps as its stdout and stderr. Their lines come through the relay like
 * any others. This notes where those may not be the job's whole output, or not the job's alone, and
 * reads the rest at the end. */
#ifndef SOURCES_OUTPUT_KEPT_FILES_H
#define SOURCES_OUTPUT_KEPT_FILES_H

#include "sources/sources.h"

struct kept_files {
    struct sources *sources;
    int64_t origin_ns;
    int64_t look_due; /* the clock at the next look for other writers */
};

/* Also notes a stream that is a device, and so is not recorded. If stderr is a kept file,
 * benchline's messages wait until kept_files_finish. */
void kept_files_init(struct kept_files *files, struct sources *sources, int64_t origin_ns);

void kept_files_tend(struct kept_files *files, int64_t now);

/* After relay_ended: reads what is left, for a few seconds at most. */
void kept_files_finish(struct kept_files *files);

#endif

/* Whether other processes are likely to write to the file that benchline's stdout or stderr leads
 * to. A reader of that file would take their lines for the job's. */
#ifndef PROCESS_SHARING_H
#define PROCESS_SHARING_H

#include <sys/types.h>

#include "common/wire.h"

/* Whether that descriptor of that process leads to the file. */
bool descriptor_leads_to(pid_t pid, int fd, struct wire_identity file);

/* A sibling of this process that has the file as its stdout or stderr, or 0. The siblings of an
 * ancestor count too while the file is inherited from it, as under make -j. */
pid_t sharing_sibling(struct wire_identity file);

/* Whether a script that writes to the file has put this process in the background. It may start
 * other writers at any time. */
bool sharing_with_script(struct wire_identity file);

#endif

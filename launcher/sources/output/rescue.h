/* What the job's processes still have in the buffer of C's stdout when --timeout ends them. The
 * tracer does the same for a static program, at its death. A zeroed struct is ready for use. */
#ifndef SOURCES_OUTPUT_RESCUE_H
#define SOURCES_OUTPUT_RESCUE_H

#include "inspect/diagnose/readers.h"
#include "inspect/job/tree.h"
#include "sources/output/lines.h"

struct rescue {
    struct map copies; /* by pid */
    /* If nothing has come on stdout: a process that reads a descendant's. Its pid may be 0. */
    struct reader collector;
};

/* Copies the buffers, just before a signal. `stream` is the stdout that the command was given. */
void rescue_copy(struct rescue *rescue, const struct tree *tree, struct lines *lines,
                 struct wire_identity stream);

/* Records each copy that its process did not write after all. */
void rescue_finish(struct rescue *rescue, struct lines *lines);

/* What the process had in C's stdout at the timeout. */
enum stdio_content { STDIO_NOT_TRIED, STDIO_UNREAD, STDIO_EMPTY, STDIO_HAD_TEXT };
enum stdio_content rescue_content(const struct rescue *rescue, pid_t pid);

void rescue_free(struct rescue *rescue);

#endif

/* Says so when output may have stayed in a buffer that benchline cannot reach, or leaves alone.
 *
 * During the run, only the paths of the job's programs are kept. They are looked into at the end,
 * and only if the job died, timed out or was long silent. A zeroed struct is ready for use. */
#ifndef SOURCES_OUTPUT_MISSING_H
#define SOURCES_OUTPUT_MISSING_H

#include "sources/output/rescue.h"
#include "sources/watch/watch.h"

struct missing_output {
    struct map programs; /* by pid, in the order in which they started */
    pid_t command;
};

/* The process has begun to run the program at this path. */
void missing_start(struct missing_output *missing, pid_t pid, struct text path, int64_t t_ns);

/* For a load record, and for the announcement of an exec or a spawn. */
void missing_hear(struct missing_output *missing, const struct watch *watch,
                  const struct message *message, int64_t t_ns);

/* For news that a program's stdout is a pipe or a file of the job's own. */
void missing_hear_own_output(struct missing_output *missing, const struct message *message,
                             int64_t t_ns);

struct ending {
    int status;                  /* the command's, as from wait */
    int64_t timeout_ns;          /* if it timed out, or else ABSENT */
    int buffer;                  /* enum buffer_mode */
    bool on_terminal;            /* the command's stdout was one */
    const struct rescue *rescue; /* what was read at the timeout */
    const char *unflushed_log;   /* see logs_unflushed */
    struct reader collector;     /* at the timeout, as in struct rescue */
};

/* Writes the note output_held, output_late or unfinished_line, if one is due. */
void missing_note(const struct missing_output *missing, const struct watch *watch,
                  const struct lines *lines, struct ending ending);

void missing_free(struct missing_output *missing);

#endif

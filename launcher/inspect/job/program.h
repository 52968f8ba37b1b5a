/* What an executable is, as far as that decides how benchline can observe it. */
#ifndef INSPECT_JOB_PROGRAM_H
#define INSPECT_JOB_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

enum program_kind {
    PROGRAM_DYNAMIC, /* also whatever cannot be read */
    PROGRAM_STATIC,
    PROGRAM_PRIVILEGED, /* gains a user, a group or capabilities */
    PROGRAM_FOREIGN,    /* for another architecture or word size */
};

struct program {
    enum program_kind kind;
    char path[PATH_MAX];  /* the file that the name leads to; empty if there is none */
    char image[PATH_MAX]; /* what the kernel runs: the same, or a script's interpreter */
};

/* Looks the name up as execvp does. */
void program_inspect(struct program *program, const char *name);

#endif

/* Who reads a pipe. */
#ifndef INSPECT_DIAGNOSE_READERS_H
#define INSPECT_DIAGNOSE_READERS_H

#include "base/proc.h"

struct reader {
    pid_t pid;
    char name[PROC_NAME_MAX];
    bool is_ancestor;  /* of the writer */
    bool is_benchline; /* which passes on what it reads */
};

/* Appends a struct reader for each process in sight that has the pipe open for reading, the
 * writer's ancestors first. `pipe` is its name in /proc. With `only_collectors`, only ancestors
 * other than benchline count. */
void readers_find(struct buffer *readers, pid_t writer, const char *pipe, bool only_collectors);

#endif

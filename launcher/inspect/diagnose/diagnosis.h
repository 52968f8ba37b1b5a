/* All that --why finds out, as plain data for its views. */
#ifndef INSPECT_DIAGNOSE_DIAGNOSIS_H
#define INSPECT_DIAGNOSE_DIAGNOSIS_H

#include "inspect/diagnose/footprint.h"
#include "inspect/diagnose/loaded.h"
#include "inspect/diagnose/readers.h"
#include "inspect/diagnose/runtime.h"
#include "inspect/diagnose/stdio_peek.h"
#include "inspect/diagnose/waits.h"

/* Where the output of one process may be. */
struct output_state {
    pid_t pid;
    char name[PROC_NAME_MAX];
    bool has_shim;
    bool on_terminal;
    enum peek_result mode; /* this and the next two are of C's stdout */
    int64_t pending_bytes;
    struct buffer pending;
    struct buffer files;           /* struct pending_file */
    const struct runtime *runtime; /* may be NULL */
    struct buffer readers;         /* struct reader, of the pipe that stdout leads to */
};

struct diagnosis {
    struct output_state own;
    struct buffer descendants; /* struct output_state, of those that have something to show */
    struct descriptor streams[2];
    bool has_cuda;
    struct buffer evidence;
    enum verdict verdict;
    bool gpu_wait;         /* shown in place of the verdict, which is then computing or blocked */
    int64_t written_bytes; /* within the window, to any descriptor; 0 if that is hidden */
    struct waits waits;
    struct snapshot snapshot; /* the latest */
    struct footprint memory;
    const char *permission; /* what would give the right to read, if that was refused */
    struct text expected;   /* left out without --expect */
    bool searched;
    int64_t descendants_searched;
    struct map files; /* struct loaded_file */
};

/* Fills a zeroed struct. `expect` may be NULL. False if the process ended
 * meanwhile. */
bool diagnosis_make(struct diagnosis *diagnosis, pid_t pid, const char *expect);
void diagnosis_free(struct diagnosis *diagnosis);

#endif

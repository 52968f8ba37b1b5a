/* All that --why finds out, as plain data for its views. */
#ifndef INSPECT_DIAGNOSIS_H
#define INSPECT_DIAGNOSIS_H

#include "inspect/loaded.h"
#include "inspect/stdio_peek.h"
#include "inspect/waits.h"

struct stdout_state {
    pid_t pid;
    char name[PROC_NAME_MAX];
    enum peek_result mode;
    int64_t pending_bytes;
    struct buffer pending;
};

struct diagnosis {
    struct stdout_state own;
    struct buffer descendants; /* struct stdout_state: those with unflushed text */
    struct descriptor streams[2];
    bool has_cuda;
    struct buffer evidence;
    enum verdict verdict;
    struct waits waits;
    struct text expected; /* left out without --expect */
    bool searched;
    int64_t descendants_searched;
    struct map files; /* struct loaded_file */
};

/* Fills a zeroed struct. `expect` may be NULL. False if the process ended meanwhile. */
bool diagnosis_make(struct diagnosis *diagnosis, pid_t pid, const char *expect);
void diagnosis_free(struct diagnosis *diagnosis);

#endif

/* The answer of --why, as text and as JSON. */
#ifndef VIEWS_TEXT_DIAGNOSIS_H
#define VIEWS_TEXT_DIAGNOSIS_H

#include "inspect/loaded.h"
#include "inspect/stdio_peek.h"
#include "inspect/waits.h"
#include "views/text/style.h"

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
    struct observation seen;
    enum verdict verdict;
    struct waits waits;
    struct text expected; /* left out without --expect */
    bool searched;
    int64_t descendants_searched;
    struct map files; /* struct loaded_file */
};

void diagnosis_write(struct buffer *out, const struct diagnosis *diagnosis,
                     const struct style *style);
void diagnosis_write_json(struct buffer *out, const struct diagnosis *diagnosis);

#endif

/* The line that shows on a terminal how far a series has come. */
#ifndef MODES_SERIES_PROGRESS_H
#define MODES_SERIES_PROGRESS_H

#include "base/core.h"

/* A turn is one run or warm-up of one side, with its --prepare. */
struct side_progress {
    int64_t turns_left; /* with the present one */
    int64_t turns_done;
    int64_t spent_ns;
};

struct progress {
    bool wanted;
    bool shown;
    int64_t due;
    int64_t turn_began;
    struct side_progress *sides;
    size_t side_count;
};

/* Each side has `turns` ahead. */
void progress_init(struct progress *progress, bool quiet, size_t sides, int64_t turns);

/* Redraws the line, unless it has just been drawn. */
void progress_show(struct progress *progress, const char *turn_name);
void progress_end_turn(struct progress *progress, size_t side);
void progress_clear(struct progress *progress);

/* Clears the line, and frees. */
void progress_end(struct progress *progress);

#endif

/* Where the files have gone that had a log's name for a while. Looking at the path shows only the
 * latest, so the folder's renames are watched. A zeroed struct knows of none. */
#ifndef SOURCES_OUTPUT_ROTATION_H
#define SOURCES_OUTPUT_ROTATION_H

#include "base/buffer.h"

struct rotation {
    bool is_set_up;
    int fd; /* of inotify, or -1 */
    bool is_watching;
    struct buffer files; /* struct generation: those not yet opened, the oldest first */
    bool lost_some;      /* to a removal, or to a move out of the folder */
};

/* Takes in what has happened since the last call. The first that finds the folder starts the watch.
 */
void rotation_update(struct rotation *rotation, const char *path);

/* How many files have had the name, and have not been opened. */
size_t rotation_count(const struct rotation *rotation);

/* Whether the oldest of them has lost the name already. */
bool rotation_has_passed(const struct rotation *rotation, const char *path);

/* Gives `open_file` the present path of the oldest, or `path` if there is none. Returns its result
 * once that is sure to be the right file. */
int rotation_open_next(struct rotation *rotation, const char *path,
                       int (*open_file)(const char *path));

/* Forgets the oldest. */
void rotation_skip(struct rotation *rotation);

void rotation_free(struct rotation *rotation);

#endif

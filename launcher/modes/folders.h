/* Folders of timelines, as a series writes them and as --report and --compare read them. */
#ifndef MODES_FOLDERS_H
#define MODES_FOLDERS_H

#include "base/buffer.h"

enum side { SIDE_BEFORE, SIDE_AFTER, SIDE_COUNT };

/* Also the names of their folders. */
extern const char *const SIDE_NAMES[SIDE_COUNT];

/* A zeroed struct is an empty list. */
struct paths {
    struct buffer items; /* char *, owned */
};

static inline size_t paths_count(const struct paths *paths)
{
    return BUFFER_COUNT(&paths->items, char *);
}

void paths_free(struct paths *paths);

/* Adds the folder's own timelines, or else those of its two sides. Returns how many of them are
 * "before": 0 unless it has both sides. */
size_t folder_list(struct paths *paths, const char *folder);

/* Adds a file as it is, or the timelines of a folder. Complains and returns false if it has none.
 * `before` is as folder_list returns it. */
bool paths_add_operand(struct paths *paths, const char *operand, size_t *before);

bool is_folder(const char *path);

#endif

/* Folders of timelines, as a series writes them and as --report and --compare read them. */
#ifndef MODES_FOLDERS_H
#define MODES_FOLDERS_H

#include "base/buffer.h"
#include "base/units.h"

/* Timelines, in groups: one for each side of a series, and one for any other folder or file. A
 * zeroed struct is an empty list. */
struct paths {
    struct buffer items; /* char *, owned */
    struct buffer ends;  /* size_t: how many items there are up to the end of each group */
    bool series_stopped; /* in a folder, before all of its runs were made */
};

static inline size_t paths_count(const struct paths *paths)
{
    return BUFFER_COUNT(&paths->items, char *);
}

static inline size_t paths_groups(const struct paths *paths)
{
    return BUFFER_COUNT(&paths->ends, size_t);
}

void paths_free(struct paths *paths);

/* The folder of a side, counted from 0: "before" or "after", or of more than two, "side-1" on. */
struct label folder_of_side(size_t side, size_t sides);

/* Adds the folder's own timelines, or else those of its sides. */
void folder_list(struct paths *paths, const char *folder);

/* Adds a file as it is, or the timelines of a folder. Complains and returns false if it has none.
 */
bool paths_add_operand(struct paths *paths, const char *operand);

bool is_folder(const char *path);

#endif

/* Lists timelines in the order of the numbers in their names. */
#include "modes/folders.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"

static int is_timeline(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && extension && !strcmp(extension, ".jsonl");
}

PRINTF_LIKE(2)
static void add_path(struct paths *paths, const char *format, ...)
{
    struct buffer path = {0};
    BUFFER_FORMAT(&path, format);
    buffer_string(&path);
    buffer_append(&paths->items, &path.data, sizeof path.data);
}

static void end_group(struct paths *paths)
{
    size_t end = paths_count(paths);
    buffer_append(&paths->ends, &end, sizeof end);
}

/* Returns whether there were any. */
static bool add_timelines(struct paths *paths, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_timeline, versionsort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        add_path(paths, "%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    if (count)
        end_group(paths);
    return count > 0;
}

struct label folder_of_side(size_t side, size_t sides)
{
    struct label name;
    if (sides > 2)
        snprintf(name.s, sizeof name.s, "side-%zu", side + 1);
    else
        snprintf(name.s, sizeof name.s, "%s", side ? "after" : "before");
    return name;
}

static bool add_side(struct paths *paths, const char *folder, size_t side, size_t sides)
{
    struct buffer inner = {0};
    buffer_printf(&inner, "%s/%s", folder, folder_of_side(side, sides).s);
    bool any = add_timelines(paths, buffer_string(&inner));
    buffer_free(&inner);
    return any;
}

void folder_list(struct paths *paths, const char *folder)
{
    if (add_timelines(paths, folder))
        return;
    add_side(paths, folder, 0, 2);
    add_side(paths, folder, 1, 2);
    for (size_t side = 0; add_side(paths, folder, side, SIZE_MAX);)
        side++;
}

bool is_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool paths_add_operand(struct paths *paths, const char *operand)
{
    size_t count = paths_count(paths);
    if (is_folder(operand)) {
        folder_list(paths, operand);
    } else { /* if it does not exist, reading it gives the error */
        add_path(paths, "%s", operand);
        end_group(paths);
    }
    if (paths_count(paths) > count)
        return true;
    if (access(operand, R_OK) != 0)
        complain("cannot read %s: %s", operand, strerror(errno));
    else
        complain("%s: this folder has no .jsonl timeline", operand);
    return false;
}

void paths_free(struct paths *paths)
{
    buffer_each (char *, path, &paths->items)
        free(*path);
    buffer_free(&paths->items);
    buffer_free(&paths->ends);
}

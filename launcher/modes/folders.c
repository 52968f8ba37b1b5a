/* Lists timelines in the order of the numbers in their names. */
#include "modes/folders.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"

const char *const SIDE_NAMES[] = {"before", "after"};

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

static size_t add_timelines(struct paths *paths, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_timeline, versionsort);
    if (count < 0)
        return 0;
    for (int i = 0; i < count; i++) {
        add_path(paths, "%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return (size_t)count;
}

size_t folder_list(struct paths *paths, const char *folder)
{
    if (add_timelines(paths, folder))
        return 0;
    size_t counts[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct buffer inner = {0};
        buffer_printf(&inner, "%s/%s", folder, SIDE_NAMES[side]);
        counts[side] = add_timelines(paths, buffer_string(&inner));
        buffer_free(&inner);
    }
    return counts[SIDE_AFTER] ? counts[SIDE_BEFORE] : 0;
}

bool is_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool paths_add_operand(struct paths *paths, const char *operand, size_t *before)
{
    size_t count = paths_count(paths);
    *before = 0;
    if (is_folder(operand))
        *before = folder_list(paths, operand);
    else /* if it does not exist, reading it gives the error */
        add_path(paths, "%s", operand);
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
}

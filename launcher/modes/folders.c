/* Lists timelines in the order of the numbers in their names. */
#include "modes/folders.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"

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

/* The paths of the folder's entries that match the pattern. */
static struct paths list_entries(const char *folder, const char *pattern)
{
    struct paths found = {0};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
            add_path(&found, "%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return found;
}

/* A run that was interrupted, or whose --prepare or warm-up failed, leaves a log and no timeline.
 */
static bool has_lone_log(const char *folder)
{
    struct paths logs = list_entries(folder, "run-[0-9]*.log");
    struct buffer timeline = {0};
    bool found = false;
    buffer_each (char *, log, &logs.items) {
        timeline.size = 0;
        buffer_printf(&timeline, "%.*s.jsonl", (int)(strlen(*log) - strlen(".log")), *log);
        found |= access(buffer_string(&timeline), F_OK) != 0;
    }
    buffer_free(&timeline);
    paths_free(&logs);
    return found;
}

/* Returns whether there were any. */
static bool add_timelines(struct paths *paths, const char *folder)
{
    struct paths found = list_entries(folder, "*.jsonl");
    bool any = paths_count(&found);
    buffer_put(&paths->items, buffer_text(&found.items));
    buffer_free(&found.items);
    if (any)
        end_group(paths);
    paths->series_stopped |= has_lone_log(folder);
    return any;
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

void folder_list(struct paths *paths, const char *folder)
{
    static const char *const SIDES[] = {"before", "after", "side-[0-9]*"};
    if (add_timelines(paths, folder))
        return;
    for (size_t i = 0; i < COUNT_OF(SIDES); i++) {
        struct paths sides = list_entries(folder, SIDES[i]);
        buffer_each (char *, side, &sides.items)
            add_timelines(paths, *side);
        paths_free(&sides);
    }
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

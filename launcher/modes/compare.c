/* --compare: two timelines, or two folders of repeats. */
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"
#include "modes/loading.h"
#include "views/text/comparison.h"

static int is_timeline(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && extension && !strcmp(extension, ".jsonl");
}

/* Appends the side's files to `paths`, as strings to be freed. */
static bool list_side(struct buffer *paths, const char *side)
{
    struct dirent **entries;
    int count = scandir(side, &entries, is_timeline, versionsort);
    if (count < 0) { /* a file; if it is not, reading it gives the error */
        char *path = text_copy(text_of(side));
        buffer_append(paths, &path, sizeof path);
        return true;
    }
    for (int i = 0; i < count; i++) {
        struct buffer path = {0};
        buffer_printf(&path, "%s/%s", side, entries[i]->d_name);
        buffer_string(&path);
        buffer_append(paths, &path.data, sizeof path.data);
        free(entries[i]);
    }
    free(entries);
    if (!count)
        complain("%s: this folder has no .jsonl timeline", side);
    return count;
}

static bool is_over(struct buffer *out, const struct row *row, double limit)
{
    double grown = row_relative_change(row);
    if (limit < 0 || grown <= limit * (1 + 1e-9))
        return false;
    buffer_printf(out, "over the limit: %.*s grew by %.1f%%, more than %s%%\n",
                  TEXT_ARGS(row->name), 100 * grown, label_number(100 * limit).s);
    return true;
}

/* A job that crashes early is quick and small, which must not pass for good news. */
static bool began_to_fail(struct buffer *out, const struct comparison *comparison, double limit)
{
    if (limit < 0 || compare_count_failed(comparison->before) ||
        !compare_count_failed(comparison->after))
        return false;
    buffer_puts(out,
                "cannot pass the limit: runs failed or are incomplete after, and none before\n");
    return true;
}

static int compare(const struct options *options, char *const *paths, size_t count,
                   size_t before_files)
{
    struct loading loading;
    int status = loading_start(&loading, options, paths, count, false);
    if (status)
        return status;
    size_t before_runs = 0;
    for (size_t i = 0; i < count; i++) {
        if (!loading_read(&loading, paths[i]))
            return loading_finish(&loading, NULL, STATUS_UNREADABLE);
        if (i < before_files)
            before_runs = loading_runs(&loading).count;
    }
    struct runs runs = loading_runs(&loading);
    struct comparison comparison;
    compare_runs(&comparison, (struct runs){runs.items, before_runs},
                 (struct runs){runs.items + before_runs, runs.count - before_runs});
    struct style style = style_for(STDOUT_FILENO);
    struct buffer *out = &loading.text.buffer;
    comparison_write(out, &comparison, &style);
    bool over = is_over(out, &comparison.wall, options->fail_over);
    over |= is_over(out, &comparison.peak, options->fail_over);
    over |= began_to_fail(out, &comparison, options->fail_over);
    status = loading_finish(&loading, &comparison, over ? STATUS_OVER : 0);
    compare_free(&comparison);
    return status;
}

int compare_main(const struct options *options)
{
    struct buffer paths = {0};
    bool listed = list_side(&paths, options->operands[0]);
    size_t before_files = BUFFER_COUNT(&paths, char *);
    listed = listed && list_side(&paths, options->operands[1]);
    size_t count = BUFFER_COUNT(&paths, char *);
    int status = listed ? compare(options, BUFFER_ITEMS(&paths, char *), count, before_files)
                        : STATUS_UNREADABLE;
    buffer_each (char *, path, &paths)
        free(*path);
    buffer_free(&paths);
    return status;
}

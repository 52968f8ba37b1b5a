/* --report and --compare, on saved timelines or on the folder that a series wrote. */
#include <stdlib.h>
#include <unistd.h>

#include "modes/folders.h"
#include "modes/loading.h"
#include "modes/naming.h"
#include "views/runs/repeats.h"

/* `comparison` and `folder` may be NULL. */
static int summarise(struct loading *loading, const struct comparison *comparison,
                     const char *folder, int status)
{
    struct runs runs = loading_runs(loading);
    struct style style = style_for(STDOUT_FILENO);
    if (!loading->options->timeline) {
        runs_write(&loading->text.buffer, runs, loading->plan.repeats, comparison, &style);
        if (folder && runs.count > 1)
            put_line_of(&loading->text.buffer, "timelines: ", text_of(folder));
    }
    return loading_finish(loading, comparison, status);
}

/* The sides come with only their counts. */
static int compare(struct loading *loading, struct runs *sides, const struct paths *paths,
                   const char *folder)
{
    size_t count = paths_groups(paths);
    for (size_t i = 0; i < count; i++)
        sides[i].items = i ? sides[i - 1].items + sides[i - 1].count : loading_runs(loading).items;
    struct comparison *first = compare_sides(sides, count);
    int status = 0;
    for (struct comparison *comparison = first; comparison; comparison = comparison->next)
        if (!gate_judge(comparison, &loading->options->limits, paths->series_stopped))
            status = STATUS_OVER;
    status = summarise(loading, first, folder, status);
    compare_free_sides(first);
    return status;
}

/* Counts the runs of each group, since a file may hold several. */
static bool read_groups(struct loading *loading, const struct paths *paths, struct runs *groups)
{
    size_t file = 0;
    buffer_each (const size_t, end, &paths->ends) {
        size_t earlier = loading_runs(loading).count;
        while (file < *end)
            if (!loading_read(loading, BUFFER_ITEMS(&paths->items, char *)[file++]))
                return false;
        groups++->count = loading_runs(loading).count - earlier;
    }
    return true;
}

/* For --report, folders are sides, unless they hold the ranks of one job. */
static int report_paths(const struct options *options, const struct paths *paths, bool all_folders)
{
    struct loading loading;
    bool compares = options->mode == MODE_COMPARE;
    int status = loading_start(&loading, options, BUFFER_ITEMS(&paths->items, char *),
                               paths_count(paths), !compares);
    if (status)
        return status;
    size_t count = paths_groups(paths);
    bool is_series = count > options->operand_count;
    if (all_folders && !compares && (is_series || !loading.plan.by_rank)) {
        compares = count > 1 && !options->timeline;
        loading.plan.repeats = !compares;
        loading.plan.earliest_unix_us = ABSENT;
    }
    if (options->limits.size && !compares) {
        complain("--fail-over needs two sides; give --report the folder of a comparison");
        loading_finish(&loading, NULL, STATUS_UNREADABLE);
        return STATUS_FAILED;
    }
    const char *folder = all_folders && options->operand_count == 1 ? options->operands[0] : NULL;
    struct runs *groups = allocate(count * sizeof *groups);
    if (!read_groups(&loading, paths, groups))
        status = loading_finish(&loading, NULL, STATUS_UNREADABLE);
    else
        status = compares ? compare(&loading, groups, paths, folder)
                          : summarise(&loading, NULL, folder, 0);
    free(groups);
    return status;
}

static int report_operands(const struct options *options)
{
    struct paths paths = {0};
    bool listed = true;
    bool all_folders = true;
    for (size_t i = 0; i < options->operand_count && listed; i++) {
        const char *operand = options->operands[i];
        listed = paths_add_operand(&paths, operand);
        all_folders &= is_folder(operand);
        if (options->mode == MODE_COMPARE && paths_groups(&paths) > i + 1) {
            complain("%s has sides of its own; name one of its folders, or use --report", operand);
            listed = false;
        }
    }
    int status = listed ? report_paths(options, &paths, all_folders) : STATUS_UNREADABLE;
    paths_free(&paths);
    return status;
}

int report_main(const struct options *options)
{
    if (options->operand_count)
        return report_operands(options);
    char *latest = naming_find_latest();
    if (!latest) {
        complain("this folder has no default timeline (benchline-*.jsonl); give --report a file");
        return STATUS_UNREADABLE;
    }
    struct options named = *options;
    named.operands = (char *[]){latest, NULL};
    named.operand_count = 1;
    int status = report_operands(&named);
    free(latest);
    return status;
}

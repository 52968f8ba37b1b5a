/* --report and --compare, on saved timelines or on the folder that a series wrote. */
#include <stdlib.h>
#include <unistd.h>

#include "modes/folders.h"
#include "modes/loading.h"
#include "modes/naming.h"
#include "views/text/comparison.h"
#include "views/text/repeats.h"

/* `folder` is the one that they all came from, or NULL. */
static int report_paths(const struct options *options, const struct paths *paths,
                        const char *folder)
{
    char *const *files = BUFFER_ITEMS(&paths->items, char *);
    struct loading loading;
    int status = loading_start(&loading, options, files, paths_count(paths), true);
    if (status)
        return status;
    loading.plan.repeats = folder && !loading.plan.by_rank;
    if (loading.plan.repeats)
        loading.plan.earliest_unix_us = ABSENT;
    for (size_t i = 0; i < paths_count(paths); i++)
        if (!loading_read(&loading, files[i]))
            return loading_finish(&loading, NULL, STATUS_UNREADABLE);

    struct runs runs = loading_runs(&loading);
    struct style style = style_for(STDOUT_FILENO);
    if (!options->timeline) {
        runs_write(&loading.text.buffer, runs, loading.plan.repeats, &style);
        repeats_put_folder(&loading.text.buffer, runs.count > 1 ? folder : NULL);
    }
    return loading_finish(&loading, NULL, 0);
}

/* The first `before_files` paths are one side, and the rest the other. */
static int compare_paths(const struct options *options, const struct paths *paths,
                         size_t before_files, const char *folder)
{
    char *const *files = BUFFER_ITEMS(&paths->items, char *);
    struct loading loading;
    int status = loading_start(&loading, options, files, paths_count(paths), false);
    if (status)
        return status;
    size_t before_runs = 0;
    for (size_t i = 0; i < paths_count(paths); i++) {
        if (!loading_read(&loading, files[i]))
            return loading_finish(&loading, NULL, STATUS_UNREADABLE);
        if (i < before_files)
            before_runs = loading_runs(&loading).count;
    }
    struct runs runs = loading_runs(&loading);
    struct comparison comparison;
    compare_runs(&comparison, (struct runs){runs.items, before_runs},
                 (struct runs){runs.items + before_runs, runs.count - before_runs});
    gate_judge(&comparison, &options->limits);
    struct style style = style_for(STDOUT_FILENO);
    comparison_write(&loading.text.buffer, &comparison, &style);
    repeats_put_folder(&loading.text.buffer, folder);
    status =
        loading_finish(&loading, &comparison, comparison.gate == GATE_FAILED ? STATUS_OVER : 0);
    compare_free(&comparison);
    return status;
}

static int report_operands(const struct options *options)
{
    struct paths paths = {0};
    size_t before_files = 0;
    bool listed = true;
    for (size_t i = 0; i < options->operand_count && listed; i++)
        listed = paths_add_operand(&paths, options->operands[i], &before_files);
    const char *first = options->operands[0];
    const char *folder = options->operand_count == 1 && is_folder(first) ? first : NULL;
    int status = STATUS_UNREADABLE;
    if (listed && folder && before_files && !options->timeline)
        status = compare_paths(options, &paths, before_files, folder);
    else if (listed)
        status = report_paths(options, &paths, folder);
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

static bool add_side(struct paths *paths, const char *operand)
{
    size_t before;
    if (!paths_add_operand(paths, operand, &before))
        return false;
    if (before)
        complain("%s has two sides of its own; name its before/ or after/, or use --report",
                 operand);
    return !before;
}

int compare_main(const struct options *options)
{
    struct paths paths = {0};
    bool listed = add_side(&paths, options->operands[0]);
    size_t before_files = paths_count(&paths);
    listed = listed && add_side(&paths, options->operands[1]);
    int status = listed ? compare_paths(options, &paths, before_files, NULL) : STATUS_UNREADABLE;
    paths_free(&paths);
    return status;
}

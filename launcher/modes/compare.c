/* --compare: two timelines, or two folders of repeats. */
#include "modes/compare.h"

#include <unistd.h>

#include "modes/loading.h"
#include "views/text/comparison.h"
#include "views/text/repeats.h"

int compare_paths(const struct options *options, const struct paths *paths, size_t before_files,
                  const char *folder)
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

/* --export-folded: the profile as flame-graph tools read it. A line has a stack's functions from
 * the outermost in, and its CPU time in milliseconds. Several runs are added up. */
#include "views/export/export.h"

static void folded_finish(struct export_file *file, struct runs runs,
                          const struct comparison *comparison)
{
    struct weights folded = {0};
    struct buffer names = {0};
    struct frame_list list;
    bool asked = false;
    if (comparison) /* the sum of two builds would be neither's profile */
        runs = comparison->after;
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *run = runs.items[i];
        asked |= run->run.profile;
        weights_each(weight, &run->profile.stacks)
        {
            frame_list_resolve(&list, &run->sites, map_key(weight));
            names.size = 0;
            frame_list_put_folded(&names, &list);
            weights_add(&folded, buffer_text(&names), *weight, SIZE_MAX);
        }
    }
    if (!asked)
        complain("--export-folded has nothing to write, since the run had no --profile");
    weights_each(weight, &folded)
    {
        buffer_put(&file->output.buffer, map_key(weight));
        buffer_printf(&file->output.buffer, " %.0f\n", ratio(*weight, MILLISECOND));
    }
    weights_free(&folded);
    buffer_free(&names);
}

const struct export_format FOLDED_EXPORT = {.finish = folded_finish};

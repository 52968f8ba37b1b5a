/* The summary's table of where the CPU time went. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "views/text/summary.h"

#define SLIGHT_SHARE 0.05    /* of the first row: such a function is left to the page */
#define LIBRARY_SHARE 0.1    /* of a function's time */
#define UNSAMPLED_SHARE 0.05 /* less is the usual error */
#define FEW_SAMPLES 100
#define LIBRARY_WIDTH 40

static int by_own_time(const void *first, const void *second)
{
    const struct function_weight *a = *(const struct function_weight *const *)first;
    const struct function_weight *b = *(const struct function_weight *const *)second;
    return a->own != b->own ? ORDER_OF(b->own, a->own) : strcmp(map_key(a).data, map_key(b).data);
}

static void library_cell(struct table *table, const struct function_weight *function)
{
    const int64_t *library = weights_heaviest(&function->libraries);
    if (!library || ratio(*library, function->own) < LIBRARY_SHARE)
        return;
    struct buffer name = {0};
    utf8_show_short(&name, map_key(library), LIBRARY_WIDTH);
    cell_printf(table, " %.0f%% of it in %s", 100 * ratio(*library, function->own),
                buffer_string(&name));
    buffer_free(&name);
}

static bool misses_much(const struct analysis *run)
{
    return ratio(run->profile.unsampled_ns, run->cpu_ns) >= UNSAMPLED_SHARE &&
           run->profile.unsampled_ns > 2 * run->profile.stacks.total / run->profile.samples;
}

static const char *why_unsampled(const struct analysis *run)
{
    if (run->profile.lost_ns > run->profile.unsampled_ns / 2)
        return "benchline fell behind";
    if (run->coverage != RUN_COVERED_FULL)
        return "not every process was covered";
    return analysis_note(run, NOTE_NO_PROFILE) ? "a process could not be sampled safely"
                                               : "short threads and processes get few";
}

void profile_table(struct table *table, const struct analysis *run)
{
    static const struct column COLUMNS[] = {
        NAME_COLUMN("profile"),
        COLUMN("CPU", 18),
        COLUMN("share", 8),
        SUFFIX_COLUMN,
    };
    const struct profile *profile = &run->profile;
    if (!profile->samples)
        return;
    int64_t whole = sum64(profile->stacks.total, misses_much(run) ? profile->unsampled_ns : 0);
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    void **sorted = map_sorted(&profile->functions, by_own_time);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function_weight *function = sorted[i];
        const struct function_weight *first = sorted[0];
        if (!function->own || (!table->is_full && ratio(function->own, first->own) < SLIGHT_SHARE))
            break;
        bool has_line = function->frame && function->frame->file;
        if (has_line ? !table_add_frame(table, &run->sites, function->frame, ABSENT)
                     : !table_add_row(table, map_key(function)))
            continue;
        cell_duration(table, function->own);
        cell_share(table, function->own, whole);
        library_cell(table, function);
    }
    free(sorted);
    if (misses_much(run))
        table_add_note(table, false, "%s of CPU time (%s) had no samples: %s.",
                       label_duration(profile->unsampled_ns).s,
                       label_percent(ratio(profile->unsampled_ns, whole)).s, why_unsampled(run));
    if (profile->samples < FEW_SAMPLES)
        table_add_note(table, false, "From only %" PRId64 " %s, so the shares are rough.",
                       profile->samples, plural(profile->samples, "sample", "samples"));
}

void no_profile_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    if (!run->run.profile || run->profile.samples)
        return;
    put_label(out, style, "profile");
    buffer_printf(out, "no samples: %s\n",
                  analysis_note(run, NOTE_NO_PROFILE) ? "the job could not be sampled safely"
                  : run->coverage != RUN_COVERED_FULL
                      ? "they need the shim, which did not reach every process"
                      : "no thread used 10 ms of CPU time");
}

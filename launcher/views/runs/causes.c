/* Why the sides differ. Each function of CAUSES adds a line, or nothing if it has no answer. */
#include "base/utf8.h"
#include "views/runs/comparison.h"

#define NAME_WIDTH 72
#define NAMED_FROM_SHARE 0.1
#define MOST_SHARE 0.5
#define ALL_FROM_SHARE 1.005          /* what would round to more than 100% */
#define KERNEL_NAMED_FROM_SHARE 0.001 /* of the wall time, most of which may be start-up */

/* The part of the change in wall time that this much accounts for. 0 where that would mean nothing:
 * if the wall time hardly moved, or a harness chose it. */
static double share_of_wall(const struct comparison *comparison, double ns)
{
    const struct row *wall = &comparison->wall;
    const struct row *result = compare_main_result(comparison);
    bool moved = wall->contrast.noise == NOISE_BEYOND || row_is_notable(wall);
    return moved && !(result && result->from_harness) ? ns / wall->change : 0;
}

/* A share is above the whole where something else changed the other way. */
static struct label label_share(double share)
{
    return share >= ALL_FROM_SHARE ? (struct label){"all"} : label_percent(share);
}

/* "function parse  +221 ms, 99% of the change", without the newline. */
static void put_cause(struct buffer *out, const char *prefix, const struct row *row, double share)
{
    buffer_puts(out, prefix);
    utf8_show_short(out, row->name, NAME_WIDTH);
    buffer_printf(out, "  %s", row_signed_label(row, row->change).s);
    if (share >= NAMED_FROM_SHARE)
        buffer_printf(out, ", %s of the change", label_share(share).s);
    else
        buffer_printf(out, ", from %s to %s", row_label(row, row->before.median).s,
                      row_label(row, row->after.median).s);
}

/* The rows are in the order of their changes. */
static const struct row *most_changed(const struct comparison *comparison, enum row_kind kind)
{
    buffer_each (const struct row, row, &comparison->rows)
        if (row->kind == kind && row_is_notable(row))
            return row;
    return NULL;
}

/* If only --what-if differs, that is the cause of the whole difference. */
static void timed_calls(struct buffer *out, const struct comparison *comparison)
{
    const struct analysis *before = comparison->before.items[0];
    const struct analysis *after = comparison->after.items[0];
    const struct row *cause = compare_main_cause(comparison);
    double share = cause ? share_of_wall(comparison, cause->change) : 0;
    if (!cause || share < NAMED_FROM_SHARE ||
        (runs_share_command(before, after) && !text_equal(before->run.what_if, after->run.what_if)))
        return;
    put_cause(out, "", cause, share);
    if (cause == &comparison->causes[CAUSE_TRIMMING] &&
        magnitude(comparison->refault.change) >= MILLISECOND)
        buffer_puts(out, ", with an estimate for faulting back what trims released");
    buffer_putc(out, '\n');
}

/* The user asked about these, so one that changed is named even if the wall time did not. */
static void timed_function(struct buffer *out, const struct comparison *comparison)
{
    const struct row *function = compare_main_function(comparison);
    double share = function ? share_of_wall(comparison, function->change) : 0;
    if (share < NAMED_FROM_SHARE)
        function = share_of_wall(comparison, comparison->wall.change) > 0
                       ? NULL
                       : most_changed(comparison, ROW_FUNCTION);
    if (!function)
        return;
    put_cause(out, "function ", function, share);
    struct row calls = compare_function_calls(comparison, function);
    if (row_is_notable(&calls))
        buffer_printf(out, "; its calls went from %.0f to %.0f", calls.before.median,
                      calls.after.median);
    buffer_putc(out, '\n');
}

/* CUDA spins while it waits, so the profile would blame the wait for a slower kernel. */
static void profile(struct buffer *out, const struct comparison *comparison)
{
    const struct row *waits = &comparison->causes[CAUSE_GPU_WAIT];
    if (waits->comparable && share_of_wall(comparison, waits->change) >= MOST_SHARE)
        return;
    const struct profile_cause *cause = &comparison->profile;
    if (!cause->function) {
        if (cause->has_profiles && row_is_notable(&comparison->cpu))
            buffer_puts(out, "no single function stands out in the profile\n");
        return;
    }
    frame_show(out, cause->function->frame, false, NAME_WIDTH);
    buffer_printf(out, "  %s of CPU, %s of the change%s",
                  row_signed_label(&comparison->cpu, cause->change_ns).s,
                  label_share(cause->share).s, cause->library.size ? ", mostly in " : "");
    utf8_show_short(out, cause->library, NAME_WIDTH);
    buffer_putc(out, '\n');
}

static void kernel(struct buffer *out, const struct comparison *comparison)
{
    const struct row *row = most_changed(comparison, ROW_KERNEL);
    if (!row || magnitude(row->change) < KERNEL_NAMED_FROM_SHARE * comparison->wall.before.median)
        return;
    put_cause(out, "kernel ", row, share_of_wall(comparison, row->change));
    buffer_putc(out, '\n');
}

/* The function that has most of the change in the peak, at its line on the side that has more. */
static void peak_site(struct buffer *out, const struct comparison *comparison)
{
    const struct row *peak = compare_memory(comparison);
    const struct row *most = NULL;
    buffer_each (const struct row, row, &comparison->rows)
        if (!most && row->kind == ROW_PEAK_SITE && row_is_notable(peak) && row_is_notable(row) &&
            row->change / peak->change >= MOST_SHARE)
            most = row;
    struct runs larger = peak->change > 0 ? comparison->after : comparison->before;
    const struct function_weight *function = NULL;
    for (size_t i = 0; most && !function && i < larger.count; i++)
        function = map_find(&larger.items[i]->holders.functions, most->name);
    if (!function)
        return;
    frame_show(out, function->frame, false, NAME_WIDTH);
    buffer_printf(out, "  %s held at the peak, %s of the change\n",
                  row_signed_label(most, most->change).s,
                  label_share(most->change / peak->change).s);
}

/* Comes last of those about time, and speaks only if no cause was found. */
static void unseen_calls(struct buffer *out, const struct comparison *comparison)
{
    if (out->size || share_of_wall(comparison, comparison->wall.change) <= 0)
        return;
    if (!comparison->causes[CAUSE_ALL].comparable)
        buffer_puts(out, "the part of calls is unknown: they could not be seen on both sides\n");
    else if (comparison->counts_on_one_side)
        buffer_puts(out, "the part of copies and GPU waits is unknown: only one side saw them\n");
}

void causes_put(struct buffer *out, const struct comparison *comparison)
{
    static void (*const CAUSES[])(struct buffer *, const struct comparison *) = {
        timed_calls, timed_function, profile, kernel, unseen_calls, peak_site,
    };
    for (size_t i = 0; i < COUNT_OF(CAUSES); i++)
        CAUSES[i](out, comparison);
}

/* The first line of a comparison. */
#include <ctype.h>

#include "base/utf8.h"
#include "views/text/comparison.h"

#define COMMAND_WIDTH 64
#define NAME_WIDTH 88
#define SHARED_START_MAX 32 /* of two long commands, before their shared arguments are left out */
#define CAUSE_NAMED_FROM_SHARE 0.1
#define KERNEL_NAMED_FROM_SHARE 0.001 /* of the wall time, most of which may be start-up */
#define MAIN_CAUSE_FROM_SHARE 0.5

static void put_failure(struct buffer *out, const char *side, struct runs runs)
{
    size_t failed = compare_count_failed(runs);
    if (!failed)
        return;
    struct analysis *const *first = runs.items;
    while (!run_has_failed(*first))
        first++;
    buffer_printf(out, "%s, the command ", side);
    if ((*first)->complete || (*first)->running)
        put_outcome(out, *first);
    else
        buffer_puts(out, "left an incomplete timeline");
    if (runs.count > 1)
        buffer_printf(out, " (%zu of %zu runs failed)", failed, runs.count);
    buffer_puts(out, ". ");
}

/* How many arguments after the program to leave out, so that the first that differs is seen. */
static size_t arguments_to_skip(struct text_list a, struct text_list b)
{
    size_t same = 0;
    size_t width = 0;
    for (; same < a.count && same < b.count && text_equal(a.items[same], b.items[same]); same++)
        width += a.items[same].size + 1;
    return width > SHARED_START_MAX && (same < a.count || same < b.count) ? same - 1 : 0;
}

/* The end of a long path tells programs apart better than its start. */
static void put_word(struct buffer *out, struct text word)
{
    const char *end = word.data + word.size;
    const char *slash =
        word.size > SHARED_START_MAX ? memchr(end - SHARED_START_MAX, '/', SHARED_START_MAX) : NULL;
    if (!word.size || memchr(word.data, ' ', word.size))
        buffer_printf(out, "'%.*s'", TEXT_ARGS(word));
    else if (slash)
        buffer_printf(out, "…%.*s", (int)(end - slash), slash);
    else
        buffer_put(out, word);
}

static void put_side(struct buffer *out, const struct analysis *run, size_t skipped)
{
    struct text_list argv = run->run.argv;
    struct buffer whole = {0};
    for (size_t i = 0; i < argv.count; i += i ? 1 : 1 + skipped) {
        buffer_puts(&whole, i ? " " : "");
        put_word(&whole, argv.items[i]);
        buffer_puts(&whole, !i && skipped ? " …" : "");
    }
    utf8_show_short(out, buffer_text(&whole), COMMAND_WIDTH);
    buffer_free(&whole);
}

static void put_what_if(struct buffer *out, const struct analysis *run, const char *otherwise)
{
    buffer_puts(out, run->run.what_if.size ? " with --what-if " : otherwise);
    utf8_show_short(out, run->run.what_if, COMMAND_WIDTH);
}

static void put_commands(struct buffer *out, const struct analysis *before,
                         const struct analysis *after)
{
    bool same = runs_share_command(before, after);
    size_t skipped = arguments_to_skip(before->run.argv, after->run.argv);
    put_side(out, before, skipped);
    if (same && text_equal(before->run.what_if, after->run.what_if)) {
        put_what_if(out, before, "");
        buffer_puts(out, ", before and after: ");
        return;
    }
    put_what_if(out, before, same ? " as it is" : "");
    buffer_puts(out, same ? " →" : " → ");
    if (!same)
        put_side(out, after, skipped);
    put_what_if(out, after, same ? " as it is" : "");
    buffer_puts(out, ": ");
}

static void put_change(struct buffer *out, const struct row *row)
{
    const struct contrast *contrast = &row->contrast;
    size_t start = out->size;
    buffer_puts(out, row->kind == ROW_FUNCTION ? "The time in " : "");
    utf8_show_short(out, row->name, NAME_WIDTH);
    if (row->kind == ROW_TOTAL)
        out->data[start] = (char)toupper((unsigned char)out->data[start]);
    buffer_printf(out, " went from %s to %s (%s)", row_label(row, row->before.median).s,
                  row_label(row, row->after.median).s, row_signed_label(row, row->change).s);
    if (contrast->noise == NOISE_WITHIN)
        buffer_puts(out, ", which is within noise");
    else if (isfinite(contrast->ratio))
        buffer_printf(out, ", a ratio of %s", label_ratio(contrast->ratio).s);
    if (isfinite(contrast->interval.high))
        buffer_printf(out, " (%s95%%: %s to %s)", contrast->noise == NOISE_WITHIN ? "ratio, " : "",
                      label_ratio(contrast->interval.low).s,
                      label_ratio(contrast->interval.high).s);
    buffer_puts(out, ". ");
}

static void put_main_cause(struct buffer *out, const struct comparison *comparison)
{
    const struct row *wall = &comparison->wall;
    const struct row *cause = compare_main_cause(comparison);
    if (!cause)
        return;
    double share = magnitude(wall->change) > 0 ? cause->change / wall->change : 0;
    if (share >= CAUSE_NAMED_FROM_SHARE)
        buffer_printf(out, "%s is %.*s: %s, %s of the change. ",
                      share >= MAIN_CAUSE_FROM_SHARE ? "The main cause" : "One cause",
                      TEXT_ARGS(cause->name), row_signed_label(wall, cause->change).s,
                      label_percent(share).s);
}

/* If only --what-if differs, it is the cause of the whole difference. */
static bool is_a_what_if(const struct comparison *comparison)
{
    if (!comparison->before.count || !comparison->after.count)
        return false;
    const struct analysis *before = comparison->before.items[0];
    const struct analysis *after = comparison->after.items[0];
    return runs_share_command(before, after) &&
           !text_equal(before->run.what_if, after->run.what_if);
}

static void put_timed_calls(struct buffer *out, const struct comparison *comparison)
{
    const struct row *wall = &comparison->wall;
    const struct row *all = &comparison->causes[CAUSE_ALL];
    if (wall->contrast.noise == NOISE_WITHIN || is_a_what_if(comparison))
        return;
    if (!all->comparable) {
        buffer_puts(out,
                    "Calls could not be seen on both sides, so their part in that is unknown. ");
        return;
    }
    if (comparison->counts_on_one_side)
        buffer_puts(out, "Copies and waits for the GPU were seen on one side only, so their part "
                         "in that is unknown. ");
    if (all->before.max <= 0 && all->after.max <= 0)
        return;
    bool estimated = magnitude(comparison->refault.change) >= MILLISECOND;
    buffer_printf(out, "Timed calls%s account for %s of that; %s lies outside them. ",
                  estimated ? ", with an estimate for faulting back what trims released," : "",
                  row_signed_label(wall, all->change).s,
                  row_signed_label(wall, wall->change - all->change).s);
    put_main_cause(out, comparison);
}

static void put_main_function(struct buffer *out, const struct comparison *comparison)
{
    const struct row *wall = &comparison->wall;
    const struct row *function = compare_main_function(comparison);
    double share = function ? function->change / wall->change : 0;
    if (!function || share < CAUSE_NAMED_FROM_SHARE) {
        buffer_puts(out, "No timed function is seen to account for the change. ");
        return;
    }
    buffer_puts(out, "The function ");
    utf8_show_short(out, function->name, NAME_WIDTH);
    buffer_printf(out, " accounts for %s, %s of the change",
                  row_signed_label(wall, function->change).s, label_percent(share).s);
    struct row calls = compare_function_calls(comparison, function);
    if (row_is_notable(&calls))
        buffer_printf(out, "; its calls went from %.0f to %.0f", calls.before.median,
                      calls.after.median);
    buffer_puts(out, ". ");
}

/* Where the wall time hardly moved, shares of its change mean nothing. The user still asked about
 * these functions, so the largest change among them is given. */
static void put_functions(struct buffer *out, const struct comparison *comparison)
{
    const struct row *wall = &comparison->wall;
    bool wall_moved = wall->contrast.noise == NOISE_BEYOND || row_is_notable(wall);
    buffer_each (const struct row, row, &comparison->rows) {
        if (row->kind != ROW_FUNCTION || !row->comparable || !(wall_moved || row_is_notable(row)))
            continue;
        if (wall_moved)
            put_main_function(out, comparison);
        else
            put_change(out, row);
        return;
    }
}

/* The rows are in the order of their changes. */
static void put_main_kernel(struct buffer *out, const struct comparison *comparison)
{
    const struct row *wall = &comparison->wall;
    buffer_each (const struct row, row, &comparison->rows) {
        if (row->kind != ROW_KERNEL || !row_is_notable(row))
            continue;
        double share = row_is_notable(wall) ? row->change / wall->change : 0;
        if (share < CAUSE_NAMED_FROM_SHARE &&
            magnitude(row->change) < KERNEL_NAMED_FROM_SHARE * wall->before.median)
            return;
        buffer_puts(out, "The kernel ");
        utf8_show_short(out, row->name, NAME_WIDTH);
        buffer_printf(out, " went from %s to %s (%s)", row_label(row, row->before.median).s,
                      row_label(row, row->after.median).s, row_signed_label(row, row->change).s);
        if (share >= CAUSE_NAMED_FROM_SHARE)
            buffer_printf(out, ", %s of the change", label_percent(share).s);
        buffer_puts(out, ". ");
        return;
    }
}

static void put_profile_cause(struct buffer *out, const struct comparison *comparison)
{
    const struct profile_cause *cause = &comparison->profile;
    if (cause->function) {
        struct buffer name = {0};
        frame_put(&name, cause->function->frame, false);
        utf8_show_short(out, buffer_text(&name), NAME_WIDTH);
        buffer_free(&name);
        buffer_printf(out, ": %s of CPU, %s of the change",
                      row_signed_label(&comparison->cpu, cause->change_ns).s,
                      label_percent(cause->share).s);
        buffer_puts(out, cause->library.size ? ", mostly in " : "");
        utf8_show_short(out, cause->library, NAME_WIDTH);
        buffer_puts(out, ". ");
    } else if (cause->has_profiles && row_is_notable(&comparison->cpu)) {
        buffer_puts(out, "No single function stands out in the profile. ");
    }
}

static void put_other_results(struct buffer *out, const struct comparison *comparison,
                              const struct row *lead)
{
    size_t others = 0;
    size_t changed = 0;
    buffer_each (const struct row, row, &comparison->rows) {
        bool counts = row->from_harness && row->comparable && row != lead;
        others += counts;
        changed += counts && row->contrast.noise == NOISE_BEYOND;
    }
    if (changed)
        buffer_printf(out, "%zu more of the %zu results changed beyond noise. ", changed,
                      others + 1);
    else if (others && lead->contrast.noise != NOISE_UNKNOWN)
        buffer_puts(out, "No other result changed beyond noise. ");
    buffer_puts(out, "A harness chooses how often to repeat, so its wall time says little. ");
}

void comparison_explain(struct buffer *out, const struct comparison *comparison)
{
    put_failure(out, "After", comparison->after);
    put_failure(out, "Before", comparison->before);
    if (comparison->before.count && comparison->after.count)
        put_commands(out, comparison->before.items[0], comparison->after.items[0]);
    const struct row *lead = compare_lead(comparison);
    put_change(out, lead);
    if (lead->from_harness) {
        put_other_results(out, comparison, lead);
    } else {
        if (lead != &comparison->wall)
            put_change(out, &comparison->wall);
        /* On a busy machine, CPU time can show a change that waiting for a CPU hides. */
        if (comparison->wall.contrast.noise == NOISE_WITHIN && row_is_notable(&comparison->cpu))
            put_change(out, &comparison->cpu);
        put_timed_calls(out, comparison);
        put_functions(out, comparison);
    }
    put_profile_cause(out, comparison);
    put_main_kernel(out, comparison);
    if (lead != &comparison->peak && row_is_notable(&comparison->peak))
        put_change(out, &comparison->peak);
    out->size--; /* each sentence ends with a space */
}

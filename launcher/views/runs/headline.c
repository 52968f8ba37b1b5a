/* The top of a comparison: the answer in a few words, then the commands, the cause and the gate. */
#include "base/utf8.h"
#include "views/runs/comparison.h"

#define COMMAND_WIDTH 64
#define NAME_WIDTH 60
#define SHARED_START_MAX 32 /* of two long commands, before their shared arguments are left out */
#define SAME_WITHIN_SHARE 0.05

static bool is_same(const struct row *row)
{
    struct interval interval = row->contrast.interval;
    bool is_vague = row->contrast.noise == NOISE_WITHIN &&
                    (interval.low < 1 - SAME_WITHIN_SHARE || interval.high > 1 + SAME_WITHIN_SHARE);
    return !row_is_notable(row) && !is_vague;
}

/* "1.84× slower". The interval is of that same factor. */
static void put_factor(struct buffer *out, const struct row *row, const char *word, bool in_full)
{
    const struct contrast *contrast = &row->contrast;
    bool fell = contrast->ratio < 1;
    if (!(contrast->ratio > 0)) {
        buffer_printf(out, "from %s to %s", row_label(row, row->before.median).s,
                      row_label(row, row->after.median).s);
        return;
    }
    buffer_printf(out, "%s× %s", label_ratio(row_factor(row)).s, word);
    if (in_full && isfinite(contrast->interval.high))
        buffer_printf(out, " (95%%: %s to %s)",
                      label_ratio(fell ? 1 / contrast->interval.high : contrast->interval.low).s,
                      label_ratio(fell ? 1 / contrast->interval.low : contrast->interval.high).s);
}

static void put_speed(struct buffer *out, const struct comparison *comparison)
{
    const struct row *result = compare_main_result(comparison);
    const struct row *row = result ? result : &comparison->wall;
    bool moved = row->contrast.noise == NOISE_BEYOND || row_is_notable(row);
    if (result && moved) {
        utf8_show_short(out, row->name, NAME_WIDTH);
        buffer_putc(out, ' ');
    }
    if (moved)
        put_factor(out, row, row_got_worse(row) ? "slower" : "faster", true);
    else if (is_same(row))
        buffer_puts(out, result ? "same results" : "same time");
    else
        buffer_printf(out, "no clear change in %s (95%%: %s to %s)", result ? "results" : "time",
                      label_ratio(row->contrast.interval.low).s,
                      label_ratio(row->contrast.interval.high).s);
}

static void put_amount(struct buffer *out, const struct row *row, const char *noun)
{
    buffer_puts(out, ", ");
    put_factor(out, row, row->change > 0 ? "more" : "less", false);
    buffer_printf(out, " %s", noun);
}

/* CPU time can show a change that waiting for a CPU hides. */
static void put_change(struct buffer *out, const struct comparison *comparison)
{
    const struct row *result = compare_main_result(comparison);
    const struct row *peak = compare_memory(comparison);
    put_speed(out, comparison);
    if (result && !row_is_notable(result) && row_is_notable(&comparison->wall))
        put_amount(out, &comparison->wall, "wall time");
    if (!result && !row_is_notable(&comparison->wall) &&
        row_is_material(comparison, &comparison->cpu))
        put_amount(out, &comparison->cpu, "CPU time");
    if (row_is_notable(peak))
        put_amount(out, peak, "memory");
    else if (peak->comparable)
        buffer_puts(out, is_same(peak) || magnitude(peak->change) < NOTABLE_BYTES
                             ? ", same memory"
                             : ", no clear change in memory");
    const struct row *lead = compare_lead(comparison);
    if (lead->kind == ROW_METRIC && !lead->is_result) {
        buffer_puts(out, "; ");
        utf8_show_short(out, lead->name, NAME_WIDTH);
        buffer_putc(out, ' ');
        put_factor(out, lead, lead->change > 0 ? "higher" : "lower", false);
    }
}

/* Returns whether any run failed. */
static bool put_failure(struct buffer *out, const char *side, struct runs runs)
{
    size_t failed = compare_count_failed(runs);
    if (!failed)
        return false;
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
    return true;
}

/* The speed of a side that failed is not news. */
void comparison_explain(struct buffer *out, const struct comparison *first)
{
    const struct comparison *most = first;
    size_t sides = 1;
    comparison_each (comparison, first) {
        if (put_failure(out, comparison->after_name, comparison->after))
            return;
        if (row_factor(compare_lead(comparison)) > row_factor(compare_lead(most)))
            most = comparison;
        sides++;
    }
    if (put_failure(out, first->before_name, first->before))
        return;
    if (first->next)
        buffer_printf(out, "of %zu sides, %s differs most from %s: ", sides, most->after_name,
                      most->before_name);
    put_change(out, most);
    buffer_puts(out, compare_machine_was_busy(first) ? "; measured on a busy machine" : "");
}

/* How many arguments after the program to leave out, so that the first that differs is seen. */
static size_t arguments_to_skip(const struct comparison *first)
{
    struct text_list a = first->before.items[0]->run.argv;
    size_t fewest = SIZE_MAX;
    comparison_each (comparison, first) {
        struct text_list b = comparison->after.items[0]->run.argv;
        size_t same = 0;
        size_t width = 0;
        for (; same < a.count && same < b.count && text_equal(a.items[same], b.items[same]); same++)
            width += a.items[same].size + 1;
        if (same < a.count || same < b.count)
            fewest = min_size(fewest, width > SHARED_START_MAX ? same - 1 : 0);
    }
    return fewest == SIZE_MAX ? 0 : fewest;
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

size_t put_side(struct buffer *out, const struct run_event *run, size_t skipped)
{
    struct buffer whole = {0};
    buffer_printf(&whole, "%.*s%s", TEXT_ARGS(run->each), run->each.size ? " " : "");
    for (size_t i = 0; i < run->argv.count; i += i ? 1 : 1 + skipped) {
        buffer_puts(&whole, i ? " " : "");
        put_word(&whole, run->argv.items[i]);
        buffer_puts(&whole, !i && skipped ? " …" : "");
    }
    size_t width = utf8_show_short(out, buffer_text(&whole), COMMAND_WIDTH);
    buffer_free(&whole);
    width +=
        utf8_show_short(out, text_of(run->what_if.size ? " with --what-if " : ""), COMMAND_WIDTH);
    return width + utf8_show_short(out, run->what_if, COMMAND_WIDTH);
}

static void put_two_sides(struct buffer *out, const struct comparison *comparison,
                          const struct style *style)
{
    const struct row *row = compare_main_result(comparison);
    row = row ? row : &comparison->wall;
    struct buffer lines[2] = {0};
    size_t skipped = arguments_to_skip(comparison);
    size_t widths[] = {put_side(&lines[0], &comparison->before.items[0]->run, skipped),
                       put_side(&lines[1], &comparison->after.items[0]->run, skipped)};
    for (int side = 0; side < 2; side++) {
        put_label(out, style, side ? "after" : "before");
        buffer_printf(out, "%s%*s   %s\n", buffer_string(&lines[side]),
                      (int)(widths[!side] - min_size(widths[0], widths[1])), "",
                      row_label(row, (side ? row->after : row->before).median).s);
        buffer_free(&lines[side]);
    }
}

static bool is_named_by_value(const char *name)
{
    return strchr(name, '=');
}

/* A side of --each needs no line if the table names it by its value. */
static void put_many_sides(struct buffer *out, const struct comparison *first,
                           const struct style *style)
{
    const struct run_event *reference = &first->before.items[0]->run;
    size_t skipped = arguments_to_skip(first);
    put_label(out, style, is_named_by_value(first->before_name) ? "first" : first->before_name);
    put_side(out, reference, skipped);
    buffer_putc(out, '\n');
    comparison_each (comparison, first) {
        const struct run_event *run = &comparison->after.items[0]->run;
        if (is_named_by_value(comparison->after_name))
            continue;
        put_label(out, style, comparison->after_name);
        put_side(out, run, skipped);
        buffer_putc(out, '\n');
    }
}

static void put_other_results(struct buffer *out, const struct comparison *comparison)
{
    size_t all = 0;
    size_t slower = 0;
    size_t faster = 0;
    buffer_each (const struct row, row, &comparison->rows) {
        all += row->is_result && row->comparable;
        if (row->is_result && row_is_notable(row))
            ++*(row_got_worse(row) ? &slower : &faster);
    }
    if (all > 1)
        buffer_printf(out, "%zu slower, %zu faster, %zu with no clear change\n", slower, faster,
                      all - slower - faster);
}

/* The label stands before the first of the lines that `put` gives for the sides. */
static void put_labelled(struct buffer *out, const struct comparison *first,
                         const struct style *style, const char *label,
                         void (*put)(struct buffer *, const struct comparison *))
{
    comparison_each (comparison, first) {
        struct buffer lines = {0};
        put(&lines, comparison);
        for (const char *line = buffer_string(&lines), *end; (end = strchr(line, '\n'));
             line = end + 1, label = "") {
            put_label(out, style, label);
            if (first->next)
                buffer_printf(out, "%s  ", comparison->after_name);
            buffer_append(out, line, (size_t)(end + 1 - line));
        }
        buffer_free(&lines);
    }
}

void comparison_put_lines(struct buffer *out, const struct comparison *first,
                          const struct style *style)
{
    (first->next ? put_many_sides : put_two_sides)(out, first, style);
    put_labelled(out, first, style, "results", put_other_results);
    put_labelled(out, first, style, "cause", causes_put);
    put_labelled(out, first, style, "gate", judged_put);
    if (judged_lack_results(first))
        buffer_puts(out, INDENT "no result of a harness was among these\n");
}

/* A limit is judged on the medians. What cannot be judged does not pass. */
#include "analysis/compare/gate.h"

#include "base/units.h"
#include "base/utf8.h"

#define ROUNDING 1e-9
#define RESULTS_NAMED 5 /* of those over the limit, and of those excused */

PRINTF_LIKE(2)
static void add_reason(struct comparison *comparison, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);
    utf8_show(&comparison->gate_reasons, buffer_text(&text));
    buffer_putc(&comparison->gate_reasons, '\n');
    buffer_free(&text);
}

static double worsening(const struct row *row, bool on_fall)
{
    return on_fall ? -row->change : row->change;
}

static bool exceeds(const struct row *row, double share, bool on_fall)
{
    return row->comparable &&
           worsening(row, on_fall) > magnitude(row->before.median) * share * (1 + ROUNDING);
}

static void judge_row(struct comparison *comparison, const struct row *row, double share,
                      bool on_fall)
{
    if (!exceeds(row, share, on_fall))
        return;
    double base = magnitude(row->before.median);
    struct buffer text = {0};
    buffer_printf(&text, "%.*s %s ", TEXT_ARGS(row->name), on_fall ? "fell" : "grew");
    if (base > 0)
        buffer_printf(&text, "by %.1f%%", 100 * worsening(row, on_fall) / base);
    else
        buffer_puts(&text, "from 0");
    buffer_printf(&text, ", more than %s%%", label_number(100 * share).s);
    if (row->contrast.noise == NOISE_WITHIN) {
        add_reason(comparison, "excused: %s, but within noise; more runs are needed to tell",
                   buffer_string(&text));
    } else {
        add_reason(comparison, "over the limit: %s", buffer_string(&text));
        comparison->gate = GATE_FAILED;
    }
    buffer_free(&text);
}

static void cannot_judge(struct comparison *comparison, struct text metric, const char *problem)
{
    add_reason(comparison, "cannot pass the limit: the metric %.*s %s", TEXT_ARGS(metric), problem);
    comparison->gate = GATE_FAILED;
}

static void judge_metric(struct comparison *comparison, const struct limit *limit)
{
    const struct row *found = NULL;
    buffer_each (const struct row, row, &comparison->rows)
        if (row->kind == ROW_METRIC && text_equal(row->name, limit->metric))
            found = row;
    if (!found)
        cannot_judge(comparison, limit->metric, "is on neither side; --export-json has the names");
    else if (found->units_differ)
        cannot_judge(comparison, limit->metric, "has units that cannot be converted");
    else if (!found->comparable)
        cannot_judge(comparison, limit->metric,
                     found->before.runs ? "is missing after" : "is missing before");
    else
        judge_row(comparison, found, limit->share, limit->on_fall);
}

static bool has_own_limit(const struct buffer *limits, const struct row *row)
{
    buffer_each (const struct limit, limit, limits)
        if (text_equal(limit->metric, row->name) && limit->on_fall == row->higher_is_better)
            return true;
    return false;
}

/* A harness's results that are within noise, or else the others. */
static void judge_results(struct comparison *comparison, const struct buffer *limits, double share,
                          bool noisy)
{
    size_t count = 0;
    buffer_each (const struct row, row, &comparison->rows)
        if (row->from_harness && (row->contrast.noise == NOISE_WITHIN) == noisy &&
            exceeds(row, share, row->higher_is_better) && !has_own_limit(limits, row) &&
            count++ < RESULTS_NAMED)
            judge_row(comparison, row, share, row->higher_is_better);
    if (count > RESULTS_NAMED)
        add_reason(comparison, "%s: %zu more", noisy ? "excused" : "over the limit",
                   count - RESULTS_NAMED);
}

/* A pull request may remove a benchmark. But with no result to judge, a pass would mean nothing. */
static void judge_missing_results(struct comparison *comparison)
{
    size_t judged = 0;
    size_t lost = 0;
    const struct row *first = NULL;
    buffer_each (const struct row, row, &comparison->rows) {
        judged += row->from_harness && row->comparable;
        if (row->from_harness && !row->comparable && row->before.runs && !lost++)
            first = row;
    }
    if (!first)
        return;
    add_reason(comparison, "%s: %zu of %zu results have no match after, such as %.*s",
               judged ? "not judged" : "cannot pass the limit", lost, lost + judged,
               TEXT_ARGS(first->name));
    if (!judged)
        comparison->gate = GATE_FAILED;
}

static void judge_all(struct comparison *comparison, const struct buffer *limits, double share)
{
    judge_results(comparison, limits, share, false);
    judge_results(comparison, limits, share, true);
    judge_missing_results(comparison);
    judge_row(comparison, &comparison->wall, share, false);
    judge_row(comparison, &comparison->peak, share, false);
}

void gate_judge(struct comparison *comparison, const struct buffer *limits)
{
    if (!limits->size)
        return;
    comparison->gate = GATE_PASSED;
    /* A job that crashes early is quick and small, which must not pass for good news. */
    if (!compare_count_failed(comparison->before) && compare_count_failed(comparison->after)) {
        add_reason(comparison,
                   "cannot pass the limit: runs failed or are incomplete after, and none before");
        comparison->gate = GATE_FAILED;
    }
    const struct limit *general = NULL; /* the last one given applies */
    buffer_each (const struct limit, limit, limits) {
        if (limit->metric.size)
            judge_metric(comparison, limit);
        else
            general = limit;
    }
    if (general)
        judge_all(comparison, limits, general->share);
}

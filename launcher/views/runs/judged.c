/* What --fail-over judged, by outcome. */
#include "analysis/compare/gate.h"
#include "base/utf8.h"
#include "views/runs/comparison.h"

#define NAMED_MAX 5 /* of each outcome */
#define NAME_WIDTH 60
#define LINE_WIDTH 90 /* past which no more passes are named */

static void put_name(struct buffer *out, const struct judgement *judgement)
{
    struct buffer name = {0};
    judgement_put_name(&name, judgement);
    utf8_show_short(out, buffer_text(&name), NAME_WIDTH);
    buffer_free(&name);
}

static void put_figures(struct buffer *out, const struct judgement *judgement)
{
    const struct row *row = judgement->row;
    double base = magnitude(row->before.median);
    if (base > 0)
        buffer_printf(out, " %+.1f%%", 100 * row->change / base);
    else
        buffer_printf(out, " %s from 0", row_signed_label(row, row->change).s);
    buffer_printf(out, " (limit %s%%)", label_number(judgement->limit).s);
    if (judgement->outcome != OUTCOME_INCONCLUSIVE)
        return;
    if (judgement->runs_needed == RUNS_ESTIMATE_MAX)
        buffer_printf(out, "; even %d runs may not decide", RUNS_ESTIMATE_MAX);
    else if (judgement->runs_needed)
        buffer_printf(out, "; about %zu runs would decide", judgement->runs_needed);
    else
        buffer_puts(out, "; more runs would decide");
}

static void put_judgement(struct buffer *out, const struct judgement *judgement)
{
    put_name(out, judgement);
    if (judgement->reason)
        buffer_printf(out, " (%s)", judgement->reason);
    else if (judgement->outcome != OUTCOME_PASSED)
        put_figures(out, judgement);
    if (judgement->row && row_count_changed(judgement->row))
        buffer_printf(out, " (%s)", row_count_label(judgement->row).s);
}

/* Passes share a line, and the others have one each. */
static void put_outcome_lines(struct buffer *out, const struct comparison *comparison,
                              enum outcome outcome)
{
    size_t start = out->size;
    size_t named = 0;
    size_t rest = 0;
    buffer_each (const struct judgement, judgement, &comparison->judged) {
        if (judgement->outcome != outcome)
            continue;
        bool shares = outcome == OUTCOME_PASSED;
        if (shares ? out->size - start > LINE_WIDTH : named == NAMED_MAX) {
            rest++;
            continue;
        }
        if (named++)
            buffer_puts(out, shares ? ", " : "\n");
        if (named == 1 || !shares)
            buffer_printf(out, "%s: ", OUTCOME_NAMES[outcome]);
        put_judgement(out, judgement);
    }
    if (rest)
        buffer_printf(out, ", and %zu more", rest);
    buffer_puts(out, named ? "\n" : "");
}

void judged_put(struct buffer *out, const struct comparison *comparison)
{
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        put_outcome_lines(out, comparison, outcome);
}

bool judged_lack_results(const struct comparison *first)
{
    comparison_each (comparison, first)
        buffer_each (const struct judgement, judgement, &comparison->judged)
            if (judgement->row && judgement->row->is_result && judgement->row->comparable)
                return false;
    return first->judged.size > 0;
}

/* The answer first, then the table, then warnings about what else could differ between the sides.
 */
#include "views/text/comparison.h"

#include "analysis/what_if.h"

static void comparison_cells(struct table *table, const struct row *row)
{
    const struct contrast *contrast = &row->contrast;
    figure_cells(table, row, row->before);
    figure_cells(table, row, row->after);
    cell_printf(table, "%s",
                row->comparable     ? row_signed_label(row, row->change).s
                : row->units_differ ? "units differ"
                                    : "");
    cell_printf(table, "%s", isfinite(contrast->ratio) ? label_ratio(contrast->ratio).s : "");
    if (isfinite(contrast->interval.high))
        cell_printf(table, "(%s to %s)", label_ratio(contrast->interval.low).s,
                    label_ratio(contrast->interval.high).s);
    else
        cell_empty(table);
    cell_printf(table, "%s", contrast->noise == NOISE_WITHIN ? "within noise" : "");
}

static void put_what_if(struct buffer *out, struct runs changed, struct runs plain,
                        const struct style *style)
{
    const struct what_if *what_if = changed.count ? what_if_of(changed.items[0]) : NULL;
    if (!what_if)
        return;
    struct buffer text = {0};
    for (size_t i = 0; i < changed.count && !text.size; i++)
        what_if_doubt(&text, changed.items[i], plain);
    if (text.size) {
        put_warning(out, style, "%s", buffer_string(&text));
    } else {
        what_if_describe(&text, what_if);
        buffer_printf(out, "note: %s\n", buffer_string(&text));
    }
    buffer_free(&text);
}

static void put_caveats(struct buffer *out, const char *side, struct runs runs,
                        const struct style *style)
{
    size_t failed = compare_count_failed(runs);
    if (failed)
        put_warning(out, style,
                    "%s%zu of %zu runs failed or are incomplete, so they may have done less work.",
                    side, failed, runs.count);
    rows_put_gaps(out, side, runs, style);
}

/* A finding about a function of --time is shown in full even if both sides have it, since the user
 * asked about that function. */
static bool is_on_a_function(const struct finding *finding)
{
    return !strncmp(finding->text, "--time ", strlen("--time "));
}

static void put_new_findings(struct buffer *out, const struct comparison *comparison,
                             const struct style *style)
{
    struct runs earlier = {comparison->after.items, 0};
    for (; earlier.count < comparison->after.count; earlier.count++) {
        const struct analysis *run = earlier.items[earlier.count];
        buffer_each (const struct finding, finding, &run->findings)
            if (compare_is_new(comparison, run, finding->code) &&
                !runs_have_finding(earlier, finding->code))
                put_warning(out, style, "new: %s", finding->text);
            else if (!earlier.count && is_on_a_function(finding))
                put_warning(out, style, "%s", finding->text);
    }
}

/* Findings that both sides have do not explain a change, so only their codes are listed. */
static void put_shared_findings(struct buffer *out, const struct comparison *comparison)
{
    struct map named = {0};
    for (size_t i = 0; i < comparison->after.count; i++) {
        buffer_each (const struct finding, finding, &comparison->after.items[i]->findings) {
            struct text code = text_of(finding->code);
            if (is_on_a_function(finding))
                continue;
            if (map_find(&named, code) || !runs_have_finding(comparison->before, finding->code))
                continue;
            buffer_printf(out, "%s%s",
                          named.count ? ", " : "note: Found on both sides: ", finding->code);
            map_add(&named, code, 0);
        }
    }
    buffer_puts(out, named.count ? ". --report on one side says more.\n" : "");
    map_free(&named);
}

static void put_method(struct buffer *out, const struct comparison *comparison)
{
    if (comparison->wall.contrast.noise == NOISE_UNKNOWN)
        buffer_puts(out, "note: With a single run on a side, benchline cannot tell a change from "
                         "noise. Use --baseline, or compare folders of repeats.\n");
    else
        buffer_printf(out,
                      "note: Medians of %zu and %zu runs, ± their spread; ratios with their 95%% "
                      "intervals.\n",
                      comparison->before.count, comparison->after.count);
}

void comparison_build(struct document *document, const struct comparison *comparison)
{
    static const struct column COLUMNS[] = {
        TEXT_COLUMN("", 0),  COLUMN("before", 0), SUFFIX_COLUMN, COLUMN("after", 0), SUFFIX_COLUMN,
        COLUMN("change", 0), COLUMN("ratio", 0),  SUFFIX_COLUMN, SUFFIX_COLUMN,
    };
    comparison_explain(&document->headline, comparison);
    struct table *table = document_table(document, "comparison", "Comparison");
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    rows_add(table, comparison, comparison_cells);
    struct buffer *out = &document->text;
    const struct style *style = &document->style;
    put_caveats(out, "before: ", comparison->before, style);
    put_caveats(out, "after: ", comparison->after, style);
    put_new_findings(out, comparison, style);
    put_what_if(out, comparison->before, comparison->after, style);
    put_what_if(out, comparison->after, comparison->before, style);
    put_shared_findings(out, comparison);
    rows_put_window(out, "before: ", comparison->before);
    rows_put_window(out, "after: ", comparison->after);
    put_method(out, comparison);
    buffer_put(out, buffer_text(&comparison->gate_reasons));
}

void comparison_write(struct buffer *out, const struct comparison *comparison,
                      const struct style *style)
{
    struct document document = {.style = *style};
    comparison_build(&document, comparison);
    document_write(out, &document);
}

/* A row fails if its median is past the limit and its change is beyond noise. It passes if its
 * whole interval is within the limit, and is otherwise inconclusive. Figures that cannot be trusted
 * fail, whatever they say. */
#include "analysis/compare/gate.h"

#include <fnmatch.h>
#include <stdlib.h>

#define ROUNDING 1e-9

const char *const OUTCOME_NAMES[] = {"failed", "inconclusive", "passed", "not judged"};

/* Of the limits that cover a row, the most specific one applies. */
enum reach { REACH_GENERAL, REACH_PATTERN, REACH_EXACT };

struct rule {
    struct limit limit;
    enum reach reach;
    char *pattern;       /* for fnmatch */
    bool covers_results; /* that the runs before had */
    bool judges_result;  /* one that both sides have */
    bool judges_row;     /* likewise */
};

struct gate {
    struct comparison *comparison;
    struct buffer rules; /* struct rule */
    struct buffer title;
};

static void add(struct gate *gate, struct judgement judgement)
{
    buffer_append(&gate->comparison->judged, &judgement, sizeof judgement);
}

static void fail(struct gate *gate, struct text name, const char *reason)
{
    add(gate, (struct judgement){OUTCOME_FAILED, NULL, name, MISSING, .reason = reason});
}

/* The runs as a whole. */

static bool has_same_ending(struct runs runs, const struct analysis *run)
{
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *other = runs.items[i];
        if (other->complete == run->complete && other->exit.code == run->exit.code &&
            other->exit.signal == run->exit.signal && other->exit.timed_out == run->exit.timed_out)
            return true;
    }
    return false;
}

/* A job that fails early is quick and small, which must not pass for good news. */
static void judge_endings(struct gate *gate, bool series_stopped)
{
    struct runs before = gate->comparison->before;
    struct runs after = gate->comparison->after;
    bool is_new = false;
    for (size_t i = 0; i < after.count; i++)
        is_new |= run_has_failed(after.items[i]) && !has_same_ending(before, after.items[i]);
    if (compare_count_failed(after) * before.count > compare_count_failed(before) * after.count)
        fail(gate, text_of("runs"), "more of them failed or are incomplete than before");
    else if (is_new)
        fail(gate, text_of("runs"), "they failed in a way that none did before");
    else if (series_stopped)
        fail(gate, text_of("runs"), "the series stopped early: a run has a log and no timeline");
}

static bool has_error(struct runs runs, struct text name)
{
    for (size_t i = 0; i < runs.count; i++) {
        const struct losses *losses = map_find(&runs.items[i]->metrics.losses, name);
        if (losses && losses->errors)
            return true;
    }
    return false;
}

static bool has_row(const struct comparison *comparison, struct text name)
{
    for (size_t i = 0; i < compare_count_runs(comparison); i++)
        if (map_find(&compare_run_at(comparison, i)->metrics.by_name, name))
            return true;
    return false;
}

static bool asks_for_result(const struct gate *gate, const char *name)
{
    buffer_each (const struct rule, rule, &gate->rules)
        if (rule->reach == REACH_GENERAL ||
            (rule->reach == REACH_PATTERN && fnmatch(rule->pattern, name, 0) == 0))
            return true;
    return false;
}

/* Benchmarks that failed, and results of which no value at all could be read. */
static void judge_losses(struct gate *gate)
{
    const struct comparison *comparison = gate->comparison;
    struct map failed = {0};
    for (size_t i = 0; i < comparison->after.count; i++) {
        map_each (const struct losses, losses, &comparison->after.items[i]->metrics.losses) {
            struct text name = map_key(losses);
            bool broke = losses->errors && !has_error(comparison->before, name);
            bool unread = losses->of_result && !losses->errors && !has_row(comparison, name) &&
                          asks_for_result(gate, name.data);
            if ((broke || unread) && !map_find(&failed, name) && map_add(&failed, name, 0))
                fail(gate, name,
                     broke ? "it now reports an error" : "none of its values could be read");
        }
    }
    map_free(&failed);
}

/* A limit that is meant for many names cannot vouch for those that were not kept. */
static void judge_lost_names(struct gate *gate)
{
    bool lost = false;
    for (size_t i = 0; i < compare_count_runs(gate->comparison); i++) {
        const struct metrics *metrics = &compare_run_at(gate->comparison, i)->metrics;
        buffer_each (const struct rule, rule, &gate->rules)
            lost |= (rule->reach != REACH_EXACT && metrics->results_left_out) ||
                    (rule->reach == REACH_PATTERN && !rule->covers_results && metrics->left_out);
    }
    if (lost)
        fail(gate, text_of("metrics"), "there were too many names, so some were left out");
}

/* One row. */

static const char *doubt_in_run(const struct analysis *run, const struct row *row)
{
    if (row->kind == ROW_CALL && or_zero(run->exit.dropped))
        return "some calls were not recorded";
    if (row->kind != ROW_METRIC)
        return NULL;
    struct losses losses = metrics_losses(&run->metrics, row->name);
    if (losses.not_finite)
        return "some of its values were NaN or infinite";
    if (losses.refused)
        return "some of its values could not be read";
    if (analysis_note(run, NOTE_TEXT_LIMIT) || analysis_note(run, NOTE_OUTPUT_SKIPPED))
        return "part of the output was not recorded";
    return run->metrics.cut_lines && !row->from_harness ? "lines with values were cut" : NULL;
}

/* The wall time of such runs is that of a timeout or a crash, even if the runs before agree. */
static bool all_were_cut_short(struct runs runs)
{
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *run = runs.items[i];
        if (run->goes_on || (run->complete && !run->exit.timed_out && run->exit.signal == ABSENT))
            return false;
    }
    return true;
}

/* Why the row's figures cannot be trusted, or NULL. */
static const char *doubt_in_row(const struct comparison *comparison, const struct row *row)
{
    if (row == &comparison->wall && all_were_cut_short(comparison->after))
        return "no run after reached its end";
    for (size_t i = 0; i < compare_count_runs(comparison); i++) {
        const char *doubt = doubt_in_run(compare_run_at(comparison, i), row);
        if (doubt)
            return doubt;
    }
    if (row->units_differ)
        return "its units cannot be converted";
    bool rarer =
        row->after.runs * comparison->before.count < row->before.runs * comparison->after.count;
    return row->kind == ROW_METRIC && row->comparable && rarer ? "some runs after lack it" : NULL;
}

static void weigh(struct judgement *judgement, double share, bool on_fall)
{
    const struct row *row = judgement->row;
    const struct contrast *contrast = &row->contrast;
    double sign = on_fall ? -1 : 1;
    double allowed = share * (1 + ROUNDING);
    bool is_over = sign * row->change > magnitude(row->before.median) * allowed;
    double worst = on_fall ? contrast->interval.low : contrast->interval.high;
    if (is_over && contrast->noise != NOISE_WITHIN)
        judgement->outcome = OUTCOME_FAILED;
    else if (is_over || sign * (worst - 1) > allowed + ROUNDING)
        judgement->outcome = OUTCOME_INCONCLUSIVE;
    else
        judgement->outcome = OUTCOME_PASSED;
    if (judgement->outcome == OUTCOME_INCONCLUSIVE && isfinite(worst))
        judgement->runs_needed = contrast_runs_needed(
            contrast, min_size(row->before.runs, row->after.runs), is_over ? 1 : 1 + sign * share);
}

/* A harness repeats a benchmark until its time is up. A quicker one can take longer so, and more
 * rounds leave a little more garbage. */
static bool is_the_harness_doing(const struct comparison *comparison, const struct row *total)
{
    bool is_little_memory =
        total->unit == UNIT_BYTES && total->comparable && total->change < NOTABLE_BYTES;
    buffer_each (const struct row, row, &comparison->rows) {
        bool got_faster = row_is_notable(row) && !row_got_worse(row);
        if (row->from_harness && (is_little_memory || (total == &comparison->wall && got_faster)))
            return true;
    }
    return false;
}

static void judge_row(struct gate *gate, const struct row *row, const struct rule *rule,
                      bool on_fall)
{
    const struct comparison *comparison = gate->comparison;
    double percent = rule->limit.percent;
    struct judgement judgement = {OUTCOME_FAILED, row, .limit = on_fall ? -percent : percent,
                                  .reason = doubt_in_row(comparison, row)};
    /* A limit of 100 is a doubling for a time. It must not exempt the rates that it also covers. */
    if (row->comparable && on_fall && percent >= 100 && row->worse == WORSE_LOWER &&
        rule->reach != REACH_EXACT)
        judgement.reason = "a rate cannot fall by over 100%; give it a lower limit";
    if (!judgement.reason && row->comparable) {
        weigh(&judgement, percent / 100, on_fall);
    } else if (!judgement.reason) {
        judgement.outcome = rule->reach == REACH_EXACT ? OUTCOME_FAILED : OUTCOME_NOT_JUDGED;
        judgement.reason = row->before.runs  ? "missing after"
                           : row->after.runs ? "missing before"
                                             : "not measured";
    }
    if (rule->reach == REACH_GENERAL && row->kind == ROW_TOTAL &&
        judgement.outcome != OUTCOME_PASSED && is_the_harness_doing(comparison, row)) {
        judgement.outcome = OUTCOME_NOT_JUDGED;
        judgement.reason = "it depends on how often the harness repeats";
    }
    add(gate, judgement);
}

/* Which limits apply to which rows. */

static struct rule rule_of(struct limit limit)
{
    struct buffer pattern = {0};
    for (size_t i = 0; i < limit.name.size; i++)
        buffer_printf(&pattern, "%s%c", strchr("?[\\", limit.name.data[i]) ? "\\" : "",
                      limit.name.data[i]);
    enum reach reach = !pattern.size                             ? REACH_GENERAL
                       : memchr(pattern.data, '*', pattern.size) ? REACH_PATTERN
                                                                 : REACH_EXACT;
    return (struct rule){limit, reach, .pattern = buffer_string(&pattern)};
}

static bool names(struct gate *gate, const struct rule *rule, const struct row *row)
{
    if (row == &gate->comparison->unique && rule->reach != REACH_EXACT)
        return false;
    if (rule->reach == REACH_GENERAL)
        return row->is_result || row_is_main_total(gate->comparison, row);
    gate->title.size = 0;
    buffer_printf(&gate->title, "%s%.*s", ROW_PREFIXES[row->kind], TEXT_ARGS(row->name));
    return fnmatch(rule->pattern, buffer_string(&gate->title), 0) == 0 ||
           (row->kind == ROW_METRIC && fnmatch(rule->pattern, row->name.data, 0) == 0);
}

/* A pattern for a suite also matches its counters, of which it is not known which way is worse. */
static bool covers(struct gate *gate, const struct rule *rule, const struct row *row)
{
    bool is_counter = row->kind == ROW_METRIC && row->worse == WORSE_UNKNOWN;
    if (rule->reach == REACH_PATTERN && (row->mixed || (is_counter && rule->covers_results)))
        return false;
    return names(gate, rule, row);
}

/* A row may have a limit each way. */
static void apply_rules(struct gate *gate, const struct row *row)
{
    const struct rule *chosen[2] = {0};
    buffer_each (struct rule, rule, &gate->rules) {
        if (!covers(gate, rule, row))
            continue;
        rule->judges_row |= row->comparable || rule->reach == REACH_EXACT;
        rule->judges_result |= row->comparable && row->is_result;
        bool on_fall = rule->limit.on_fall || row->worse == WORSE_LOWER;
        if (!chosen[on_fall] || rule->reach >= chosen[on_fall]->reach)
            chosen[on_fall] = rule;
    }
    for (int on_fall = 0; on_fall < 2; on_fall++)
        if (chosen[on_fall])
            judge_row(gate, row, chosen[on_fall], on_fall);
}

/* A change may remove a benchmark. But with nothing left to judge, a pass would mean nothing. */
static void judge_idle_rule(struct gate *gate, const struct rule *rule)
{
    if (rule->reach == REACH_GENERAL && rule->covers_results && !rule->judges_result)
        fail(gate, text_of("results"), "none of those before has a match after");
    else if (rule->reach != REACH_GENERAL && !rule->judges_row)
        fail(gate, rule->limit.name, "the sides share no such row; --export-json has the names");
}

bool gate_judge(struct comparison *comparison, const struct buffer *limits, bool series_stopped)
{
    if (!limits->size)
        return true;
    struct gate gate = {.comparison = comparison};
    buffer_each (const struct limit, limit, limits) {
        struct rule rule = rule_of(*limit);
        buffer_each (const struct row, row, &comparison->rows)
            rule.covers_results |= row->is_result && row->before.runs && names(&gate, &rule, row);
        buffer_append(&gate.rules, &rule, sizeof rule);
    }
    judge_endings(&gate, series_stopped);
    judge_losses(&gate);
    judge_lost_names(&gate);
    const struct row *totals[] = {&comparison->wall, &comparison->cpu, &comparison->system,
                                  &comparison->peak, &comparison->faults};
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        apply_rules(&gate, totals[i]);
    if (!comparison->shares_much) /* so it is not among the rows, but a limit may name it */
        apply_rules(&gate, &comparison->unique);
    buffer_each (const struct row, row, &comparison->rows)
        apply_rules(&gate, row);
    buffer_each (const struct rule, rule, &gate.rules) {
        judge_idle_rule(&gate, rule);
        free(rule->pattern);
    }
    buffer_free(&gate.rules);
    buffer_free(&gate.title);
    return gate_has_passed(comparison);
}

bool gate_has_passed(const struct comparison *comparison)
{
    buffer_each (const struct judgement, judgement, &comparison->judged)
        if (judgement->outcome == OUTCOME_FAILED)
            return false;
    return true;
}

void judgement_put_name(struct buffer *out, const struct judgement *judgement)
{
    const struct row *row = judgement->row;
    buffer_puts(out, row && row->kind != ROW_METRIC ? ROW_PREFIXES[row->kind] : "");
    buffer_put(out, row ? row->name : judgement->name);
}

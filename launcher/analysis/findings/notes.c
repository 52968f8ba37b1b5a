/* The notes that follow from a finished analysis. docs/timeline.md lists the codes. */
#include <inttypes.h>

#include "analysis/findings/findings.h"
#include "analysis/what_if.h"
#include "base/units.h"

#define COST_NOTED_FROM SECOND
#define COST_NOTED_SHARE 0.02
#define FULL_CPUS_SHARE 0.9
#define STARVED_SHARE 0.5 /* of the run */
#define MANY_TRACED_CALLS 100

static void note_limits(struct findings *findings, const struct analysis *analysis)
{
    const struct unread *ambiguous = &analysis->metrics.ambiguous;
    const struct unread *not_finite = &analysis->metrics.not_finite;
    const struct unread *errors = &analysis->metrics.errors;
    if (errors->count)
        findings_note(findings, NOTE_BENCHMARK_ERROR, "%s %s.",
                      plural(errors->count, "A benchmark reported an error:",
                             "Benchmarks reported errors; the first was"),
                      errors->first);
    if (not_finite->count)
        findings_note(findings, NOTE_METRICS_NOT_FINITE,
                      "%" PRId64
                      " %s NaN or infinite and left out of the metrics; the first was %s.",
                      not_finite->count, plural(not_finite->count, "value was", "values were"),
                      not_finite->first);
    if (ambiguous->count)
        findings_note(findings, NOTE_METRICS_AMBIGUOUS,
                      "%" PRId64 " %s left out of the metrics, since the number or its unit was "
                      "unclear; the first was %s.",
                      ambiguous->count, plural(ambiguous->count, "value was", "values were"),
                      ambiguous->first);
    if (analysis->metrics.cut_lines)
        findings_note(findings, NOTE_METRICS_CUT,
                      "%" PRId64
                      " %s too long to keep whole, so the metrics lack any values past the cut.",
                      analysis->metrics.cut_lines,
                      plural(analysis->metrics.cut_lines, "line with metrics was",
                             "lines with metrics were"));
    if (analysis->metrics.left_out)
        findings_note(findings, NOTE_METRICS_LIMIT,
                      "There were too many metric names to keep; %" PRId64
                      " values of the later ones were left out.",
                      analysis->metrics.left_out);
    if (analysis->line_phases.started_by_result && !patterns_any(&analysis->end_patterns))
        findings_note(
            findings, NOTE_PHASE_AFTER_RESULT,
            "--phase matched lines that are printed after a benchmark has run, so each phase "
            "has the figures of the next one. Use --phase-end.");
    if (analysis->phases.left_out)
        findings_note(findings, NOTE_PHASES_LIMIT,
                      "Only the first %d phase names are kept; %" PRId64
                      " starts of others were left out.",
                      PHASES_MAX, analysis->phases.left_out);
    if (analysis->pins.untracked)
        findings_note(findings, NOTE_PINS_LIMIT,
                      "Too many ranges were pinned at once; the pinned total leaves out %" PRId64
                      " pins.",
                      analysis->pins.untracked);
}

/* benchline's work costs the job nothing while a CPU is idle. The tracer's work always delays it.
 */
static void note_own_cost(struct findings *findings, const struct analysis *analysis)
{
    int64_t own_ns = or_zero(analysis->exit.launcher_cpu_ns);
    int64_t wall_ns = analysis->wall_ns;
    double cpus = (double)max64(analysis->run.cpus, 1);
    bool traced =
        analysis->processes.traced_programs && analysis->accounts.returns >= MANY_TRACED_CALLS;
    bool crowded =
        ratio(sum64(or_zero(analysis->cpu_ns), own_ns), wall_ns) >= FULL_CPUS_SHARE * cpus ||
        ratio(analysis->intervals.by_verdict[VERDICT_STARVED].total_ns, wall_ns) >= STARVED_SHARE;
    double slowdown = ratio(own_ns, wall_ns) / (traced ? 1 : cpus);
    if ((traced || crowded) && slowdown > COST_NOTED_SHARE && wall_ns >= COST_NOTED_FROM)
        findings_note(findings, NOTE_OWN_COST,
                      "benchline itself used %s of CPU time %s, which may have slowed it by %s.",
                      label_duration(own_ns).s,
                      traced ? "while it traced the job" : "while the job had no CPU to spare",
                      label_percent(slowdown).s);
}

static void note_what_if(struct findings *findings, const struct analysis *analysis)
{
    const struct what_if *what_if = what_if_of(analysis);
    if (!what_if)
        return;
    struct buffer text = {0};
    what_if_describe(&text, what_if);
    findings_note(findings, NOTE_WHAT_IF, "%s", buffer_string(&text));
    buffer_free(&text);
}

bool note_is_minor(const struct analysis *analysis, const struct note *note)
{
    struct text code = map_key(note);
    if (text_equal(code, note_code_text(NOTE_METRICS_AMBIGUOUS)))
        return !metrics_refused_shown(&analysis->metrics);
    if (text_equal(code, note_code_text(NOTE_BINARY_OUTPUT)))
        return !strstr(note->text, "--no-capture"); /* with that advice, a file is at risk */
    return text_equal(code, note_code_text(NOTE_INTERVAL_STRETCHED));
}

void findings_add_notes(struct findings *findings, const struct analysis *analysis)
{
    note_what_if(findings, analysis);
    note_limits(findings, analysis);
    note_own_cost(findings, analysis);
}

/* The table of several timelines. */
#include "views/text/ranks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/compare/compare.h"
#include "base/units.h"
#include "base/utf8.h"
#include "views/text/summary.h"

static struct label time_in(const struct analysis *run, enum cause cause)
{
    return run->coverage == RUN_COVERED_NONE
               ? (struct label){"not seen"}
               : label_duration(run->accounts.by_cause[cause].covered_ns);
}

static void put_row(struct buffer *out, const struct numbered_run *entry, bool by_rank)
{
    const struct analysis *run = entry->run;
    buffer_printf(out, "%5" PRId64 "  ", entry->number);
    utf8_show_column(out, run->run.host, 16);
    buffer_printf(out, "%10s %10s %10s %10s %10s  ", label_duration(run->wall_ns).s,
                  label_duration(run->cpu_ns).s, label_bytes(run->peak_rss_bytes).s,
                  time_in(run, CAUSE_PINNING).s, time_in(run, CAUSE_TRIMMING).s);
    if (run->complete || run->running || run->goes_on)
        put_outcome(out, run);
    else
        buffer_puts(out, "incomplete");
    if (!by_rank) {
        buffer_puts(out, "  ");
        utf8_show(out, run->run.output);
    }
    buffer_puts(out, run->run.what_if.size ? "  --what-if " : "");
    utf8_show(out, run->run.what_if);
    buffer_putc(out, '\n');
}

static void put_extreme(struct buffer *out, const struct numbered_run *entries, size_t count,
                        bool of_time)
{
    double *amounts = allocate(count * sizeof *amounts);
    size_t known = 0;
    int64_t highest = ABSENT;
    const char *who = NULL;
    for (const struct numbered_run *entry = entries; entry < entries + count; entry++) {
        int64_t amount = of_time ? entry->run->wall_ns : entry->run->peak_rss_bytes;
        if (amount != ABSENT)
            amounts[known++] = (double)amount;
        who = amount > highest ? entry->label : who;
        highest = max64(highest, amount);
    }
    struct label (*label)(int64_t) = of_time ? label_duration : label_bytes;
    if (who)
        buffer_printf(out, "%s: %s, %s; the median is %s\n", of_time ? "slowest" : "largest", who,
                      label(highest).s, label(round64(figure_of(amounts, known).median)).s);
    free(amounts);
}

void ranks_put_findings(struct buffer *out, struct runs runs, const struct style *style)
{
    bool by_rank;
    struct numbered_run *entries = runs_number(runs, &by_rank);
    struct map groups = runs_group_findings(entries, runs.count);
    map_each (const struct finding_group, group, &groups) {
        if (!group->repeats_code && group->others)
            put_warning(out, style, "%s (and %zu more): %s", group->first->label, group->others,
                        group->text);
        else if (!group->repeats_code)
            put_warning(out, style, "%s: %s", group->first->label, group->text);
    }
    map_free(&groups);
    free(entries);
}

void ranks_put_window(struct buffer *out, const char *side, struct runs runs)
{
    int64_t to_ns = ABSENT;
    size_t failed = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *run = runs.items[i];
        if (run->from_ns || run->goes_on)
            to_ns = max64(to_ns, sum64(run->from_ns, run->wall_ns));
        failed += run->failed_later;
    }
    if (to_ns == ABSENT)
        return;
    buffer_printf(out, "note: %sOnly the part from %s to %s is counted.", side,
                  label_duration(runs.items[0]->from_ns).s, label_duration(to_ns).s);
    if (failed)
        buffer_printf(out, " %zu of %zu runs failed after it.", failed, runs.count);
    buffer_putc(out, '\n');
}

void ranks_write(struct buffer *out, struct runs runs, const struct style *style)
{
    bool by_rank;
    struct numbered_run *entries = runs_number(runs, &by_rank);
    const char *noun = entries[0].noun;
    buffer_printf(out, "%sbenchline:%s %zu %ss, the first of ", style->bold, style->plain,
                  runs.count, noun);
    put_command(out, entries[0].run, 60);
    buffer_printf(out, "\n%s%5s  %-16s%10s %10s %10s %10s %10s  %s%s\n", style->bold, noun, "host",
                  "wall", "CPU", "peak RSS", "pinning", "trimming", "end", style->plain);
    for (size_t i = 0; i < runs.count; i++)
        put_row(out, &entries[i], by_rank);
    put_extreme(out, entries, runs.count, true);
    put_extreme(out, entries, runs.count, false);
    ranks_put_findings(out, runs, style);
    ranks_put_window(out, "", runs);
    free(entries);
}

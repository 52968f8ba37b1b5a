/* The table of several timelines. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/units.h"
#include "base/utf8.h"
#include "views/text/summary.h"

struct entry {
    const struct analysis *run;
    int64_t number; /* its rank, or else its place among the files */
};

static int by_number(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    return (a->number > b->number) - (a->number < b->number);
}

/* Numbers the entries by rank if no two have the same. */
static bool order_entries(struct entry *entries, struct runs runs)
{
    for (size_t i = 0; i < runs.count; i++)
        entries[i] = (struct entry){runs.items[i], or_zero(runs.items[i]->run.rank)};
    qsort(entries, runs.count, sizeof *entries, by_number);
    bool distinct = true;
    for (size_t i = 1; i < runs.count; i++)
        distinct &= entries[i].number != entries[i - 1].number;
    for (size_t i = 0; i < runs.count && !distinct; i++)
        entries[i] = (struct entry){runs.items[i], (int64_t)i + 1};
    return distinct;
}

static struct label time_in(const struct analysis *run, const struct overlap *time)
{
    return run->coverage == RUN_COVERED_NONE ? (struct label){"not seen"}
                                             : label_duration(time->covered_ns);
}

static void put_row(struct buffer *out, const struct entry *entry, bool by_rank)
{
    const struct analysis *run = entry->run;
    buffer_printf(out, "%5" PRId64 "  ", entry->number);
    utf8_show_column(out, run->run.host, 16);
    buffer_printf(out, "%10s %10s %10s %10s %10s  ", label_duration(run->wall_ns).s,
                  label_duration(run->cpu_ns).s, label_bytes(run->peak_rss_bytes).s,
                  time_in(run, &run->accounts.pinning_time).s,
                  time_in(run, &run->accounts.ops[OP_TRIM].time).s);
    if (run->complete)
        put_outcome(out, run);
    else
        buffer_puts(out, "incomplete");
    if (!by_rank) {
        buffer_puts(out, "  ");
        utf8_show(out, run->run.output);
    }
    buffer_putc(out, '\n');
}

static int by_amount(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Of sorted amounts. Those that are absent come first, and the last is not. */
static int64_t median_of(const int64_t *amounts, size_t count)
{
    for (; amounts[0] == ABSENT; count--)
        amounts++;
    int64_t lower = amounts[(count - 1) / 2];
    return lower + (amounts[count / 2] - lower) / 2;
}

static void put_extreme(struct buffer *out, const struct entry *entries, size_t count,
                        const char *noun, bool of_time)
{
    int64_t *amounts = allocate(count * sizeof *amounts);
    size_t top = 0;
    for (size_t i = 0; i < count; i++) {
        amounts[i] = of_time ? entries[i].run->wall_ns : entries[i].run->peak_rss_bytes;
        top = amounts[i] > amounts[top] ? i : top;
    }
    qsort(amounts, count, sizeof *amounts, by_amount);
    struct label (*label)(int64_t) = of_time ? label_duration : label_bytes;
    if (amounts[count - 1] != ABSENT)
        buffer_printf(out, "%s: %s %" PRId64 ", %s; the median is %s\n",
                      of_time ? "slowest" : "largest", noun, entries[top].number,
                      label(amounts[count - 1]).s, label(median_of(amounts, count)).s);
    free(amounts);
}

struct shared_finding {
    const struct entry *first;
    const char *text;
    int64_t runs;
    const struct entry *last;
};

/* Each kind of finding once, in the words of the first run that has it. */
static void put_shared_findings(struct buffer *out, const struct entry *entries, size_t count,
                                const char *noun, const struct style *style)
{
    struct map codes = {0};
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        for (size_t i = 0; i < analysis_finding_count(entry->run); i++) {
            const struct finding *finding = analysis_finding(entry->run, i);
            struct shared_finding *shared =
                map_obtain(&codes, text_of(finding->code), sizeof *shared, SIZE_MAX);
            if (!shared->runs)
                *shared = (struct shared_finding){entry, finding->text, 0, NULL};
            shared->runs += shared->last != entry;
            shared->last = entry;
        }
    }
    map_each (const struct shared_finding, shared, &codes) {
        buffer_printf(out, "%s!%s %s %" PRId64, style->warning, style->plain, noun,
                      shared->first->number);
        if (shared->runs > 1)
            buffer_printf(out, " (and %" PRId64 " more)", shared->runs - 1);
        buffer_puts(out, ": ");
        utf8_show(out, text_of(shared->text));
        buffer_putc(out, '\n');
    }
    map_free(&codes);
}

void ranks_write(struct buffer *out, struct runs runs, const struct style *style)
{
    struct entry *entries = allocate(runs.count * sizeof *entries);
    bool by_rank = order_entries(entries, runs);
    const char *noun = by_rank ? "rank" : "run";
    buffer_printf(out, "%sbenchline:%s %zu %ss, the first of ", style->bold, style->plain,
                  runs.count, noun);
    put_command(out, entries[0].run, 60);
    buffer_printf(out, "\n%s%5s  %-16s%10s %10s %10s %10s %10s  %s%s\n", style->bold, noun, "host",
                  "wall", "CPU", "peak RSS", "pinning", "trimming", "end", style->plain);
    for (size_t i = 0; i < runs.count; i++)
        put_row(out, &entries[i], by_rank);
    put_extreme(out, entries, runs.count, noun, true);
    put_extreme(out, entries, runs.count, noun, false);
    put_shared_findings(out, entries, runs.count, noun, style);
    free(entries);
}

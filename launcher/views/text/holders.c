/* The summary's table of who holds the memory at the peak. */
#include <stdlib.h>

#include "views/text/summary.h"

#define SLIGHT_SHARE 0.02 /* of the peak: such a site is left to the page */
#define CALLER_SHARE 0.1
#define FILES_SHARE 0.05
#define CALLERS_MAX 3
#define NEAR_PEAK 0.9
#define FRAME_WIDTH 200

static void put_stack(struct buffer *out, const struct sites *sites, const struct holding *holder)
{
    struct frame_list list;
    frame_list_resolve(&list, sites, map_key(holder->stack));
    for (size_t i = 0; i < list.count && i < STACK_DEPTH_MAX; i++) {
        frame_show(out, list.frames[i], true, FRAME_WIDTH);
        buffer_putc(out, '\n');
    }
}

static struct table_row *add_holder(struct table *table, const struct analysis *run,
                                    const struct holding *holder, int64_t whole)
{
    struct table_row *row = table_add_frame(table, &run->sites, holder->frame, ABSENT);
    if (!row)
        return NULL;
    if (table->is_full && ratio(holder->bytes, whole) >= SLIGHT_SHARE / 10)
        put_stack(&row->stack, &run->sites, holder);
    cell_bytes(table, holder->bytes);
    cell_share(table, holder->bytes, whole);
    return row;
}

static void add_callers(struct table *table, const struct analysis *run, const struct holding *site,
                        int64_t whole)
{
    void **callers = holders_ranked(&site->callers);
    for (size_t i = 0; i < site->callers.count && i < CALLERS_MAX; i++) {
        const struct holding *caller = callers[i];
        if (ratio(caller->bytes, whole) < CALLER_SHARE)
            break;
        table->room++;
        add_holder(table, run, caller, whole)->is_nested = true;
    }
    free(callers);
}

void holders_table(struct table *table, const struct analysis *run)
{
    static const struct column COLUMNS[] = {
        NAME_COLUMN("held at the peak"),
        COLUMN("resident", 18),
        COLUMN("share", 8),
        SUFFIX_COLUMN,
    };
    const struct holders *holders = &run->holders;
    int64_t whole = holders->unattributed_bytes;
    if (whole == ABSENT)
        return;
    map_each (const struct holding, site, &holders->at_peak)
        whole = sum64(whole, site->bytes);
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    void **sorted = holders_ranked(&holders->at_peak);
    for (size_t i = 0; i < holders->at_peak.count; i++) {
        const struct holding *site = sorted[i];
        if (i && !table->is_full && ratio(site->bytes, whole) < SLIGHT_SHARE)
            table->room = 0;
        if (add_holder(table, run, site, whole))
            add_callers(table, run, site, whole);
    }
    free(sorted);
    table->room++;
    table_add_row(table, text_of("not attributed"));
    cell_bytes(table, holders->unattributed_bytes);
    cell_share(table, holders->unattributed_bytes, whole);
    int64_t file_bytes = min64(run->memory.parts.file_bytes, holders->unattributed_bytes);
    if (ratio(or_zero(file_bytes), whole) >= FILES_SHARE)
        cell_printf(table, " %s of it in mapped files", label_bytes(file_bytes).s);
    if (ratio(holders->peak.rss_bytes, run->peak_rss_bytes) < NEAR_PEAK &&
        run->peak_rss_bytes - holders->peak.rss_bytes > 8 * MIB)
        table_add_note(
            table, false, "No reading caught the peak. This one is from %s, at %s of RSS.",
            label_duration(holders->peak.t_ns).s, label_bytes(holders->peak.rss_bytes).s);
}

void no_holders_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    if (!run->run.heap || run->holders.count)
        return;
    put_label(out, style, "held");
    buffer_printf(out, "none of the peak is attributed: %s\n",
                  analysis_note(run, NOTE_NO_HEAP_SITES) ? "the allocations could not be sampled"
                  : run->coverage != RUN_COVERED_FULL || run->processes.traced_programs
                      ? "the shim did not enter every program; it cannot enter a static program"
                      : "too little came from malloc or mmap, or too briefly");
}

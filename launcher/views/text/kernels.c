/* The table of GPU kernels, and what the GPU did in a phase. */
#include <stdlib.h>

#include "base/utf8.h"
#include "views/text/summary.h"

#define KERNEL_WIDTH 24 /* in the row of a phase */

void kernels_table(struct table *table, const struct analysis *run)
{
    static const struct column COLUMNS[] = {
        NAME_COLUMN("GPU kernels"), COLUMN("count", 7),  COLUMN("total", 11),
        COLUMN("max", 11),          COLUMN("of run", 8),
    };
    const struct map *kernels = &run->kernels.by_name;
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    void **ranked = kernels_ranked(kernels);
    for (size_t i = 0; i < kernels->count; i++) {
        const struct kernel *kernel = ranked[i];
        if (!table_add_row(table, map_key(kernel)))
            continue;
        cell_count(table, kernel->count);
        cell_duration(table, kernel->total_ns);
        cell_duration(table, kernel->max_ns);
        cell_share(table, kernel->total_ns, run->wall_ns);
    }
    free(ranked);
    int64_t idle_ns = analysis_gpu_idle_ns(run);
    if (idle_ns == ABSENT)
        return;
    struct label idle = label_duration(idle_ns);
    struct label share = label_percent(ratio(idle_ns, run->wall_ns));
    if (table->run) /* a caption would be about all runs */
        table_add_note(table, false, "None ran for %s (%s).", idle.s, share.s);
    else
        buffer_printf(&table->caption, "none ran for %s (%s)", idle.s, share.s);
}

void put_phase_gpu(struct buffer *out, const struct phase *phase)
{
    int64_t total_ns = 0;
    const struct kernel *longest = NULL;
    map_each (const struct kernel, kernel, &phase->kernels) {
        total_ns = sum64(total_ns, kernel->total_ns);
        if (!longest || kernel->total_ns > longest->total_ns)
            longest = kernel;
    }
    if (longest) {
        buffer_printf(out, "  kernels %s (%s ", label_duration(total_ns).s,
                      label_percent(ratio(longest->total_ns, total_ns)).s);
        utf8_show_short(out, map_key(longest), KERNEL_WIDTH);
        buffer_putc(out, ')');
    }
    if (phase->gpu_busy_ns != ABSENT && phase->wall_ns)
        buffer_printf(out, "  GPU %.0f%% busy", 100 * ratio(phase->gpu_busy_ns, phase->wall_ns));
    if (phase->peak_gpu_bytes != ABSENT)
        buffer_printf(out, "  device peak %s", label_bytes(phase->peak_gpu_bytes).s);
}

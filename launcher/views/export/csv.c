/* --export-csv: a row for each sample. The first three columns are what existing plot scripts
 * expect. New ones go at the end. */

#include "base/utf8.h"
#include "views/export/export.h"

static const char HEADER[] =
    "timestamp_ms,rss_kb,rss_gib,elapsed_s,cpu_s,procs,anon_kb,file_kb,shmem_kb,swap_kb,"
    "pss_kb,pinned_kb,gpu_memory_kb,gpu_util_percent,rank,host,phase\n";

static void put_number(struct buffer *out, int64_t value, int64_t unit)
{
    if (value != ABSENT)
        buffer_int(out, value / unit);
    buffer_putc(out, ',');
}

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
static void put_text(struct buffer *out, struct text text)
{
    struct buffer shown = {0};
    utf8_show(&shown, text);
    const char *cell = buffer_string(&shown);
    char first = cell[strspn(cell, " ")];
    if (shown.size)
        buffer_puts(out, first && strchr("=+-@", first) ? "\"'" : "\"");
    for (; *cell; cell++) {
        if (*cell == '"')
            buffer_putc(out, '"');
        buffer_putc(out, *cell);
    }
    buffer_puts(out, shown.size ? "\"" : "");
    buffer_free(&shown);
}

static void csv_event(struct export_file *file, const struct analysis *run,
                      const struct event *event)
{
    struct buffer *out = &file->output.buffer;
    bool *has_header = file->state;
    buffer_puts(out, *has_header ? "" : HEADER);
    *has_header = true;
    const struct sample_event *sample = &event->sample;
    if (event->type != EVENT_SAMPLE || sample->rss_bytes == ABSENT)
        return;
    put_number(out, sum64(run->run.start_unix_us, event->t_ns / MICROSECOND), 1000);
    put_number(out, sample->rss_bytes, KIB);
    buffer_printf(out, "%.6f,%.6f,", ratio(sample->rss_bytes, GIB), ratio(event->t_ns, SECOND));
    if (sample->cpu_ns != ABSENT)
        buffer_printf(out, "%.3f", ratio(sample->cpu_ns, SECOND));
    buffer_putc(out, ',');
    put_number(out, sample->procs, 1);
    int64_t sizes[] = {
        sample->anon_bytes,      sample->file_bytes,
        sample->shmem_bytes,     sample->swap_bytes,
        sample->pss_bytes,       run->processes.covered_programs ? run->pins.current_bytes : ABSENT,
        sample->gpu_memory_bytes};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        put_number(out, sizes[i], KIB);
    put_number(out, sample->gpu_util_percent, 1);
    put_number(out, run->run.rank, 1);
    put_text(out, run->run.host);
    buffer_putc(out, ',');
    put_text(out, phases_latest(&run->phases));
    buffer_putc(out, '\n');
    output_spill(&file->output);
}

const struct export_format CSV_EXPORT = {sizeof(bool), .event = csv_event};

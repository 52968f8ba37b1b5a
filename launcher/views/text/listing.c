/* One line of text for each event that a person would look for. Samples show as the RSS column. */
#include "views/text/listing.h"

#include <inttypes.h>

#include "base/units.h"
#include "base/utf8.h"

static void put_columns(const struct listing *listing, struct buffer *out, int64_t t_ns,
                        const char *kind)
{
    buffer_printf(out, "%s%6" PRId64 ".%06" PRId64 " %10s  %-7s%s ", listing->style.dim,
                  (int64_t)(t_ns / SECOND), (int64_t)(t_ns % SECOND / MICROSECOND),
                  label_bytes(listing->rss_bytes).s, kind, listing->style.plain);
}

static void put_line(struct buffer *out, const struct line_event *line)
{
    utf8_show(out, line->text);
    if (line->bytes != ABSENT)
        buffer_printf(out, "… (cut; %s in all)", label_bytes(line->bytes).s);
}

static void put_call(const struct listing *listing, struct buffer *out, const struct call *call,
                     bool returned)
{
    const struct call_event *record = call->record;
    buffer_puts(out, listing->style.bold);
    utf8_show(out, record->name.size ? record->name : text_of(call->op->name));
    buffer_puts(out, listing->style.plain);
    if (returned)
        buffer_printf(out, " took %s", label_duration(record->dur_ns).s);
    else
        buffer_puts(out, " began");
    if (call->bytes != ABSENT)
        buffer_printf(out, ", %s%s", label_bytes(call->bytes).s, bytes_word(call->op));
    if (call->failed)
        buffer_printf(out, ", failed with error %" PRId64, record->result);
    buffer_printf(out, "  [pid %" PRId64, or_zero(record->pid));
    if (record->tid != record->pid)
        buffer_printf(out, ", thread %" PRId64, or_zero(record->tid));
    buffer_putc(out, ']');
}

static void put_process(struct buffer *out, const struct process_event *process)
{
    static const char *const CHANGES[] = {"started:", "now runs", "ended:"};
    CHECK_ROWS(CHANGES, PROCESS_CHANGE_COUNT);
    buffer_printf(out, "%" PRId64 " %s ", or_zero(process->pid),
                  process->event == UNKNOWN_CHOICE ? "is" : CHANGES[process->event]);
    utf8_show(out, process->name);
    if (process->event != PROCESS_EXIT && process->coverage == COVERAGE_NONE)
        buffer_printf(out, " (calls not seen: %s)",
                      process->reason == UNKNOWN_CHOICE ? "unknown"
                                                        : REASON_NAMES[process->reason]);
}

static void put_exit(struct buffer *out, const struct exit_event *exit)
{
    if (exit->signal != ABSENT)
        utf8_show(out, exit->signal_name);
    else if (exit->code != ABSENT)
        buffer_printf(out, "code %" PRId64, exit->code);
    buffer_puts(out, exit->timed_out ? ", after the timeout" : "");
}

static void put_arguments(struct buffer *out, struct text_list argv)
{
    for (size_t i = 0; i < argv.count; i++) {
        buffer_puts(out, i ? " " : "");
        utf8_show(out, argv.items[i]);
    }
}

/* Writes any pending entry record, and starts a row. */
static struct buffer *start_row(struct listing *listing, struct buffer *out, int64_t t_ns,
                                const char *kind)
{
    listing_flush(listing, out);
    put_columns(listing, out, t_ns, kind);
    return out;
}

static void list_call(struct listing *listing, struct buffer *out, const struct analysis *run,
                      int64_t t_ns)
{
    const struct call *call = &run->call;
    if (call->serial == listing->entry_serial)
        listing->entry.size = 0;
    listing_flush(listing, out);
    /* With one process, a call's own reading is fresher than the last sample. */
    if (call->record->rss_after_bytes != ABSENT && listing->processes <= 1)
        listing->rss_bytes = call->record->rss_after_bytes;
    put_call(listing, start_row(listing, out, t_ns, "call"), call, true);
    const struct stack_frame *site = sites_choose(&run->sites, call->record->stack);
    if (!site)
        return;
    buffer_puts(out, "  from ");
    frame_show(out, site, false, SIZE_MAX);
    buffer_printf(out, " (stack %" PRId64 ")", call->record->stack);
}

/* Stacks are listed at the end, when their files and lines are known. */
static void list_stacks(struct listing *listing, struct buffer *out, const struct sites *sites,
                        int64_t t_ns)
{
    struct buffer text = {0};
    map_each (const struct site, site, &sites->by_stack) {
        text.size = 0;
        sites_put_stack(&text, sites, site->stack);
        buffer_printf(start_row(listing, out, t_ns, "stack"), "%" PRId64 ", %s: ", site->stack,
                      site->op->name);
        utf8_show(out, buffer_text(&text));
        buffer_putc(out, '\n');
    }
    buffer_free(&text);
}

void listing_flush(struct listing *listing, struct buffer *out)
{
    if (listing->entry.size) {
        put_columns(listing, out, listing->entry_t_ns, "call");
        buffer_printf(out, "%s\n", buffer_string(&listing->entry));
    }
    buffer_free(&listing->entry);
}

void listing_event(struct listing *listing, struct buffer *out, const struct analysis *run,
                   const struct event *event)
{
    int64_t t_ns = event->t_ns;
    const struct line_event *line = &event->line;
    switch (event->type) {
    case EVENT_SAMPLE:
        if (event->sample.rss_bytes != ABSENT) {
            listing->rss_bytes = event->sample.rss_bytes;
            listing->processes = event->sample.procs;
        }
        return;
    case EVENT_USAGE:
    case EVENT_FRAME:
    case EVENT_HEAP:
    case EVENT_HOLDERS:
    case EVENT_COUNTS:
    case EVENT_RANGE:
    case EVENT_FUNCTION:
    case EVENT_OUTPUT:
    case EVENT_PROFILE:
    case EVENT_THREAD:
        return;
    case EVENT_ENTER:
        listing_flush(listing, out);
        put_call(listing, &listing->entry, &run->call, false);
        listing->entry_t_ns = t_ns;
        listing->entry_serial = run->call.serial;
        return;
    case EVENT_CALL:
        list_call(listing, out, run, t_ns);
        break;
    case EVENT_LINE:
        start_row(listing, out, line->written_ns == ABSENT ? t_ns : line->written_ns,
                  line->rescued                   ? "rescued"
                  : line->source.data             ? "log"
                  : line->stream == STREAM_STDERR ? "err"
                                                  : "out");
        put_line(out, line);
        break;
    case EVENT_PROCESS:
        put_process(start_row(listing, out, t_ns, "process"), &event->process);
        break;
    case EVENT_MARK:
        start_row(listing, out, t_ns,
                  event->mark.kind == MARK_BEGIN ? "begin"
                  : event->mark.kind == MARK_END ? "end"
                                                 : "mark");
        utf8_show(out, event->mark.name);
        break;
    case EVENT_STATE:
        if (event->state.verdict == UNKNOWN_CHOICE)
            return;
        buffer_printf(start_row(listing, out, t_ns, "state"), "%s. ",
                      VERDICT_NAMES[event->state.verdict]);
        utf8_show(out, event->state.text);
        break;
    case EVENT_NOTE:
        utf8_show(start_row(listing, out, t_ns, "note"), event->note.text);
        break;
    case EVENT_RUN:
        listing_flush(listing, out);
        listing->rss_bytes = ABSENT;
        put_arguments(start_row(listing, out, t_ns, "run"), run->run.argv);
        break;
    case EVENT_EXIT:
        list_stacks(listing, out, &run->sites, t_ns);
        put_exit(start_row(listing, out, t_ns, run->goes_on ? "end" : "exit"), &event->exit);
    }
    buffer_putc(out, '\n');
}

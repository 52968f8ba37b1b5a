/* One line of text for each event that a person would look for. Samples show as the RSS column. */
#include "views/text/listing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "base/utf8.h"

void listing_init(struct listing *listing, struct style style)
{
    *listing = (struct listing){.style = style, .rss_bytes = ABSENT};
}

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

static void put_call(const struct listing *listing, struct buffer *out, const struct event *event)
{
    const struct call_event *call = &event->call;
    buffer_puts(out, listing->style.bold);
    utf8_show(out, call->name);
    buffer_puts(out, listing->style.plain);
    if (event->type == EVENT_CALL)
        buffer_printf(out, " took %s", label_duration(call->dur_ns).s);
    else
        buffer_puts(out, " began");
    if (call->bytes != ABSENT)
        buffer_printf(out, ", %s%s", label_bytes(call->bytes).s,
                      call->op == OP_TRIM ? " released" : "");
    if (call_failed(call))
        buffer_printf(out, ", failed with error %" PRId64, call->result);
    buffer_printf(out, "  [pid %" PRId64, or_zero(call->pid));
    if (call->tid != call->pid)
        buffer_printf(out, ", thread %" PRId64, or_zero(call->tid));
    buffer_putc(out, ']');
}

static void put_process(struct buffer *out, const struct process_event *process)
{
    static const char *const CHANGES[] = {"started:", "now runs", "ended:"};
    buffer_printf(out, "%" PRId64 " %s ", or_zero(process->pid),
                  process->change == UNKNOWN_CHOICE ? "is" : CHANGES[process->change]);
    utf8_show(out, process->name);
    if (process->change != PROCESS_EXIT && process->coverage == COVERAGE_NONE)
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

/* The word in the third column, or NULL for an event that is not shown. */
static const char *kind_of(const struct event *event)
{
    static const char *const KINDS[EVENT_TYPE_COUNT] = {
        [EVENT_CALL] = "call",   [EVENT_ENTER] = "call", [EVENT_PROCESS] = "process",
        [EVENT_STATE] = "state", [EVENT_NOTE] = "note",  [EVENT_RUN] = "run",
        [EVENT_EXIT] = "exit",
    };
    if (event->type == EVENT_LINE)
        return event->line.rescued                   ? "rescued"
               : event->line.stream == STREAM_STDERR ? "err"
                                                     : "out";
    if (event->type == EVENT_MARK)
        return event->mark.kind == MARK_BEGIN ? "begin"
               : event->mark.kind == MARK_END ? "end"
                                              : "mark";
    if (event->type == EVENT_STATE && event->state.verdict == UNKNOWN_CHOICE)
        return NULL;
    return KINDS[event->type];
}

static void put_event(struct listing *listing, struct buffer *out, const struct event *event)
{
    bool moved = event->type == EVENT_LINE && event->line.written_ns != ABSENT;
    put_columns(listing, out, moved ? event->line.written_ns : event->t_ns, kind_of(event));
    switch (event->type) {
    case EVENT_LINE:
        put_line(out, &event->line);
        break;
    case EVENT_ENTER:
    case EVENT_CALL:
        put_call(listing, out, event);
        break;
    case EVENT_PROCESS:
        put_process(out, &event->process);
        break;
    case EVENT_MARK:
        utf8_show(out, event->mark.name);
        break;
    case EVENT_STATE:
        buffer_printf(out, "%s. ", VERDICT_NAMES[event->state.verdict]);
        utf8_show(out, event->state.text);
        break;
    case EVENT_NOTE:
        utf8_show(out, event->note.text);
        break;
    case EVENT_RUN:
        for (size_t i = 0; i < event->run.argv.count; i++) {
            buffer_puts(out, i ? " " : "");
            utf8_show(out, event->run.argv.items[i]);
        }
        break;
    default:
        put_exit(out, &event->exit);
    }
    buffer_putc(out, '\n');
}

void listing_flush(struct listing *listing, struct buffer *out)
{
    if (listing->has_entry)
        put_event(listing, out, &listing->entry);
    listing->has_entry = false;
}

void listing_event(struct listing *listing, struct buffer *out, const struct event *event)
{
    if (event->type == EVENT_SAMPLE && event->sample.rss_bytes != ABSENT) {
        listing->rss_bytes = event->sample.rss_bytes;
        listing->processes = event->sample.procs;
    }
    if (!kind_of(event))
        return;
    const struct call_event *entered = &listing->entry.call;
    if (event->type == EVENT_CALL && event->call.tid == entered->tid &&
        event->call.op == entered->op)
        listing->has_entry = false;
    listing_flush(listing, out);
    if (event->type == EVENT_RUN)
        listing->rss_bytes = ABSENT;
    /* With one process, a call's own reading is fresher than the last sample. */
    if (event->type == EVENT_CALL && event->call.rss_after_bytes != ABSENT &&
        listing->processes <= 1)
        listing->rss_bytes = event->call.rss_after_bytes;

    if (event->type != EVENT_ENTER) {
        put_event(listing, out, event);
        return;
    }
    listing->has_entry = true;
    listing->entry = *event;
    snprintf(listing->entry_name, sizeof listing->entry_name, "%.*s", TEXT_ARGS(event->call.name));
    listing->entry.call.name = text_of(listing->entry_name);
}

/* A stack is shown from the user's first frame outwards, after the function that it called. */
#include "views/text/threads.h"

#include <inttypes.h>

#include "base/json_write.h"
#include "base/units.h"
#include "base/utf8.h"

#define ADVICE_SHOWN 2
#define CALLERS_SHOWN 4
#define STACK_WIDTH 88

static void put_link(struct buffer *text, const struct stack_frame *frame, bool with_place)
{
    buffer_puts(text, text->size ? " < " : "");
    if (frame->function && !(with_place && frame->file))
        buffer_puts(text, frame->function);
    else
        frame_put(text, frame, false);
}

static void put_stack(struct buffer *text, const struct job_thread *thread,
                      const struct sites *sites)
{
    const struct stack_frame *called = NULL;
    const struct stack_frame *in_python = NULL;
    size_t shown = 0;
    int depth;
    stack_each (frame, depth, sites, thread->record.stack) {
        if (!shown && frame != thread->site) {
            if (!in_python && frame->file && !frame->module)
                in_python = frame;
            called = frame->function ? frame : called;
            continue;
        }
        if (!shown && in_python && in_python != called) {
            put_link(text, in_python, true);
            buffer_puts(text, sites_find(sites, in_python->caller) == called ? "" : " < …");
        }
        if (!shown && called)
            put_link(text, called, false);
        /* What lies outside is mostly start-up code, or has no name. */
        bool is_telling = frame->owner <= thread->site->owner && frame->function &&
                          (frame->file || !thread->site->file);
        if (shown && !is_telling)
            continue;
        size_t before = text->size;
        put_link(text, frame, true);
        if (shown++ && (text->size > STACK_WIDTH || shown > CALLERS_SHOWN)) {
            text->size = before;
            buffer_puts(text, " < …");
            break;
        }
    }
    if (text_is(thread->record.stack_end, "cut"))
        buffer_puts(text, "   (the stack is cut)");
    else if (text_is(thread->record.stack_end, "uncertain"))
        buffer_puts(text, "   (the callers are uncertain)");
}

static void put_who(struct buffer *text, const struct thread_group *group)
{
    const struct thread_event *first = &group->first->record;
    bool alike = true;
    for (const struct job_thread *each = group->first->next_alike; each; each = each->next_alike)
        alike &= text_equal(each->record.name, first->name);
    if (group->count == 1)
        thread_put_name(text, group->first);
    else
        buffer_printf(text, "%" PRId64 " threads (%.*s%s)", group->count, TEXT_ARGS(first->name),
                      alike ? "" : " and others");
}

static bool is_users(const struct job_thread *thread)
{
    return thread->site && thread->site->owner == OWNER_USER;
}

/* A library's own thread, in an ordinary wait. */
static bool is_background(const struct job_thread *thread)
{
    return !is_users(thread) && thread->record.routine && !thread->holds_up &&
           !thread->deadlocked && thread->record.tid != thread->record.pid;
}

static void add_group(struct table *table, const struct thread_group *group,
                      const struct sites *sites)
{
    const struct job_thread *thread = group->first;
    struct buffer text = {0};
    put_who(&text, group);
    struct table_row *row = table_add_row(table, buffer_text(&text));
    int depth;
    stack_each (frame, depth, sites, row && table->is_full ? thread->record.stack : ABSENT) {
        text.size = 0;
        frame_put(&text, frame, true);
        buffer_puts(&row->stack, depth ? "\n" : "");
        utf8_show(&row->stack, buffer_text(&text));
    }
    if (row)
        cell_text(table, thread->record.state);
    if (row && thread->site) {
        text.size = 0;
        put_stack(&text, thread, sites);
        table_add_note(table, true, "%s", buffer_string(&text));
    }
    buffer_free(&text);
}

void threads_table(struct table *table, const struct threads *threads, const struct sites *sites)
{
    static const struct column COLUMNS[] = {NAME_COLUMN("threads"), TEXT_COLUMN("state", 0)};
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    bool has_users_code = false;
    buffer_each (const struct thread_group, group, &threads->groups) {
        has_users_code |= is_users(group->first);
        if (has_users_code && is_background(group->first) && !table->is_full)
            table->left_out++;
        else
            add_group(table, group, sites);
    }
}

void threads_add_advice(struct table *table, const struct threads *threads)
{
    struct map given = {0};
    buffer_each (const struct thread_group, group, &threads->groups)
        if (group->first->record.advice.size)
            map_obtain(&given, group->first->record.advice, 0, ADVICE_SHOWN);
    map_each (const void, advice, &given)
        table_add_note(table, false, "%s.", map_key(advice).data);
    map_free(&given);
}

const struct threads *threads_to_report(const struct analysis *run)
{
    bool is_wanted = run->threads.at_timeout || threads_have_deadlock(&run->threads.latest) ||
                     analysis_has_finding(run, VERDICT_NAMES[VERDICT_BLOCKED]);
    return is_wanted && run->threads.latest.groups.size ? &run->threads.latest : NULL;
}

/* Of a job that slept or waited and then ended well, rows with no source line say nothing new. */
static bool is_worth_showing(const struct threads *threads, const struct analysis *run)
{
    buffer_each (const struct thread_group, group, &threads->groups)
        if (!group->first->record.routine || (group->first->site && group->first->site->file))
            return true;
    return run->exit.code != 0 || run->exit.timed_out;
}

void run_threads_table(struct table *table, const struct analysis *run)
{
    const struct threads *threads = threads_to_report(run);
    if (!threads || !is_worth_showing(threads, run))
        return;
    threads_table(table, threads, &run->sites);
    threads_add_advice(table, threads);
    if (!table->run)
        buffer_printf(&table->caption, "(at %s)", label_duration(threads->t_ns).s);
}

static void put_thread_json(struct buffer *out, const struct job_thread *thread,
                            const struct sites *sites)
{
    const struct thread_event *record = &thread->record;
    json_open(out, NULL, '{');
    json_int(out, "pid", record->pid);
    json_int(out, "tid", record->tid);
    json_text(out, "name", record->name);
    json_text(out, "state", record->state);
    json_int(out, "waits_for_tid", record->waits_for_tid);
    if (thread->deadlocked)
        json_bool(out, "deadlocked", true);
    if (thread->site) {
        json_string(out, "function", thread->site->function);
        json_string(out, "file", thread->site->file);
        json_int(out, "line", thread->site->line);
        json_open(out, "stack", '[');
        struct buffer text = {0};
        int depth;
        stack_each (frame, depth, sites, record->stack) {
            text.size = 0;
            frame_put(&text, frame, true);
            json_text(out, NULL, buffer_text(&text));
        }
        buffer_free(&text);
        buffer_putc(out, ']');
        json_text(out, "stack_end", record->stack_end);
    }
    buffer_putc(out, '}');
}

void threads_write_json(struct buffer *out, const struct threads *threads,
                        const struct sites *sites)
{
    if (!threads || !threads->groups.size)
        return;
    json_open(out, "threads", '[');
    buffer_each (const struct thread_group, group, &threads->groups)
        for (const struct job_thread *thread = group->first; thread; thread = thread->next_alike)
            put_thread_json(out, thread, sites);
    buffer_putc(out, ']');
}

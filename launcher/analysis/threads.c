/* Each thread waits for at most one other, so a deadlock is found by following those links. */
#include "analysis/threads.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/utf8.h"

#define THREADS_MAX 20000
#define TEXT_MAX 600
#define CYCLE_MAX 1024
#define CYCLE_SHOWN 4

static void keep(struct text *text, struct pool *pool)
{
    *text = utf8_cut(*text, TEXT_MAX);
    text->data = text->size ? pool_copy(pool, text->data, text->size) : NULL;
}

void threads_add(struct threads *threads, const struct thread_event *given, int64_t t_ns)
{
    threads->t_ns = t_ns;
    if (given->tid == ABSENT || threads->by_tid.count == THREADS_MAX ||
        map_find(&threads->by_tid, KEY_OF(given->tid)))
        return;
    struct job_thread *thread = map_add(&threads->by_tid, KEY_OF(given->tid), sizeof *thread);
    thread->record = *given;
    keep(&thread->record.name, &threads->pool);
    keep(&thread->record.state, &threads->pool);
    keep(&thread->record.stack_end, &threads->pool);
    keep(&thread->record.advice, &threads->pool);
}

static struct job_thread *awaited_by(const struct threads *threads, const struct job_thread *thread)
{
    return map_find(&threads->by_tid, KEY_OF(thread->record.waits_for_tid));
}

static bool is_in_cycle(const struct threads *threads, const struct job_thread *start)
{
    const struct job_thread *thread = start;
    for (size_t i = 0;
         i < min_size(threads->by_tid.count, CYCLE_MAX) && thread && thread->record.endless; i++)
        if ((thread = awaited_by(threads, thread)) == start)
            return true;
    return false;
}

static bool is_users_line(const struct stack_frame *frame)
{
    return frame && frame->owner == OWNER_USER && frame->file;
}

/* The C library inside a static program looks like the user's code, but has no lines. */
static const struct stack_frame *site_of(const struct sites *sites, int64_t stack)
{
    int depth;
    stack_each (frame, depth, sites, stack)
        if (is_users_line(frame))
            return frame;
    return sites_choose(sites, stack);
}

static int rank_of(const struct thread_group *group)
{
    enum {
        DEADLOCKED,
        HOLDER,
        AT_WORK_OR_STUCK,
        USERS_LINE,
        FIRST_THREAD,
        USERS_POOL,
        OTHER,
        OTHER_POOL
    };
    const struct job_thread *first = group->first;
    if (first->deadlocked)
        return DEADLOCKED;
    if (first->holds_up)
        return HOLDER;
    if (!first->record.routine)
        return AT_WORK_OR_STUCK;
    if (is_users_line(first->site))
        return group->count == 1 ? USERS_LINE : USERS_POOL;
    if (group->count > 1)
        return OTHER_POOL;
    return first->record.tid == first->record.pid ? FIRST_THREAD : OTHER;
}

static int by_rank(const void *first, const void *second)
{
    const struct thread_group *a = first;
    const struct thread_group *b = second;
    int order = ORDER_OF(rank_of(a), rank_of(b));
    return order ? order : ORDER_OF(a->order, b->order);
}

static void form_groups(struct threads *threads)
{
    struct map groups = {0};
    struct buffer key = {0};
    map_each (struct job_thread, thread, &threads->by_tid) {
        const struct thread_event *record = &thread->record;
        key.size = 0;
        buffer_printf(&key, "%" PRId64 " %" PRId64 " %.*s %.*s", record->stack,
                      thread->deadlocked || thread->holds_up ? record->tid : 0,
                      TEXT_ARGS(record->stack_end), TEXT_ARGS(record->state));
        struct thread_group *group =
            map_obtain(&groups, buffer_text(&key), sizeof *group, SIZE_MAX);
        if (group->count++)
            group->last = group->last->next_alike = thread;
        else
            *group = (struct thread_group){thread, thread, 1, groups.count};
    }
    map_each (const struct thread_group, group, &groups)
        buffer_append(&threads->groups, group, sizeof *group);
    if (threads->groups.data)
        qsort(threads->groups.data, groups.count, sizeof(struct thread_group), by_rank);
    map_free(&groups);
    buffer_free(&key);
}

void threads_finish(struct threads *threads, const struct sites *sites)
{
    map_each (struct job_thread, thread, &threads->by_tid) {
        struct job_thread *awaited = awaited_by(threads, thread);
        thread->site = site_of(sites, thread->record.stack);
        thread->deadlocked = is_in_cycle(threads, thread);
        if (awaited && !thread->record.routine)
            awaited->holds_up = true;
    }
    form_groups(threads);
}

void threads_free(struct threads *threads)
{
    map_free(&threads->by_tid);
    buffer_free(&threads->groups);
    pool_free(&threads->pool);
    *threads = (struct threads){0};
}

void thread_put_name(struct buffer *out, const struct job_thread *thread)
{
    buffer_printf(out, "%.*s (%s %" PRId64 ")", TEXT_ARGS(thread->record.name),
                  thread->record.tid == thread->record.pid ? "pid" : "thread", thread->record.tid);
}

bool threads_have_deadlock(const struct threads *threads)
{
    return threads->groups.size &&
           BUFFER_ITEMS(&threads->groups, struct thread_group)->first->deadlocked;
}

bool threads_put_deadlock(struct buffer *out, const struct threads *threads)
{
    if (!threads_have_deadlock(threads))
        return false;
    const struct job_thread *start = BUFFER_ITEMS(&threads->groups, struct thread_group)->first;
    size_t others = 0;
    thread_put_name(out, start);
    for (const struct job_thread *thread = start;
         (thread = awaited_by(threads, thread)) != start;) {
        if (others++ >= CYCLE_SHOWN)
            continue;
        buffer_puts(out, others > 1 ? ", which waits for " : " waits for ");
        thread_put_name(out, thread);
    }
    if (others > CYCLE_SHOWN)
        buffer_printf(out, ", and so on through %zu more, back to the first", others - CYCLE_SHOWN);
    else
        buffer_puts(out, others ? ", which waits for the first"
                                : " waits for a lock that it holds itself");
    return true;
}

static bool is_of_longest_stall(const struct threads *threads,
                                const struct state_intervals *intervals)
{
    const struct state_interval *blocked = &intervals->by_verdict[VERDICT_BLOCKED];
    return threads->by_tid.count && threads->t_ns >= blocked->longest_since_ns &&
           threads->t_ns - blocked->longest_since_ns <= blocked->longest_ns;
}

static void move(struct threads *to, struct threads *from)
{
    threads_free(to);
    *to = *from;
    *from = (struct threads){0};
}

/* The records of one moment have the same time. */
void thread_history_add(struct thread_history *history, const struct state_intervals *intervals,
                        const struct thread_event *thread, int64_t t_ns)
{
    if (t_ns != history->latest.t_ns && is_of_longest_stall(&history->latest, intervals))
        move(&history->of_longest_stall, &history->latest);
    else if (t_ns != history->latest.t_ns)
        threads_free(&history->latest);
    threads_add(&history->latest, thread, t_ns);
    history->latest.blocked_since_ns =
        intervals->verdict == VERDICT_BLOCKED ? intervals->since_ns : ABSENT;
}

void thread_history_finish(struct thread_history *history, const struct state_intervals *intervals,
                           const struct sites *sites)
{
    struct threads *latest = &history->latest;
    threads_finish(latest, sites);
    history->at_timeout = intervals->timed_out && latest->by_tid.count &&
                          latest->t_ns >= intervals->until_timeout.longest_since_ns;
    if (!history->at_timeout && !threads_have_deadlock(latest) &&
        !is_of_longest_stall(latest, intervals)) {
        move(latest, &history->of_longest_stall);
        if (!is_of_longest_stall(latest, intervals))
            threads_free(latest);
        threads_finish(latest, sites);
    }
    threads_free(&history->of_longest_stall);
}

/* Keeps each event under a key that the event which ends or replaces it has too. */
#include "timeline/ongoing.h"

#include "base/utf8.h"
#include "timeline/event_copy.h"

#define KEPT_MAX 100000
#define TEXT_MAX 256
#define EVIDENCE_MAX 2048

struct kept {
    struct event event;
    struct pool pool;
    int64_t times; /* a phase can be begun again while it is open */
};

struct key {
    int64_t numbers[3];
    char name[TEXT_MAX + 1];
};

static struct key key_of(int64_t first, int64_t second, int64_t third, struct text name)
{
    struct key key = {{first, second, third}, ""};
    utf8_copy(key.name, sizeof key.name, name);
    return key;
}

static struct text key_text(const struct key *key)
{
    return (struct text){(const char *)key, sizeof key->numbers + strlen(key->name)};
}

static void *obtain(struct ongoing *ongoing, struct map *map, struct text key, size_t size)
{
    size_t before = map->count;
    void *value = map_obtain(map, key, size, ongoing->count < KEPT_MAX ? SIZE_MAX : 0);
    ongoing->count += map->count - before;
    ongoing->overflowed |= !value;
    return value;
}

static void keep(struct ongoing *ongoing, struct map *map, struct key key,
                 const struct event *event)
{
    struct kept *kept = map ? obtain(ongoing, map, key_text(&key), sizeof *kept) : NULL;
    if (!kept)
        return;
    pool_free(&kept->pool);
    kept->event =
        event_copy(event, &kept->pool, event->type == EVENT_STATE ? EVIDENCE_MAX : TEXT_MAX);
    kept->times = event->type == EVENT_MARK ? kept->times + 1 : 1;
}

static void discard(struct ongoing *ongoing, struct map *map, struct kept *kept)
{
    pool_free(&kept->pool);
    map_remove(map, kept);
    ongoing->count--;
}

static void end(struct ongoing *ongoing, struct map *map, struct key key)
{
    struct kept *kept = map ? map_find(map, key_text(&key)) : NULL;
    if (kept && !--kept->times)
        discard(ongoing, map, kept);
}

static void end_all(struct ongoing *ongoing, struct map *map)
{
    while (map->count)
        discard(ongoing, map, map_first(map));
    map_free(map);
}

/* NULL past the limit. */
static struct map *events_of(struct ongoing *ongoing, int64_t pid)
{
    return obtain(ongoing, &ongoing->processes, KEY_OF(pid), sizeof(struct map));
}

static struct key type_key(enum event_type type, int64_t which)
{
    return key_of(type, which, 0, text_of(""));
}

/* A thread can be in several calls at once, but not in two of one op, or of one name of --time. */
static struct key entry_key(const struct call_event *call)
{
    return key_of(EVENT_ENTER, call->tid, 0,
                  text_is(call->op, FUNCTION_OP) ? call->name : call->op);
}

enum op_bytes call_effect(const struct call_event *call)
{
    for (const struct op *op = OPS; op < OPS + OP_COUNT; op++)
        if (text_is(call->op, op->name))
            return op->returns_error && or_zero(call->result) ? BYTES_OTHER : op->bytes;
    return BYTES_OTHER;
}

static void accept_call(struct ongoing *ongoing, const struct event *event)
{
    const struct call_event *call = &event->call;
    struct map *events = map_find(&ongoing->processes, KEY_OF(call->pid));
    enum op_bytes effect = call_effect(call);
    end(ongoing, events, entry_key(call));
    if (effect == BYTES_PINNED)
        keep(ongoing, events_of(ongoing, call->pid), type_key(EVENT_CALL, call->addr), event);
    else if (effect == BYTES_UNPINNED)
        end(ongoing, events, type_key(EVENT_CALL, call->addr));
}

static void accept_mark(struct ongoing *ongoing, const struct event *event)
{
    const struct mark_event *mark = &event->mark;
    struct key key = key_of(mark->pid, mark->id, mark->id == ABSENT ? mark->tid : 0, mark->name);
    if (mark->kind == MARK_BEGIN)
        keep(ongoing, &ongoing->marks, key, event);
    else if (mark->kind == MARK_END)
        end(ongoing, &ongoing->marks, key);
}

static void accept_process(struct ongoing *ongoing, const struct event *event)
{
    int change = event->process.event;
    struct map *events = change == UNKNOWN_CHOICE ? NULL : events_of(ongoing, event->process.pid);
    if (!events)
        return;
    if (change != PROCESS_START)
        end_all(ongoing, events);
    if (change == PROCESS_EXIT) {
        map_remove(&ongoing->processes, events);
        ongoing->count--;
    } else {
        keep(ongoing, events, type_key(EVENT_PROCESS, 0), event);
    }
}

static void accept_usage(struct ongoing *ongoing, const struct event *event)
{
    struct map *events = map_find(&ongoing->processes, KEY_OF(event->usage.pid));
    if (event->usage.label.size) { /* it is written once, so it must outlast this reading */
        struct event label = event_blank(EVENT_USAGE, 0);
        label.usage.pid = event->usage.pid;
        label.usage.label = event->usage.label;
        keep(ongoing, events, type_key(EVENT_USAGE, 1), &label);
    }
    keep(ongoing, events, type_key(EVENT_USAGE, 0), event);
}

void ongoing_accept(struct ongoing *ongoing, const struct event *event)
{
    if (event->type == EVENT_PROCESS)
        accept_process(ongoing, event);
    else if (event->type == EVENT_USAGE)
        accept_usage(ongoing, event);
    else if (event->type == EVENT_MARK)
        accept_mark(ongoing, event);
    else if (event->type == EVENT_CALL)
        accept_call(ongoing, event);
    else if (event->type == EVENT_ENTER)
        keep(ongoing, events_of(ongoing, event->call.pid), entry_key(&event->call), event);
    else if (event->type == EVENT_HEAP)
        keep(ongoing, events_of(ongoing, event->heap.pid), type_key(EVENT_HEAP, 0), event);
    else if (event->type == EVENT_STATE)
        keep(ongoing, &ongoing->state, type_key(EVENT_STATE, 0), event);
    else if (event->type == EVENT_RANGE && event->range.released)
        end(ongoing, map_find(&ongoing->processes, KEY_OF(event->range.pid)),
            type_key(EVENT_CALL, event->range.addr));
}

static void replay(const struct map *map, struct sink sink)
{
    map_each (const struct kept, kept, map)
        for (int64_t i = 0; i < kept->times; i++)
            sink.accept(sink.context, &kept->event);
}

void ongoing_replay(const struct ongoing *ongoing, struct sink sink)
{
    map_each (const struct map, events, &ongoing->processes)
        replay(events, sink);
    replay(&ongoing->state, sink);
    replay(&ongoing->marks, sink);
}

void ongoing_free(struct ongoing *ongoing)
{
    map_each (struct map, events, &ongoing->processes)
        end_all(ongoing, events);
    map_free(&ongoing->processes);
    end_all(ongoing, &ongoing->state);
    end_all(ongoing, &ongoing->marks);
}

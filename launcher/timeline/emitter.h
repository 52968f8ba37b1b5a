/* Every event of a live run passes through the emitter.
 *
 * Sources emit in program order; the emitter makes times agree with that order, and gives each
 * event the form that it will have when read back. So a run and its saved file give the analysis
 * the same events. The emitter also has the sources' clock, which tests replace. */
#ifndef TIMELINE_EMITTER_H
#define TIMELINE_EMITTER_H

#include "base/buffer.h"
#include "timeline/event.h"

struct emitter {
    struct sink sink;
    int64_t (*clock)(void);
    int64_t origin_ns; /* the monotonic clock at the start of the run */
    int64_t last_t_ns;
    int64_t active_t_ns; /* of the latest output, call or mark */
    int64_t end_t_ns;    /* no time goes past this */
};

void emitter_init(struct emitter *emitter, struct sink sink, int64_t (*clock)(void),
                  int64_t origin_ns);

/* A monotonic clock reading as a time in the run. */
static inline int64_t emitter_time(const struct emitter *emitter, int64_t clock_ns)
{
    return clock_ns > emitter->origin_ns ? min64(clock_ns - emitter->origin_ns, emitter->end_t_ns)
                                         : 0;
}

static inline int64_t emitter_now(const struct emitter *emitter)
{
    return emitter_time(emitter, emitter->clock());
}

/* Stops the clock: what is still collected after the command has ended belongs to that moment. */
void emitter_stop_clock(struct emitter *emitter);

/* Stops it at an earlier time, but no earlier than the last event emitted. */
void emitter_stop_clock_at(struct emitter *emitter, int64_t clock_ns);

/* May change the event, whose texts must not be used afterwards. */
void emit_event(struct emitter *emitter, struct event *event);

void emit_note(struct emitter *emitter, enum note_code code, const char *format, ...)
    PRINTF_LIKE(3);

#endif

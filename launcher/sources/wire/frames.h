/* The timeline's frame records, which every kind of stack refers to. Set `emitter` in a zeroed
 * struct. */
#ifndef SOURCES_WIRE_FRAMES_H
#define SOURCES_WIRE_FRAMES_H

#include "process/children.h"
#include "symbols/addr2line.h"
#include "symbols/backtrace.h"
#include "timeline/emitter.h"

struct frames {
    struct emitter *emitter;
    struct modules modules;
    struct map written;    /* by their caller and their place */
    struct map with_lines; /* a bool for each module */
    struct buffer key;
    int64_t last_id;
    /* The search for source lines, which takes one module at a time. */
    struct children
        *children; /* set in a run, so that addr2line is not taken for part of the job */
    struct addr2line lookup;
    struct buffer asked; /* a pointer to the frame of each address in it */
    const struct module *next_module;
    int64_t give_up_at;
};

struct source_place {
    struct text function;
    struct text file;
    int64_t line;
};

/* Each returns the id of the frame with this caller, which may be ABSENT, and writes the frame if
 * it is new. Once there are `limit` frames, a new one is ABSENT. A native frame with no address
 * stands for its whole module. */
int64_t frames_native(struct frames *frames, int64_t caller, const struct native_frame *native,
                      size_t limit);
int64_t frames_python(struct frames *frames, int64_t caller, const struct source_place *place,
                      size_t limit);

/* Whether frames_finish will look for source lines in this module. */
bool frames_have_lines(struct frames *frames, const struct module *module);

/* Starts to look for the source lines that frames lack, for that long. */
void frames_find_lines(struct frames *frames, int64_t within_ns);

/* Goes on with that, and writes frames again that have got their lines. It does not wait for
 * addr2line, and returns whether that is still at work. */
bool frames_tend(struct frames *frames);

/* Looks for lines a last time, waits for them, and frees everything. */
void frames_finish(struct frames *frames, int64_t within_ns);

#endif

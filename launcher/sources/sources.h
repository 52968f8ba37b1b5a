/* Everything that makes events during a run. A new source gets a field here, and its calls in
 * sources_init, sources_tick and sources_finish. */
#ifndef SOURCES_SOURCES_H
#define SOURCES_SOURCES_H

#include "sources/order.h"
#include "sources/output/missing.h"
#include "sources/timing/plans.h"
#include "sources/watch/watch.h"
#include "sources/wire/blocks.h"
#include "sources/wire/calls.h"
#include "sources/wire/counters.h"
#include "sources/wire/kernels.h"
#include "sources/wire/sampler.h"

struct sources {
    struct emitter *emitter;
    struct workspace *workspace;
    struct watch *watch;
    struct order order;

    struct patterns wanted; /* lines that are kept even past the limit */
    struct lines lines;
    struct missing_output missing;
    struct marks marks;
    struct stacks stacks;
    struct sampler sampler;
    struct blocks blocks;
    struct plans plans;
    struct counters counters;
    struct kernel_times kernels;

    bool has_trims;
    int64_t released_bytes; /* by trims */
    bool dropped_noted;
    bool garbage_noted;
};

/* `functions` are the names of --time. The struct must not move afterwards. */
void sources_init(struct sources *sources, struct watch *watch, struct relay *relay,
                  struct workspace *workspace, struct line_rules rules, struct text_list functions);

/* Reads output and records, and emits them in program order. */
void sources_pump(struct sources *sources, enum order_depth depth);

/* A sampling tick, with the records that must come before and after it. */
void sources_tick(struct sources *sources, int64_t now);

/* The command has ended. Later calls and marks, which are a survivor's, are left out. */
void sources_stop(struct sources *sources);

/* Emits what is still pending, fills in the exit record and frees everything. */
void sources_finish(struct sources *sources, struct exit_event *exit);

#endif

/* Puts lines and wire records into program order.
 *
 * Each record carries its position in the output: how many bytes had been written when it was
 * sent. Lines up to that position go before it, and the rest after. A round reads the output first
 * and the event pipe second, so that a record is never seen later than the lines that follow it. */
#ifndef SOURCES_ORDER_H
#define SOURCES_ORDER_H

#include "process/relay.h"
#include "process/workspace.h"
#include "sources/output/missing.h"
#include "sources/timing/plans.h"
#include "sources/watch/watch.h"
#include "sources/wire/calls.h"
#include "sources/wire/counters.h"
#include "sources/wire/stacks.h"

struct order {
    struct emitter *emitter;
    struct relay *relay;
    struct workspace *workspace;
    struct watch *watch;
    struct patterns wanted; /* lines that are kept even past the limit */
    struct lines lines;
    struct missing_output missing;
    struct marks marks;
    struct stacks stacks;
    struct plans plans;
    struct counters counters;
    bool has_trims;
    int64_t released_bytes; /* by trims */
    struct inbox inbox;
    int64_t records; /* received so far */
    uint64_t dropped_noted;
    int64_t read_this_round; /* bytes of output */
    bool stall_noted;
    bool garbage_noted;
};

void order_init(struct order *order, struct watch *watch, struct relay *relay,
                struct workspace *workspace, struct line_rules rules);

enum order_depth {
    ORDER_RECORDS, /* only the event pipe, and the output that its records need */
    ORDER_READY,   /* also one read of each stream whose reader keeps up */
    ORDER_DRY,     /* all that has been written, whatever the reader does */
};

/* One round. */
void order_pump(struct order *order, enum order_depth depth);

/* Notes, once, that lines are being read late. `who` is the one that has fallen behind. */
void order_note_stall(struct order *order, const char *who);
#define ORDER_FILE_READER "benchline's reading of the job's output file"

/* A sampling tick, with the records that must come before and after it. `pipe_empty` says that the
 * event pipe was found empty a moment ago. */
void order_tick(struct order *order, int64_t now, bool pipe_empty);

/* The command has ended. Later calls and marks, which are a survivor's, are left out. */
void order_stop(struct order *order);

/* Emits what is held back, fills in the exit record from the watch and the page, and frees
 * everything. */
void order_finish(struct order *order, struct exit_event *exit);

#endif

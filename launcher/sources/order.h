/* Puts lines and wire records into program order.
 *
 * Each record carries its position in the output: how many bytes had been written when it was
 * sent. Lines up to that position go before it, and the rest after. A round reads the output first
 * and the event pipe second, so that a record is never seen later than the lines that follow it. */
#ifndef SOURCES_ORDER_H
#define SOURCES_ORDER_H

#include "process/relay.h"
#include "process/workspace.h"
#include "sources/output/lines.h"
#include "sources/wire/inbox.h"

/* Set the first five fields in a zeroed struct. Only the inbox is its own to free. */
struct order {
    struct relay *relay;
    struct workspace *workspace;
    struct lines *lines;
    void (*before_lines)(void *context, int64_t t_ns);
    void *context;

    struct inbox inbox;
    int64_t records;         /* received so far */
    int64_t read_t_ns;       /* when this round read the output */
    int64_t read_this_round; /* bytes of output */
    bool stall_noted;
};

enum order_depth {
    ORDER_RECORDS, /* only the event pipe, and the output that its records need */
    ORDER_READY,   /* also one read of each stream whose reader keeps up */
    ORDER_DRY,     /* all that has been written, whatever the reader does */
};

struct message_list {
    struct message *items;
    size_t count;
};

/* A round is these three: begin it, call the second before emitting each record, and end it. */
struct message_list order_begin_round(struct order *order, enum order_depth depth);
void order_emit_lines_before(struct order *order, const struct wire_record *record, int64_t t_ns);
void order_end_round(struct order *order);

/* Notes, once, that lines are being read late. `who` is the one that has fallen behind. */
void order_note_stall(struct order *order, const char *who);
#define ORDER_FILE_READER "benchline's reading of the job's output file"

#endif

/* Standard text filters, such as sed and grep, in a pipeline or redirection of the job's own, or
 * where the user throws the output away. A
 * write for each line would make them ten times slower, and they have a natural moment to flush:
 * before they wait for more input. */
#ifndef PRELOAD_BUFFERING_FILTERS_H
#define PRELOAD_BUFFERING_FILTERS_H

enum filter_kind {
    NO_FILTER,
    FILTER_READS,
    FILTER_NEVER_WAITS, /* it has no input, and needs no remedy */
};

enum filter_kind filters_identify(void);

/* Has `flush` called whenever this program is about to wait, and `moved` when its stdout may
 * have become another file. */
void filters_hook(void (*flush)(void), void (*moved)(void));

/* Calls it now, in a filter that has begun to read. Preserves errno. */
void filters_flush(void);

#endif

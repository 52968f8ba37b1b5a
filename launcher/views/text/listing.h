/* The merged timeline as text, for --timeline and --live: time, RSS, then what happened. */
#ifndef VIEWS_TEXT_LISTING_H
#define VIEWS_TEXT_LISTING_H

#include "views/text/style.h"

/* Set `style` in a zeroed struct. */
struct listing {
    struct style style;
    int64_t rss_bytes;
    int64_t processes;
    /* An entry record stays pending, and is dropped if the record of its return comes next. */
    struct buffer entry; /* its text; empty if there is none */
    int64_t entry_t_ns;
    int64_t entry_serial;
};

/* For the event that the analysis has just seen. */
void listing_event(struct listing *listing, struct buffer *out, const struct analysis *run,
                   const struct event *event);

/* Shows a call that has begun and not returned yet. Leaves nothing to free. */
void listing_flush(struct listing *listing, struct buffer *out);

#endif

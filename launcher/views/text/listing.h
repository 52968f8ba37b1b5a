/* The merged timeline as text, for --timeline and --live: time, RSS, then what happened. */
#ifndef VIEWS_TEXT_LISTING_H
#define VIEWS_TEXT_LISTING_H

#include "views/text/style.h"

struct listing {
    struct style style;
    int64_t rss_bytes;
    int64_t processes;
    bool has_entry; /* an entry record, held back in case its call follows at once */
    struct event entry;
    char entry_name[FUNCTION_NAME_MAX];
};

void listing_init(struct listing *listing, struct style style);
void listing_event(struct listing *listing, struct buffer *out, const struct event *event);

/* Shows a call that has begun and not returned yet. */
void listing_flush(struct listing *listing, struct buffer *out);

#endif

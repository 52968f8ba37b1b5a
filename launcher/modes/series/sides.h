/* The sides of a series: what --baseline, --what-if or --each makes of the command. */
#ifndef MODES_SERIES_SIDES_H
#define MODES_SERIES_SIDES_H

#include "options.h"
#include "timeline/event_copy.h"

struct sides {
    /* For one run of each, the reference first. Under --each, `each` is the side's NAME=VALUE. */
    struct options *items;
    size_t count;
    struct pool pool;
};

void sides_init(struct sides *sides, const struct options *options);

/* Sets the side's variable, for the processes that are started next. */
void side_enter(const struct options *side);

void sides_free(struct sides *sides);

#endif

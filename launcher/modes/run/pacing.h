/* While the output or the event pipe is busy, it is read once a millisecond rather than at each
 * write: waking the launcher costs the writer more than its write does. A zeroed struct is ready.
 */
#ifndef MODES_RUN_PACING_H
#define MODES_RUN_PACING_H

#include "sources/sources.h"

struct pause {
    int64_t window_start;
    int64_t count_at_start;
    int64_t until; /* the clock; 0 when the source has been read since the last pause */
};

struct pacing {
    struct pause output;
    struct pause events;
};

/* Reads what is ready, and decides on the next pauses. */
void pacing_pump(struct pacing *pacing, struct sources *sources);

#endif

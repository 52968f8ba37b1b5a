/* Adds up what has been read of the tree's processes into one sample. */
#ifndef SOURCES_WATCH_TOTALS_H
#define SOURCES_WATCH_TOTALS_H

#include "inspect/job/tree.h"
#include "timeline/event.h"

struct totals {
    struct sample_event floor; /* cumulative figures, which never fall */
    struct sample_event base;  /* the same at the first reading of a process already running */
    int64_t highest_hwm;
    int64_t pressure_base[3];
    bool saw_stat; /* /proc has shown some process, if only as it exited */
};

void totals_init(struct totals *totals);

/* Fills in the tree's figures, in a sample that has none yet. Reads nothing. */
void totals_add_up(struct totals *totals, const struct tree *tree, struct sample_event *total);

/* The RSS of the `count` largest processes, the largest first, kept in `shares`. Reads nothing. */
struct share_list totals_shares(const struct tree *tree, struct share *shares, size_t count);

/* Reads the machine's stall times, as counted from the first call. */
void totals_add_pressure(struct totals *totals, struct sample_event *total);

#endif

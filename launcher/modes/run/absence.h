/* Times in which the launcher was stopped by someone else, as by SIGSTOP, and the job may have run
 * on. Starts zeroed. */
#ifndef MODES_RUN_ABSENCE_H
#define MODES_RUN_ABSENCE_H

#include "timeline/emitter.h"

/* All but the total are readings of the clock. */
struct absence {
    int64_t seen_at;
    int64_t gap_from; /* the latest long gap between two looks, if it has not been booked */
    int64_t gap_to;
    int64_t last_from; /* of those booked */
    int64_t last_to;
    int64_t total_ns;
};

/* Call at each turn of the loop. */
void absence_look(struct absence *absence, int64_t now);

/* A SIGCONT has come, so the latest gap was a stop and not a busy machine. */
void absence_continued(struct absence *absence, int64_t now);

/* After a stop that has a note of its own. */
void absence_excuse(struct absence *absence, int64_t now);

/* Call once the emitter's clock is stopped. */
void absence_note(const struct absence *absence, struct emitter *emitter);

#endif

/* Processes that outlive the command. */
#ifndef SOURCES_WATCH_SURVIVORS_H
#define SOURCES_WATCH_SURVIVORS_H

#include "sources/watch/watch.h"

/* Whether it is too early to name them. Call it again every millisecond or so, after
 * watch_count_running has found some. The first call fixes the run's totals. */
bool survivors_unsettled(struct watch *watch, int64_t command_ended_at);

/* Writes the note, if there are any. */
void survivors_note(const struct watch *watch, bool output_is_kept);

#endif

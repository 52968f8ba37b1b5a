/* Sets up --follow, for a run and for -p. */
#ifndef MODES_FOLLOWING_H
#define MODES_FOLLOWING_H

#include "modes/recording.h"
#include "sources/output/logs.h"

/* Call between recording_open and the start of the command, whose environment it prepares. If a log
 * cannot be followed, complains, discards the recording and returns false. */
bool following_open(struct logs *logs, struct recording *recording);

#endif

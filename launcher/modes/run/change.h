/* Makes the change of a --what-if for the command that is about to start. */
#ifndef MODES_RUN_CHANGE_H
#define MODES_RUN_CHANGE_H

#include "analysis/what_if.h"
#include "common/wire.h"
#include "inspect/job/program.h"
#include "timeline/emitter.h"

/* `id` may be UNKNOWN_CHOICE, for no change. Returns why it may not work here, or NULL. */
const char *change_make(int id, const struct program *program, struct wire_page *page);

/* Records such a reason. */
void change_note_obstacle(struct emitter *emitter, int id, const char *obstacle);

#endif

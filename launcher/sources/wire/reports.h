/* What a process reports about itself, as events. */
#ifndef SOURCES_WIRE_REPORTS_H
#define SOURCES_WIRE_REPORTS_H

#include "sources/wire/inbox.h"
#include "timeline/emitter.h"

/* For the records that are no call, mark, count or news of a process's life. */
void reports_emit(struct emitter *emitter, const struct message *message, int64_t t_ns);

#endif

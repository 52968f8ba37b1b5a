/* Wire records of calls and marks, as events. */
#ifndef SOURCES_WIRE_CALLS_H
#define SOURCES_WIRE_CALLS_H

#include "base/map.h"
#include "sources/wire/inbox.h"
#include "timeline/emitter.h"

struct call_kind {
    struct text op;
    struct text name;
    enum op_bytes bytes;
};

/* Of a counter's subject, given the names of --time. */
struct call_kind calls_kind_counted(unsigned subject, struct text_list functions);

/* These are for WIRE_ENTER and WIRE_CALL. */
struct call_kind calls_kind(const struct wire_record *record, struct text_list functions);
void calls_emit(struct emitter *emitter, const struct wire_record *record, struct call_kind kind,
                int64_t stack, int64_t t_ns);

/* Remembers open ranges, because a range's end comes without its name. Starts zeroed. */
struct marks {
    struct map open;
};

void marks_emit(struct marks *marks, struct emitter *emitter, const struct message *message,
                int64_t t_ns);
void marks_free(struct marks *marks);

#endif

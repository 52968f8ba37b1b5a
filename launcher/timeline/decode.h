/* One JSON object to one event. */
#ifndef TIMELINE_DECODE_H
#define TIMELINE_DECODE_H

#include "base/json_read.h"
#include "timeline/event_copy.h"

/* Starts zeroed. Holds the texts of the event decoded last. */
struct decoder {
    struct buffer strings;
    struct pool lists;
    bool has_unknown_choice;
    char problem[160];
};

enum decode_result {
    DECODED,
    DECODE_UNKNOWN_TYPE,
    DECODE_NO_TYPE,
    DECODE_BAD, /* see `problem` */
};

/* `members` are those that json_read found in a record of `record_size` bytes. */
enum decode_result decode_event(struct decoder *decoder, const struct buffer *members,
                                size_t record_size, struct event *event);
void decoder_free(struct decoder *decoder);

#endif

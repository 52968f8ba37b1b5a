/* A caption is the words in front of a value that say what it is: "load" in
 * "12:00:01 INFO load 3 took 2s". Timestamps, log levels, counters and ids are no part of it. */
#ifndef ANALYSIS_METRICS_CAPTION_H
#define ANALYSIS_METRICS_CAPTION_H

#include "base/core.h"

#define CAPTION_MAX 64

/* What joins the words to the value: nothing, a colon or an equals sign, or "took" or "in". */
enum caption_link { LINK_NONE, LINK_SIGN, LINK_VERB };

struct caption {
    char bytes[CAPTION_MAX]; /* filled from the end */
    size_t size;
    size_t start; /* its position in the line */
    enum caption_link link;
    struct text unit; /* as in "latency (ms):"; points into the line */
};

/* Reads the caption that `line` ends with. Its size is 0 if there is none. */
void caption_read(struct caption *caption, struct text line);

/* Puts a word in front. False if there is no room. */
bool caption_prepend(struct caption *caption, struct text word);

static inline struct text caption_text(const struct caption *caption)
{
    return (struct text){caption->bytes + CAPTION_MAX - caption->size, caption->size};
}

#endif

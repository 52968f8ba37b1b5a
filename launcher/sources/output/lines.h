/* Turns the command's output into line records, within the limits on what is kept. */
#ifndef SOURCES_OUTPUT_LINES_H
#define SOURCES_OUTPUT_LINES_H

#include "sources/output/tail.h"
#include "timeline/emitter.h"
#include "timeline/patterns.h"

#define LINE_TEXT_MAX ((size_t)(8 * KIB))
#define RUN_TEXT_MAX (256 * MIB)

/* Streams 0 and 1 of the relay, and text rescued from a dead program's buffer. */
enum { LINES_RESCUED = 2, LINES_INPUTS };

struct splitter {
    int stream;         /* UNKNOWN_CHOICE for a log */
    struct text source; /* the log's path */
    bool rescued;
    struct buffer start; /* of the unfinished line */
    int64_t length;      /* of all of it so far */
    int64_t started_ns;
    int64_t binary_run; /* bytes of binary output since the last text */
};

#define BLOCK_FROM_BYTES ((size_t)(2 * KIB)) /* less at a time shows that the writer flushes */

/* A time without output on stdout, and the lines that came at once at its end. */
struct gap {
    int64_t length_ns;
    int64_t ended_ns;
    int64_t lines;
    bool is_first;  /* it began with the run */
    bool has_phase; /* one of those lines matches an expression of the user's */
};

/* Signs that stdout is waiting in a buffer. */
struct silence {
    int64_t last_output_ns; /* ABSENT before the first */
    struct gap latest;
    struct gap longest;
    struct gap before_phase; /* the longest of those with has_phase */
    bool saw_small_write;    /* so not everything has come in blocks */
};

struct lines {
    struct emitter *emitter;
    struct patterns *phases;
    struct splitter splitters[LINES_INPUTS];
    int64_t budget;      /* of text, for the rest of the run */
    int64_t count;       /* of lines seen */
    int64_t recorded_ns; /* the latest line or output record */
    int64_t binary_bytes;
    bool to_file;     /* stdout is a pipe that is relayed to a regular file */
    struct tail tail; /* the lines past the budget */
    struct silence silence;
    bool any_rescued;
    bool keeps_later;    /* set to have the next MiBs of stdout copied, rescued text included */
    struct buffer later; /* those */
};

/* Adds the expressions of the lines that are kept even past the limit. */
void lines_want(struct patterns *patterns, struct line_rules rules);

void lines_init(struct lines *lines, struct emitter *emitter, struct patterns *phases, bool merged);

/* Emits the lines that these bytes complete, stamped `t_ns`. If they complete none, an occasional
 * output record shows that the job is not silent. */
void lines_feed(struct lines *lines, int input, struct text bytes, int64_t t_ns);

/* Emits an unfinished last line, as at the end of a stream. */
void lines_flush(struct lines *lines, int input, int64_t t_ns);

/* The same two for a splitter of the caller's. */
void splitter_feed(struct lines *lines, struct splitter *splitter, struct text bytes, int64_t t_ns);
void splitter_flush(struct lines *lines, struct splitter *splitter, int64_t t_ns);

/* Emits unfinished lines and the tail, and frees the rest. */
void lines_finish(struct lines *lines, int64_t t_ns);

#endif

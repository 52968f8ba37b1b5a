/* A file that benchline writes: the timeline or an export.
 *
 * It is opened before the work starts, so that a bad path is an error in time, but emptied only by
 * output_begin, so that a run which never starts destroys nothing. */
#ifndef BASE_OUTPUT_H
#define BASE_OUTPUT_H

#include "base/buffer.h"

/* Called when a pipe has no room and its file is to be closed. Waits a while for room, and returns
 * false to give the rest up. */
struct patience {
    bool (*wait)(void *context, int fd);
    void *context;
};

struct output {
    char *path; /* NULL when there is no file */
    int fd;
    bool created;
    bool regular;
    int error; /* of the write that failed; nothing is written after it */
    struct patience patience;
    size_t left;          /* what the latest flush had no room for */
    struct buffer buffer; /* append here, then call output_spill or output_flush */
};

/* An export is made to be shared. A timeline holds all of the output, so a new one is for its owner
 * alone. OUTPUT_NEW_TIMELINE replaces no file. */
enum output_mode { OUTPUT_EXPORT, OUTPUT_TIMELINE, OUTPUT_NEW_TIMELINE };

/* False with errno set. EWOULDBLOCK means that another benchline is writing the file. */
bool output_open(struct output *output, const char *path, enum output_mode mode);

/* Says why output_open has just failed. */
void output_complain(const char *path);

void output_use_stdout(struct output *output);

/* Whether it is a regular file that this path or descriptor also names. */
bool output_is_path(const struct output *output, const char *path);
bool output_is_fd(const struct output *output, int fd);

/* From now on, a flush leaves in the buffer what a pipe has no room for. */
void output_never_block(struct output *output, struct patience patience);
void output_begin(struct output *output);

/* The first failure warns once; it and all later calls return false. */
bool output_flush(struct output *output);

static inline void output_spill(struct output *output)
{
    if (output->buffer.size >= output->left + 128 * KIB)
        output_flush(output);
}

/* Flushes and closes. False if anything was lost. */
bool output_close(struct output *output);

/* Closes, and removes a file that output_open created. */
void output_discard(struct output *output);

/* For a file that something else has removed or cut while it was open. */

/* If the file's path no longer leads to it, appends what became of it to `story`. A deleted file is
 * copied back, or to PATH.recovered if the path is taken, and the output goes on there. */
void output_recover(struct output *output, struct buffer *story);

/* For a file that has been cut to `size`: cuts it after its last whole line, and returns that size.
 * It is emptied unless it still begins with `start`. */
int64_t output_keep_whole_lines(const struct output *output, int64_t size, struct text start);

#endif

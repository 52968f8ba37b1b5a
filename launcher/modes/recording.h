/* Where the events of a run or of -p go: the timeline file, the analysis, the exports and the live
 * view.
 *
 * Call recording_open, then recording_discard if the work does not start, or else recording_begin,
 * recording_tend now and then, and recording_close. The struct must not move. */
#ifndef MODES_RECORDING_H
#define MODES_RECORDING_H

#include <sys/utsname.h>

#include "options.h"
#include "timeline/emitter.h"
#include "timeline/thinning.h"
#include "views/export/exports.h"
#include "views/text/listing.h"

struct recording {
    const struct options *options;
    struct emitter emitter;
    struct thinning thinning;
    struct output timeline;
    const char *temporary_path; /* timeline.path, while the file has yet to move; else NULL */
    struct exports exports;
    struct analysis *analysis; /* NULL when nothing needs it */
    struct event run;
    char cwd[PATH_MAX];
    struct utsname system;
    struct text *run_argv;
    struct writer *view; /* for --live, or NULL */
    struct listing listing;
    int64_t unlisted; /* events that the live view had no room for */
    int64_t flush_due;
    bool stall_noted;
    struct buffer first_record; /* for a timeline that something else empties */
    int64_t timeline_bytes;     /* the size that its file should have */
    bool was_truncated;         /* and no note says so yet */
    struct buffer moved_note;   /* where it is, if not under the name in its first record */
};

/* Complains and returns false if a file cannot be written. `protected` is a file that none of them
 * may be, such as the command itself. */
bool recording_open(struct recording *recording, const struct options *options, char *const *argv,
                    const char *protected);
void recording_discard(struct recording *recording);

/* `origin_ns` is the clock at the start. `view` is used with --live. */
void recording_begin(struct recording *recording, int64_t origin_ns, struct writer *view,
                     struct patience patience);

/* Writes out the timeline so far. */
void recording_flush(struct recording *recording);

/* Moves a default timeline to the current folder, if it is still to move. That also happens by
 * itself, after MOVE_HERE_AFTER or at the end. */
void recording_move_here(struct recording *recording);

/* Writes out what has waited long enough. Returns when it is next due. */
int64_t recording_tend(struct recording *recording, int64_t now);

/* The descriptor of a file that is a pipe and has had no room for its last bytes, or -1. */
int recording_awaited_fd(const struct recording *recording);

/* Whether such a pipe is so far behind that no more events should be made. Lines and calls then
 * wait in their own pipes, and no samples are taken. */
bool recording_stalled(struct recording *recording);

/* Emits the exit record and closes the timeline. */
void recording_end(struct recording *recording, struct event *exit);

/* Writes the exports, and appends the summary, in the style for `fd`, if one is wanted. */
void recording_close(struct recording *recording, struct buffer *summary, int fd);

#endif
